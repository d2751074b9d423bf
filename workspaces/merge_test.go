package workspaces_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"edk/workspaces"
)

func TestWritesMergeWithTheTemplatesRows(t *testing.T) {
	const file = "id,n,s\n1,10,a\n2,20,b\n3,30,c\n"
	const writes = "id,n,s\n1,11,a\n2,20,b\n4,40,d\n" // changes key 1, deletes key 3 and inserts key 4
	for name, c := range map[string]struct {
		options, newOptions, writes, newFile string
		expected, conflict                   string
	}{
		"disjoint keys":        {newFile: "id,n,s\n1,10,a\n3,30,c\n5,50,e\n", expected: "id,n,s 1,11,a 4,40,d 5,50,e"},
		"equal changes":        {newFile: "id,n,s\n1,11,a\n2,21,b\n4,40,d\n", expected: "id,n,s 1,11,a 2,21,b 4,40,d"},
		"both update":          {newFile: "id,n,s\n1,10,z\n2,20,b\n3,30,c\n", conflict: "key 1 differently"},
		"both insert":          {newFile: file + "4,41,d\n", conflict: "key 4 differently"},
		"template deletes":     {newFile: "id,n,s\n2,20,b\n3,30,c\n", conflict: "key 1 differently"},
		"write deletes":        {newFile: "id,n,s\n1,10,a\n2,20,b\n3,31,c\n", conflict: "key 3 differently"},
		"added field":          {newFile: "id,x,n,s\n1,p,10,a\n2,q,20,b\n3,r,30,c\n", expected: "id,x,n,s 1,p,11,a 2,q,20,b 4,,40,d"},
		"added required field": {newOptions: "key: id, fields: {x: string!}", newFile: "id,x,n,s\n1,p,10,a\n2,q,20,b\n3,r,30,c\n", conflict: `"x" is required`},
		"now required":         {writes: file + "4,,d\n", newOptions: "key: id, fields: {n: int!}", conflict: `"n" is required`},
		"widened field":        {newFile: file + "5,0.5,e\n", expected: "id,n,s 1,11.0,a 2,20.0,b 4,40.0,d 5,0.5,e"},
		"rounded value":        {writes: file + "4,9007199254740993,d\n", newFile: file + "5,0.5,e\n", conflict: "cannot hold 9007199254740993"},
		"retyped field":        {newFile: file + "5,many,e\n", conflict: `"n" has changed from int to string`},
		"dropped field":        {writes: "id,n,s\n1,11,a\n", newFile: "id,n\n1,10\n2,20\n3,30\n", expected: "id,n 1,11"},
		"dropped written":      {newFile: "id,n\n1,10\n2,20\n3,30\n", conflict: `no longer has field "s"`},
		"emptied file":         {writes: file + "4,40,d\n", newFile: "id,n,s\n", expected: "id,n,s 4,40,d"},
		"other key type":       {newOptions: "key: s", conflict: "its key has changed"},
		"other key values":     {options: "key: id * 1", writes: file + "4,41,d\n", newOptions: "key: int(n / 10) + n % 10", conflict: "its key has changed"},
		"equivalent key":       {options: "key: id * 1", newOptions: "key: id + 0", expected: "id,n,s 1,11,a 2,20,b 4,40,d"},
		"position":             {options: "header: true", newFile: file + "5,50,e\n", conflict: "keyed by position"},
		"position, added field": {
			options: "header: true", writes: file + "4,40,d\n", newFile: "id,n,s,x\n1,10,a,p\n2,20,b,q\n3,30,c,r\n",
			expected: "key,id,n,s,x 0,1,10,a,p 1,2,20,b,q 2,3,30,c,r 3,4,40,d,",
		},
	} {
		t.Run(name, func(t *testing.T) {
			const template = "sources: {s: {file: s.csv, %s}}\npipelines: {copy: {from: s, stages: [filter: id > 0]}}"
			options := cmp.Or(c.options, "key: id")
			d := newTestProject(t, fmt.Sprintf(template, options), "s.csv", file)
			d.deploy()
			d.formatResult(d.w.Replace(background, "s", newInput("csv", cmp.Or(c.writes, writes)), defaultCommit))
			written := d.getCSV("s")
			d.writeFile("template.yaml", fmt.Sprintf(template, cmp.Or(c.newOptions, options)))
			d.writeFile("s.csv", cmp.Or(c.newFile, file))
			templateRows := d.formatCSV(d.project.Preview(background, nil, "s", workspaces.PreviewOptions{}))
			plan, err := d.project.Plan(background, d.w, workspaces.DeployOptions{})
			d.requireNoError(err)
			_, err = d.tryDeploy(workspaces.DeployOptions{})

			if c.conflict != "" {
				d.requireError(err, c.conflict, "--overwrite s")
				d.requireEqual(strings.Join(plan.Conflicts, "\n"), err.Error())
				d.requireEqual(d.getCSV("s"), written)
				d.formatResult(d.tryDeploy(workspaces.DeployOptions{Overwrite: []string{"s"}}))
				d.requireEqual(d.getCSV("copy"), templateRows)
				return
			}
			d.requireNoError(err)
			d.requireEqual(strings.Join(plan.Conflicts, "\n"), "")
			d.requireEqual(d.getCSV("copy"), c.expected)
			d.requireEqual(d.formatResult(d.tryDeploy(workspaces.DeployOptions{Full: true})), "v3 rebuilt rebuilt")
			d.formatResult(d.w.Reset(background, "s", defaultCommit))
			d.requireEqual(d.getCSV("copy"), templateRows)
		})
	}
}

func TestWrittenPlainValue(t *testing.T) {
	d := newTestProject(t, "sources: {v: {type: {a: int}}}")
	d.deploy()
	d.formatResult(d.w.Replace(background, "v", newInput("json", `{"a":1}`), defaultCommit))
	d.editTemplate("a: int", "a: int, b: bool")
	d.deploy()
	d.requireEqual(d.getCSV("v"), "a,b 1,")
	d.editTemplate("type:", "value: {a: 2}, type:")
	_, err := d.tryDeploy(workspaces.DeployOptions{})
	d.requireError(err, "value has changed too")
}

func TestAddedFieldKeepsWrittenRowsThroughPromote(t *testing.T) {
	d := newTestProject(t, "sources: {s: {key: id, fields: {id: int, plan: string}}}")
	d.deploy()
	d.formatResult(d.patch("s", "id,plan\n1,pro\n"))
	prod := d.openWorkspace("prod")
	d.requireNoError(d.w.Clone(background, prod))
	d.editTemplate("plan: string", "plan: string, active: bool")
	d.formatResult(d.w.Deploy(background, d.project, workspaces.DeployOptions{}))
	d.formatResult(d.w.Promote(background, prod, workspaces.DeployOptions{}))
	d.requireEqual(d.formatCSV(prod.Get(background, "s", workspaces.Query{})), "id,plan,active 1,pro,")

	d.formatResult(prod.Patch(background, "s", newInput("csv", "id,plan,active\n2,free,true\n"), defaultCommit))
	d.editTemplate("active: bool", "active: bool, seats: int")
	d.deploy()
	_, err := d.w.Promote(background, prod, workspaces.DeployOptions{})
	d.requireError(err, "--overwrite s")
}
