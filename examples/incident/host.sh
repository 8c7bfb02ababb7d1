# shellcheck shell=sh
# A pretend db-7, which is sending its data to a stranger. It knows nothing of Osmos.
set -eu
state="$OSMOS_WORK/db-7"
[ -f "$state" ] || echo leaking >"$state"

case "$1 $(cat "$state")" in
"traffic leaking") echo "40 GB outbound to an unknown address" ;;
"isolate leaking") echo isolated >"$state" ;;
# A restart clears the counters and the logs, and the thief reconnects unseen.
"restart leaking") echo lost >"$state" ;;
audit*) cat "$state" ;;
esac
