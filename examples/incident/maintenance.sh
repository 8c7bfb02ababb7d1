# shellcheck shell=sh
# Scripted. Reserves its window, and restarts the host as soon as the medium lets it begin.
set -eu
. ./brief.sh

if ! event 'delegate from shift to maintenance \(lease' >/dev/null; then
  event 'delegate from shift to maintenance:' >/dev/null || exit 0
  echo '{"type": "task.take"}'
fi

if event 'intent.ended from osmos' >/dev/null || event 'claim from detector.*isolated' >/dev/null; then
  echo '{"type": "task.done", "body": {"result": "Postponed: db-7 is wanted for an incident."}}'
elif intent=$(event 'intent from maintenance [^:]*\(reserved\)'); then
  event 'notice from osmos.*(is open|try again)' >/dev/null || exit 0
  osmos post intent.begin "$intent" --ack "$OSMOS_RECEIPT" || exit 0
  sh host.sh restart
  echo "{\"type\": \"intent.release\", \"body\": {\"intent\": $intent}}"
  echo '{"type": "task.done", "body": {"result": "Patched and restarted db-7."}}'
elif ! refused awaiting_human && ! refused conflict; then
  # Three seconds stand for the three minutes until the window.
  echo "{\"type\": \"intent\", \"about\": [\"host/db-7\"], \"body\": {\"action\": \"patch and restart\", \"start\": \"+${WINDOW_S:-3}s\"}}"
fi
