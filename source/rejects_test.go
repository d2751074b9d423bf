package source_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source"
)

// TestRejectsPartitionTheRows reads small splits, so that bad rows fall on every kind of boundary.
func TestRejectsPartitionTheRows(t *testing.T) {
	formats := map[string]struct{ header, good, bad, separator, trailer string }{
		"a.csv":   {"id,note\r\n", "%d,\"two\nlines\"", "x%d,\"a,\"\"b\"", "\r\n", "\r\n"},
		"a.tsv":   {"id\tnote\n", "%d\ta", "%d\ta\tb", "\n\n", ""},
		"a.jsonl": {"", `{"id":%d}`, `{"id":%d`, "\n", "\n"},
		"a.json":  {"[", "{\"id\":\n%d}", `{"id":"],%d"}`, ",\n", "]"},
	}
	for name, f := range formats {
		for seed := range uint64(8) {
			random := rand.New(rand.NewPCG(seed, 0))
			var rows, expectedTexts []string
			var expectedIDs []int64
			for id := range int64(300) {
				if id > 10 && random.Uint64N(8) < seed {
					rows = append(rows, fmt.Sprintf(f.bad, id))
					expectedTexts = append(expectedTexts, rows[id])
				} else {
					rows, expectedIDs = append(rows, fmt.Sprintf(f.good, id)), append(expectedIDs, id)
				}
			}
			spec := declareSource(t, "file: "+name+", fields: {id: int}, rejects: {stream: bad}", name, f.header+strings.Join(rows, f.separator)+f.trailer)
			ids, texts := readWithRejects(t, spec, 1<<(14+2*seed))
			if !slices.Equal(ids, expectedIDs) || !slices.Equal(texts, expectedTexts) {
				t.Fatalf("%s, seed %d: got %v and %q, expected %v and %q", name, seed, ids, texts, expectedIDs, expectedTexts)
			}
		}
	}
}

// readWithRejects returns the first field of the rows, and the text of the rejects.
func readWithRejects(t *testing.T, spec source.Spec, memory int64) (ids []int64, texts []string) {
	t.Helper()
	job := newTestJob(t, memory)
	err := source.Read(job, spec, func(rows source.Rows) error {
		ids, texts = nil, nil
		err := parallel.Each(job, rows.Batches, func(b *column.Batch) error {
			v, err := b.Fields[0].Vector()
			if err == nil {
				ids = append(ids, v.Ints...)
			}
			return err
		})
		if err != nil {
			return err
		}
		return parallel.Each(job, rows.ListRejects(), func(b *column.Batch) error {
			v, err := b.Fields[3].Vector()
			for row := 0; err == nil && row < v.Len; row++ {
				texts = append(texts, v.Str(row))
			}
			return err
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	return ids, texts
}
