#!/bin/sh
# The plug-in of node-problem-detector: repeats the last finding of the container that screens.
# Its status is 0 for a healthy node, 1 for a bad unit, and 2 for unknown.
result=${TWOFOLD_RESULT:-/run/twofold/result}
if [ ! -r "$result" ] || ! read -r status finding <"$result"; then
  echo "no screen has ended yet"
  exit 2
fi
# A bad unit does not heal, but a pass grows old.
if [ "$status" != 1 ] && [ -n "$(find "$result" -mmin "+${TWOFOLD_STALE_MINUTES:-180}")" ]; then
  echo "the last screen is too old"
  exit 2
fi
echo "$finding"
case $status in
  0 | 1) exit "$status" ;;
  *) exit 2 ;;
esac
