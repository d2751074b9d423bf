package main

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// TestGrowingFileEqualsWholeFile cuts each file at random bytes, and deploys after each piece.
func TestGrowingFileEqualsWholeFile(t *testing.T) {
	t.Parallel()
	const table = "n,note,day,id\n1.5,\"two\nlines\",2031-01-02,12\n2,\"é \"\"x\"\"\",2031-01-03,1\n\n-3,,2031-01-04,123\n4,z,2031-01-05,12"
	var utf16 strings.Builder
	for _, r := range "\ufeff" + table {
		utf16.Write([]byte{byte(r), byte(r >> 8)})
	}
	files := map[string]string{
		"lf.csv":    table,
		"crlf.csv":  "\ufeff" + strings.ReplaceAll(table, "\n", "\r\n") + "\r\n",
		"utf16.csv": utf16.String(),
		"a.tsv":     strings.ReplaceAll(table, ",", "\t"),
		"a.jsonl":   `{"id":12,"n":1}` + "\n" + `{"id":1,"n":2.5,"tags":["é"]}` + "\r\n\n" + `{"id":12,"user":{"a":1}}`,
	}
	for name, content := range files {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, random := newProject(t), rand.New(rand.NewPCG(*seed, uint64(len(content))))
			p.write("template.yaml", "sources: {a: {file: "+name+", mode: append}, m: {file: "+name+", mode: merge, key: id}}")
			p.write("whole.yaml", "sources: {a: {file: "+name+"}, m: {file: "+name+", key: id, on_duplicate: last}}")
			for size := 0; size < len(content); size += 1 + random.IntN(len(content)/6) {
				p.write(name, content[:size])
				p.mustRun("template", "deploy", "-c")
			}
			p.write(name, content)
			p.mustRun("template", "deploy")
			p.mustRun("template", "deploy", "-c", "-t", "whole.yaml", "-w", "whole")
			for _, stream := range []string{"a", "m"} {
				// The fields are named because mode merge lists its key first while the file has no header.
				args := []string{"stream", "get", stream, "--format", "json", "--fields", "id,n," + map[bool]string{true: "tags,user", false: "note,day"}[name == "a.jsonl"]}
				if actual, expected := p.mustRun(args...), p.mustRun(append(args, "-w", "whole")...); actual != expected {
					t.Errorf("stream %s:\ngot      %s\nexpected %s", stream, actual, expected)
				}
			}
		})
	}
}
