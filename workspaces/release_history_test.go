package workspaces_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"edk/workspaces"
)

// The fields of shapes each call for another block encoding. large shares
// blocks through a filter's selection, located through a join's, and totals keeps state.
const releaseTemplate = `
vars: {label: default}
sources:
  sales: {key: id, fields: {id: int, shop: string, units: int, price: decimal(2)}}
  shops: {file: shops.csv, key: shop}
  notes: {value: [{text: first}, {text: second}]}
  rate: {type: double}
  count: {value: 160}
  extremes:
    key: [b, s]
    fields: {i: int, d: double, m: decimal(4), y: bytes, day: date, t: timestamp, span: duration, l: 'list<list<int>>', p: 'map<int,string>', r: 'struct<a:int,b:string>'}
    value:
      - {b: false, s: '', i: -9223372036854775808, d: -0.0, m: '-9999999999999999999999999999999999.9999', y: '', day: 0001-01-01, t: '0001-01-01T00:00:00Z', span: -1ns, l: [], p: {}, r: {}}
      - {b: true, s: "é\t☃", i: 9223372036854775807, d: .nan, m: '9999999999999999999999999999999999.9999', y: AP8=, day: 9999-12-31, t: '9999-12-31T23:59:59.999999999Z', span: 1d12h, l: [[1, null], null], p: {2: b, 1: null}, r: {a: 1, b: x}}
      - {b: true, s: nulls, nothing: null}
pipelines:
  shapes:
    from: count
    stages:
      - disaggregate: {collection: lists.range(value), selections: {i: item}}
      - withFields:
          constant: 7
          scattered: i * 7919 % 1009
          scaled: scattered * 1000
          rising: i * 100000 + i % 3
          sparse: 'i % 5 == 0 ? i : null'
          cents: 'i == 9 ? 1.0 / 3 : scattered / 100.0 * 3'
          irrational: sqrt(i + 2)
          repeated: '["red", "green", "blue"][i % 3]'
          prefixed: '"item-" + string(scattered)'
          long: string(i) + padLeft("", 300, "words ")
          nanos: fromEpoch(i * 1000003, "ns")
          nested: 'lists.range(i % 3).map(n, {"n": n, "label": vars.label})'
  large:
    from: sales
    stages:
      - filter: units > 2
      - warn: {if: units > 500}
  located:
    from: sales
    stages:
      - leftJoin: {right_input: shops, using: shop}
  totals:
    from: sales
    stages:
      - aggregate:
          group_by: shop
          aggregations:
            rows: count()
            large: countIf(units > 5)
            units: sum(units)
            money: sum(price)
            typical: mean(price)
            tenths: sum(units * 0.1)
            waited: sum(duration(string(units) + "s"))
  by_city: {from: shops, stages: [partitionBy: city]}
  moved:
    from: sales
    stages:
      - innerJoin: {right_input: sales@prev, left_selections: [id, units], right_selections: {was: units}}
      - filter: units != was
sinks:
  report: {from: totals, file: out/totals.csv}
`

// makeHistory gives the workspace one of each kind of version.
func (d *testProject) makeHistory() {
	const header = "id,shop,units,price\n"
	d.root.ChunkRows = 64
	d.writeFile("shops.csv", "shop,city\ns0,Oslo\ns1,Bari\ns2,Oslo\n")
	sales := header
	for id := range 240 {
		sales += fmt.Sprintf("%d,s%d,%d,%d.%02d\n", id, id%4, id%10, id%37, id%100)
	}

	other := d.openWorkspace("other")
	d.formatResult(other.Deploy(background, d.project, workspaces.DeployOptions{Create: true}))
	d.requireNoError(os.Remove(filepath.Join(d.dir, "out/totals.csv")))
	d.formatResult(other.Promote(background, d.w, workspaces.DeployOptions{Create: true}))
	_, err := d.w.Tag(background, "promoted", "")
	d.requireNoError(err)

	d.formatResult(d.w.Replace(background, "rate", newInput("json", "0.5"), defaultCommit))
	d.formatResult(d.w.Replace(background, "sales", newInput("csv", sales), workspaces.CommitOptions{Message: "first sales"}))
	_, err = d.w.GC(background, 1, func([]int) error { return nil })
	d.requireNoError(err)

	for i := range 5 { // enough delta runs for some to merge
		d.formatResult(d.patch("sales", fmt.Sprintf("%s%d,s1,%d,0.10\n%d,s9,3,\n", header, 20+i*40, 600+i, 300+i)))
	}
	d.formatResult(d.w.DeleteKeys(background, "sales", []string{"0", "300"}, defaultCommit))
	d.formatResult(d.w.DeleteWhere(background, "sales", "id > 237", defaultCommit))
	d.formatResult(d.w.Rollback(background, "HEAD^", defaultCommit))

	d.formatResult(d.patch("notes", "text\nthird\nfourth\n"))
	d.formatResult(d.w.Reset(background, "notes", defaultCommit))
	d.formatResult(d.w.Replace(background, "notes", newInput("csv", "text\nonly\n"), defaultCommit))
	d.formatResult(d.patch("notes", "text\nafter\n"))

	d.writeFile("shops.csv", strings.Replace(d.readFile("shops.csv"), "Bari", "Kiel", 1))
	d.project.Vars = map[string]string{"label": "given"}
	d.deploy()
	d.project.Vars = nil
	d.editTemplate("  by_city:", "  cities:")
	d.deploy()

	_, err = d.patch("sales", header+"1,s1,9223372036854775807,1.00\n") // a failed run leaves a task and no version
	d.requireError(err, "totals")
	d.formatResult(d.patch("sales", header+"3,s3,4,3.03\n"))
}
