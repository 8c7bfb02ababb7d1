# shellcheck shell=sh
# Reads the brief from stdin, for the scripts that source this. They keep no other memory.
brief=$(cat)

# The seq of the first event whose line goes on as the pattern does. Fails if there is none.
event() {
  printf '%s\n' "$brief" | sed -En "s/^#([0-9]+) $1.*/\\1/p" | head -n 1 | grep .
}

refused() {
  printf '%s\n' "$brief" | grep -q "^Refused ($1)"
}
