# shellcheck shell=bash disable=SC2034  # The variables are for the tests that source this.
# Each test takes the build folder as its argument.
set -euo pipefail
build=$(realpath "$1")
twofold=$build/bin/twofold
tests=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
fleet=$(realpath "$tests/../../fleet")
scratch=$(mktemp -d)
cd "$scratch"

clean_up() {
  local started
  mapfile -t started < <(jobs -p)
  ((${#started[@]} == 0)) || kill "${started[@]}" 2>/dev/null || true
  wait
  rm -rf "$scratch"
}
trap clean_up EXIT

fail() {
  echo "FAILED: $*" >&2
  tail -n 20 ./*.log >&2 2>/dev/null || true
  exit 1
}

require() {
  local program
  for program in "$@"; do
    command -v "$program" >/dev/null || { echo "skipped: there is no $program" && exit 77; }
  done
}

# expect STATUS TEXT COMMAND...
expect() {
  local status=0 output
  output=$("${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $output == *"$2"* ]] || fail "${*:3} gave $status and '$output', not $1 and '$2'"
}

# eventually TEXT COMMAND... waits up to a minute for the command to print the text.
eventually() {
  local output
  for _ in {1..120}; do
    output=$("${@:2}" 2>&1) || true
    [[ $output != *"$1"* ]] || return 0
    sleep 0.5
  done
  fail "${*:2} gives '$output', without '$1'"
}

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}
