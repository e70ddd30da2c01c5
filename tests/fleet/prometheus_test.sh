#!/usr/bin/env bash
# A real Prometheus scrapes a job with a bad unit, raises the alert, and answers the dashboard.
# shellcheck source=tests/fleet/common.sh
source "$(dirname "$0")/common.sh"
require curl jq prometheus promtool

promtool check rules "$fleet/prometheus/alerts.yml"
promtool test rules "$tests/alerts_test.yml"

# A CPU of two cores has too few units to tell which is bad.
[[ -x $build/tests/cuda_client ]] || { echo "skipped: the fake CUDA driver is not built" && exit 77; }
export LD_LIBRARY_PATH=$build/tests/fake-cuda
unit=2
run_port=$(free_port)
watch_port=$(free_port)
job=(bash -c '"$@"; exec sleep 600' bash "$build/tests/cuda_client" Cooperative)
SLURM_JOB_ID=$'a"b\\c\n' RANK=3 "$twofold" run --checkpoint --fault "unit=$unit,launch=all" \
  --metrics-listen "$run_port" --metrics-file run.prom -- "${job[@]}" 2>run.log &
"$twofold" watch --metrics-listen "$watch_port" --metrics-file watch.prom -- "${job[@]}" 2>watch.log &
eventually twofold_bad_unit_info cat run.prom
eventually twofold_overhead_seconds_total cat watch.prom
# It dislikes the spelling of dcgm-exporter's modelName, and must find nothing else.
for file in run.prom watch.prom; do
  sed s/modelName=/model_name=/ $file | promtool check metrics
done

cat >prometheus.yml <<END
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [$fleet/prometheus/alerts.yml]
scrape_configs:
  - job_name: twofold
    static_configs: [targets: ["127.0.0.1:$run_port", "127.0.0.1:$watch_port"]]
END
address=127.0.0.1:$(free_port)
prometheus --config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address="$address" 2>prometheus.log &
ask() { curl -sS --noproxy '*' "http://$address/api/v1/$1" "${@:2}"; }
eventually "Unit $unit of " ask alerts
expect 0 'Rank 3 of job a\"b\\c?' ask alerts

jq -r '.panels[].targets[].expr | gsub("\\$hostname"; ".*") | gsub("\\$__\\w+"; "1m")' \
  "$fleet/grafana/dashboard.json" >queries
while read -r query; do
  eventually '"value"' ask query --data-urlencode "query=$query"
done <queries
