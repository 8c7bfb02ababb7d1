#!/usr/bin/env bash
# Plays the night. It installs the frameworks under target/tools, and builds Osmos if none is at hand.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)

if [ -z "${OSMOS_BINARY:-}" ] && ! OSMOS_BINARY=$(command -v osmos); then
  cargo build --locked --manifest-path "$checkout/Cargo.toml" --target-dir "$checkout/target" --bin osmos
  OSMOS_BINARY=$checkout/target/debug/osmos
fi
export OSMOS_BINARY

for environment in frameworks crewai; do
  "$checkout/python/environment" "$environment" >/dev/null
done
core=$("$checkout/python/environment" core)
exec "$core/bin/python" "$checkout/examples/frameworks/night.py"
