#!/usr/bin/env bash
# evidence.sh FOLDER makes the evidence for the perception example there: a bundle of its kernels, a
# run from that bundle, a campaign on it with its unprotected control, and one page of them all.
# `twofold` and `perception` must be on the PATH. MAX_ESCAPES and VERDICT_WITHIN set the criteria.
set -euo pipefail
folder=${1:?usage: evidence.sh FOLDER}
criteria=(--max-escapes "${MAX_ESCAPES:-5%}" --verdict-within "${VERDICT_WITHIN:-1s}")
program=(perception --frames 3)
mkdir -p -- "$folder"
cd -- "$folder"

twofold run --quiet --bundle kernels --freeze -- "${program[@]}" >/dev/null
twofold run --bundle kernels --require-all --report run.json -- "${program[@]}"
twofold inject --quiet --scheme none --trials 20 --report control.json -- "${program[@]}"
# A campaign that fails its criteria still gets its page, and the report then fails too.
twofold inject --quiet --bundle kernels "${criteria[@]}" --report campaign.json -- "${program[@]}" || (($? == 1))
twofold report "${criteria[@]}" run.json control.json campaign.json --html report.html >/dev/null
echo "The evidence is in $folder/report.html."
