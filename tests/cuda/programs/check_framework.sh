#!/usr/bin/env bash
# Runs a program of frameworks.py alone, protected and watched. Each must succeed and print the same.
# Usage: check_framework.sh TWOFOLD MODULE NAME [ARGUMENT...]
set -euo pipefail

twofold=$1
program=(python3 "$(dirname "$0")/frameworks.py" "${@:3}")
if ! nvidia-smi >/dev/null 2>&1 || ! python3 -c "import $2" 2>/dev/null; then
  echo "this needs a GPU and the Python module $2"
  exit 77
fi
[[ $3 != distributed ]] || program=(python3 -m torch.distributed.run --standalone "${program[@]:1}")

alone=$("${program[@]}")
protected=$("$twofold" run -- "${program[@]}")
watched=$("$twofold" watch --budget 50% -- "${program[@]}")
[[ $protected == "$alone" && $watched == "$alone" ]]
