package source_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source"
	"edk/template"
)

// declareSource writes files, given as names and contents, and a template with one source.
func declareSource(t testing.TB, yaml string, files ...string) source.Spec {
	t.Helper()
	dir := t.TempDir()
	files = append(files, "template.yaml", "sources:\n  s: {"+yaml+"}\n")
	for i := 0; i < len(files); i += 2 {
		writeTestFile(t, filepath.Join(dir, files[i]), files[i+1])
	}
	loaded, err := template.Load(filepath.Join(dir, "template.yaml"), template.Disk{})
	if err != nil {
		t.Fatal(err)
	}
	return source.Spec{Source: loaded.Sources[0]}
}

func writeTestFile(t testing.TB, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// newTestJob returns a job with that much memory. The least makes splits of a row or two.
func newTestJob(t testing.TB, memory int64) *parallel.Job {
	job := parallel.NewJob(t.Context())
	job.Memory, job.Threads, job.TempDir = memory, 2, t.TempDir()
	return job
}

func readAll(job *parallel.Job, spec source.Spec) (rows source.Rows, all *column.Batch, err error) {
	err = source.Read(job, spec, func(r source.Rows) (err error) {
		fields := r.Fields
		if rows = r; r.Keyed {
			fields = slices.Concat(fields, spec.Exact.Key)
		}
		if all, err = column.Collect(job, column.PositionalSchema(fields), r.Batches); err == nil {
			all, _, err = all.Load()
		}
		return err
	})
	return rows, all, err
}

func formatRows(t testing.TB, name string, schema column.Schema, rows *column.Batch, withKey bool) string {
	t.Helper()
	var out bytes.Buffer
	if err := source.Write(newTestJob(t, 1<<30), &out, name, schema, column.NewStream(column.Empty(schema), rows), source.WriteOptions{WithKey: withKey}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// readOutcome gives a source's types and then its rows as JSON, or its error.
// Neither may depend on how the files are divided into splits.
func readOutcome(t testing.TB, spec source.Spec) string {
	t.Helper()
	var outcomes [2]string
	for i, memory := range []int64{1 << 30, 1} {
		rows, all, err := readAll(newTestJob(t, memory), spec)
		if err != nil {
			outcomes[i] = "error: " + err.Error()
			continue
		}
		words := []string{}
		for _, f := range rows.Fields {
			words = append(words, f.Type.String())
		}
		outcomes[i] = strings.Join(append(words, strings.Split(strings.TrimSpace(formatRows(t, "jsonl", column.PositionalSchema(rows.Fields), all, false)), "\n")...), " ")
	}
	if outcomes[0] != outcomes[1] {
		t.Errorf("large splits give\n%.500s\nbut small ones\n%.500s", outcomes[0], outcomes[1])
	}
	return strings.TrimSpace(outcomes[0])
}

// assertOutcome checks an outcome. A expected that starts with ! lists, between bars, what the error must say.
func assertOutcome(t testing.TB, got, expected string) {
	t.Helper()
	parts, fails := strings.CutPrefix(expected, "!")
	ok := got == expected || fails && strings.HasPrefix(got, "error: ")
	for part := range strings.SplitSeq(parts, "|") {
		ok = ok && strings.Contains(got, part)
	}
	if !ok {
		t.Errorf("got  %.500s\nexpected %s", got, expected)
	}
}

type fileCase struct{ name, options, content, expected string }

func runFileCases(t *testing.T, file string, cases []fileCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			assertOutcome(t, readOutcome(t, declareSource(t, "file: "+file+", "+c.options, file, c.content)), c.expected)
		})
	}
}
