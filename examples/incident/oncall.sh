# shellcheck shell=sh
# A scripted stand-in for the on-call human. It approves an isolation that has evidence behind it.
set -eu
. ./brief.sh

if intent=$(event 'intent from detector [^:]*\(unanswered\)') && event 'claim from detector.*outbound' >/dev/null; then
  # Four seconds stand for the twenty minutes that it takes to wake someone.
  sleep "${LATE_S:-4}"
  echo "{\"type\": \"answer\", \"body\": {\"event\": $intent, \"approve\": true, \"text\": \"Scripted stand-in: isolate it.\"}}"
fi
