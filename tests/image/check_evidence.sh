#!/usr/bin/env bash
# check_evidence.sh BUILD makes the perception example's evidence, so it measures offloaded kernels
# through `twofold inject`.
set -Eeuo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "Line $LINENO failed." >&2' ERR
export PATH=$1/bin:$PATH

# Loose limits keep it short, and safe on a loaded machine.
MAX_ESCAPES=30% VERDICT_WITHIN=600s "$source/examples/perception/evidence.sh" "$work"
cd "$work"
jq -e '.outcomes.sdc > 0' control.json
jq -e '.criteria.passed and .bundle != null and .outcomes.recovered > 0 and .not_injected == []' campaign.json
grep -q 'Passed: 0 silent corruptions' report.html
grep -qE 'flips of a value that the CPU wrote|own code rather than' report.html
if grep -q 'class="verdict fail"' report.html; then exit 1; fi

perception --frames 2 own.json >frames.txt
grep -qE 'frame 2: [0-9]{4,} pixels of edges' frames.txt
[[ $(twofold report own.json) == *'2 of 2 launches protected (scheme diverse), no mismatch'* ]]

# The record that a trial leaves is no evidence of a defect.
twofold inject --quiet --trials 1 -- perception --frames 1 own.json
jq -e '.faults.planted == .faults.detected and (.notes | any(contains("twofold inject")))' own.json
