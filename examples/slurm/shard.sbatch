#!/usr/bin/env bash
# One task of the array: shard.sbatch DIRECTORY SHARDS [OPTIONS OF twofold inject] -- COMMAND...
# SHARDS is given, not taken from the array's size, so that single tasks can be submitted again.
#SBATCH --job-name=twofold-inject
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

directory=$1
shards=$2
shift 2
# A task that is requeued or submitted again resumes from its record.
exec "${TWOFOLD:-twofold}" inject --shard "$SLURM_ARRAY_TASK_ID/$shards" \
  --report "$directory/shard-$SLURM_ARRAY_TASK_ID.json" "$@"
