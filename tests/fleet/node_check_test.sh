#!/usr/bin/env bash
# Only a bad unit drains a node, and a check that could not run never does.
# shellcheck source=tests/fleet/common.sh
source "$(dirname "$0")/common.sh"
require jq

mkdir bin
fake() {
  printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
  chmod +x "bin/$1"
}
fake scontrol 'echo "$*" >>drained'
fake logger true
echo "PATH=$scratch/bin:$PATH" >defaults
export TWOFOLD=$twofold TWOFOLD_DEFAULTS=$scratch/defaults TWOFOLD_STATE=$scratch/state TWOFOLD_SECONDS=0
export TWOFOLD_SCREEN_OPTIONS="--device 0" TWOFOLD_RESULT=$scratch/result SLURM_JOB_GPUS=0 SLURMD_NODENAME=n1
check=$fleet/twofold-node-check
hook=$fleet/slurm/twofold-prolog-epilog
plugin=$fleet/kubernetes/plugin.sh

expect 0 "no bad unit" "$check"
unit=$(jq '.screened[0].units[-1]' state/records/*.json)

# expect_unknown TEXT VARIABLE=VALUE...
expect_unknown() {
  expect 2 "$1" env "${@:2}" "$check"
  expect 0 "" env "${@:2}" SLURM_SCRIPT_CONTEXT=prolog_slurmd "$hook"
  [[ ! -e drained ]] || fail "drained although $1"
}
fake hang 'exec sleep 60'
fake unblamed 'exit 86'
fake partial 'exit 87'
echo '{"screened": [{"uuid": "CPU-1"}]}' >cpu.json
fake only-cpu "cp cpu.json \"\$7\""
fake crash 'exit 1'
expect_unknown "could not run" TWOFOLD=absent
expect_unknown "could not run" TWOFOLD=crash
expect_unknown "there is no device" TWOFOLD_SCREEN_OPTIONS="--device absent"
expect_unknown "no GPU was found" TWOFOLD_SCREEN_OPTIONS= TWOFOLD=only-cpu
expect_unknown "did not end" TWOFOLD=hang TWOFOLD_TIMEOUT=0.1
expect_unknown "no unit was listed" TWOFOLD=unblamed
expect_unknown "incomplete" TWOFOLD=partial
expect_unknown "cannot create" TWOFOLD_STATE=/dev/null/state
expect 0 "" env TWOFOLD_NODE_CHECK=crash "$hook"
echo '{"format": 1, "quar' >state/quarantine.json
expect_unknown "cannot read"
rm state/quarantine.json

fake nvidia-smi 'printf "GPU-a, 9000\nGPU-b, 0\nGPU-c, [N/A]\nGPU-d, 4\n"'
fake visible 'printenv CUDA_VISIBLE_DEVICES; exit 125'
expect 2 ": GPU-b,GPU-d" env TWOFOLD=visible "$check" --idle
fake nvidia-smi 'echo GPU-a, 9000'
expect 2 "no GPU is idle" "$check" --idle

expect 2 "no screen" "$plugin"
echo "0 no bad unit" >result
expect 0 "no bad unit" "$plugin"
touch -d yesterday result
expect 2 "too old" "$plugin"

expect 1 "bad unit $unit of " env TWOFOLD_SCREEN_OPTIONS="--device 0 --fault unit=$unit" "$check"
expect 0 "" env SLURM_JOB_GPUS= "$hook"
[[ ! -e drained ]] || fail "drained for a job without GPUs"
expect 0 "" env SLURM_SCRIPT_CONTEXT=epilog_slurmd "$hook"
expect 0 "update NodeName=n1 State=DRAIN Reason=twofold: bad unit $unit of " cat drained
expect 1 "" env SLURM_SCRIPT_CONTEXT=prolog_slurmd "$hook"

"$fleet/kubernetes/screen-forever" >forever.log &
eventually "bad unit $unit" "$plugin"
touch -d yesterday result
expect 1 "bad unit $unit" "$plugin"
