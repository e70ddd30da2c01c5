#!/usr/bin/env bash
# Runs a campaign as a Slurm job array, and merges its shards when the array has ended.
#
#   submit.sh DIRECTORY SHARDS [OPTIONS OF twofold inject] -- COMMAND...
#
# The same command again resumes the campaign. TWOFOLD names the program if it is not on the PATH.
# SHARD_OPTIONS and MERGE_OPTIONS go to sbatch, as in SHARD_OPTIONS='--gpus=1 --time=2:00:00'.
set -euo pipefail

if (($# < 4)) || [[ ! $2 =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: $0 DIRECTORY SHARDS [OPTIONS OF twofold inject] -- COMMAND..." >&2
  exit 2
fi
directory=$1
shards=$2
shift 2
scripts=$(dirname "$(realpath "$0")")
read -ra shard_options <<<"${SHARD_OPTIONS:-}"
read -ra merge_options <<<"${MERGE_OPTIONS:-}"
mkdir -p "$directory"

array=$(sbatch --parsable --array="0-$((shards - 1))" --output="$directory/shard-%a.log" \
  "${shard_options[@]}" "$scripts/shard.sbatch" "$directory" "$shards" "$@")
array=${array%%;*}
# Also after a shard failed or ran out of time: the report then says which trials are missing.
merge=$(sbatch --parsable --dependency="afterany:$array" --output="$directory/merge.log" \
  "${merge_options[@]}" "$scripts/merge.sbatch" "$directory")
echo "Job $array runs the shards; job ${merge%%;*} then writes $directory/campaign.html."
