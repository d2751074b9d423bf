#!/usr/bin/env bash
# Writes upgrade-0.1.0.zip with the 0.1.0 binary given as the argument: a project, its workspace, and under
# expected/VERSION/ each stream as that binary reads it. Later releases reject or recompute most tagged versions.
set -euo pipefail
edk=$(realpath "$1")
archive=$(realpath "${0%.sh}.zip")
project=$(mktemp -d)
cd "$project"
export EDK_WORKSPACE=w

printf 'rate,label\n0.25,quarter\n' >rates.csv
{
	echo id,shop,units,price,at
	for id in $(seq 200); do echo "$id,s$((id % 4)),$((id % 10)),0.$((id % 4 * 25)),2021-03-31 23:$((id % 50 + 10))"; done
} >sales.csv
cat >base.yaml <<'END'
vars: {floor: 2}
sinks: {report: {from: totals, file: out/totals.csv}}
sources:
  sales: {file: sales.csv, key: id, fields: {price: decimal(2)}, timezone: Europe/Berlin}
  rates: {file: rates.csv, key: rate}
pipelines:
  large: {from: sales, stages: [filter: units > vars.floor]}
  totals: {from: large, stages: [aggregate: {group_by: shop, aggregations: {rows: count(), units: sum(units), money: sum(price)}}]}
END

deploy() {
	printf 'include: base.yaml\n%s\n' "$2" >template.yaml
	"$edk" template deploy -yc
	"$edk" workspace tag "$1"
}
deploy first ''
printf 'id,shop,units,price,at\n7,s3,70,0.75,\n500,s9,5,0.50,\n' | "$edk" stream patch sales --file - --format csv
"$edk" stream delete sales --key 9
deploy division 'pipelines: {extra: {from: totals, stages: [withFields: {each: units / rows}]}}'
deploy calendar 'pipelines: {extra: {from: sales, stages: [select: {selections: [{month: month(at)}]}]}}'
deploy decimal-key 'pipelines: {extra: {from: sales, stages: [semiJoin: {right_input: rates, left_key: price}]}}'

python3 -u -m http.server --bind 127.0.0.1 0 >server.log 2>&1 &
server=$!
trap 'kill $server; rm -r "$project"' EXIT
until port=$(grep -oPm1 'port \K\d+' server.log); do sleep 0.1; done
deploy credential "sources: {extra: {url: 'http://127.0.0.1:$port/rates.csv', headers: {Authorization: Bearer example}}}"
deploy ambiguous-time "pipelines: {extra: {from: sales, stages: [withFields: {at: 'parseTime(id == 1 ? \"31.10.2021 02:30\" : null, \"%d.%m.%Y %H:%M\", \"Europe/Berlin\")'}]}}"
deploy revised-function 'pipelines: {extra: {from: sales, stages: [window: {partition_by: shop, selections: {change: pctChange(id)}}]}}'
deploy valid ''

echo "sources: {rates: {file: rates.csv, key: rate, date_format: '%Y-%M-%d'}}" >layout.yaml
"$edk" template deploy -yc -t layout.yaml -w layout

for version in $(seq 10); do
	mkdir -p "expected/$version"
	for stream in $("$edk" stream list --at "$version" --json | grep -oP '"stream": ?"\K[^"]+'); do
		"$edk" stream get "$stream" --at "$version" --format json >"expected/$version/$stream"
	done
done
rm -f "$archive"
python3 -m zipfile -c "$archive" ./*.yaml ./*.csv out expected .edk
