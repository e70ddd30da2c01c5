#!/usr/bin/env bash
# Merges the shards: merge.sbatch DIRECTORY. Needs no GPU, and runs without Slurm too.
#SBATCH --job-name=twofold-report
#SBATCH --time=10
set -euo pipefail

directory=$1
"${TWOFOLD:-twofold}" report "$directory"/shard-*.json \
  --json "$directory/campaign.json" --html "$directory/campaign.html"
if ! grep -q '^  "complete": true' "$directory/campaign.json"; then
  echo "Trials are missing. See $directory/shard-*.log, and submit again to resume." >&2
  exit 1
fi
