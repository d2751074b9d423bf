package spill_test

import (
	"cmp"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/spill"
)

// A pair is a key, which repeats, and the row's number.
type pair [2]int64

func newStream(rows []pair) column.BatchStream {
	var batches []*column.Batch
	for part := range slices.Chunk(rows, 37) {
		key, number := column.New(column.Int.Type(), 0), column.New(column.Int.Type(), 0)
		for _, row := range part {
			key.AppendInt(row[0])
			number.AppendInt(row[1])
		}
		batches = append(batches, &column.Batch{Len: len(part), Key: column.Columns(key), Fields: column.Columns(number)})
	}
	return column.NewStream(batches...)
}

func collectRows(t *testing.T, job *parallel.Job, stream column.BatchStream) (rows []pair) {
	t.Helper()
	for b, err := range parallel.RunOrdered(job, stream) {
		if err != nil {
			t.Fatal(err)
		}
		all, _ := column.Vectors(b.All())
		for i := range b.Len {
			rows = append(rows, pair{all[0].Ints[i], all[1].Ints[i]})
		}
	}
	return rows
}

// newSkewedRows returns rows of which a third have one key.
func newSkewedRows(n int) []pair {
	r, rows := rand.New(rand.NewPCG(3, 3)), make([]pair, n)
	for i := range rows {
		if rows[i] = (pair{r.Int64N(2000), int64(i)}); r.IntN(3) == 0 {
			rows[i][0] = 500
		}
	}
	return rows
}

func newSpillFile(t *testing.T, memory int64) (*parallel.Job, *spill.File) {
	job := parallel.NewJob(t.Context())
	job.SetMemory(memory)
	s := spill.NewFile(t.TempDir())
	t.Cleanup(s.Close)
	return job, s
}

func TestSortIsStableAtAnyBudget(t *testing.T) {
	rows := newSkewedRows(12_000)
	expected := slices.SortedStableFunc(slices.Values(rows), func(a, b pair) int { return cmp.Compare(b[0], a[0]) })
	for _, memory := range []int64{1 << 30, 400_000, 15_000} { // in memory, in runs, and in runs of runs
		job, s := newSpillFile(t, memory)
		if got := collectRows(t, job, s.Sort(job, newStream(rows), 1, []bool{true})); !slices.Equal(got, expected) {
			t.Errorf("wrong order with %d bytes", memory)
		}
		if (s.Size() > 0) != (memory < 1<<30) || job.Pool.Used() != 0 {
			t.Errorf("with %d bytes, %d were spilled and %d are still reserved", memory, s.Size(), job.Pool.Used())
		}
	}
}

func TestPartitionKeepsGroupsWholeAndInOrder(t *testing.T) {
	rows := newSkewedRows(12_000)
	job, s := newSpillFile(t, 300_000)
	byKey := func(b *column.Batch) ([]*column.Vector, error) { return column.Vectors(b.Key) }
	parts, err := s.Partition(job, spill.Input{Rows: newStream(rows), GroupKeys: byKey}, spill.Input{Rows: newStream(rows[:500]), GroupKeys: byKey})
	if err != nil {
		t.Fatal(err)
	}
	partitionOf, counts, part := map[int64]int{}, [2]int{}, 0
	for streams := range parts.Split(60_000) {
		part++
		for side, stream := range streams {
			last := map[int64]int64{}
			for _, row := range collectRows(t, job, stream) {
				if at, seen := partitionOf[row[0]]; seen && at != part || row[1] < last[row[0]] {
					t.Fatalf("row %v is out of order or in a second partition", row)
				}
				partitionOf[row[0]], last[row[0]] = part, row[1]
				counts[side]++
			}
		}
	}
	if counts != [2]int{len(rows), 500} || part < 5 {
		t.Errorf("%v rows in %d parts", counts, part)
	}
}

func TestSpoolGivesTheSameRowsAgain(t *testing.T) {
	rows := newSkewedRows(3000)
	job, s := newSpillFile(t, 50_000)
	stream, err := s.Spool(job, newStream(rows), job.Pool.NewReservation())
	if err != nil || s.Size() == 0 || !slices.Equal(collectRows(t, job, stream), rows) || !slices.Equal(collectRows(t, job, stream), rows) {
		t.Errorf("the rows changed, or were not spilled: %v", err)
	}
}

func TestSpoolWritesEachColumnOnce(t *testing.T) {
	rows := newSkewedRows(3000)
	job, first := newSpillFile(t, 50_000)
	_, second := newSpillFile(t, 50_000)
	stream, err := first.Spool(job, newStream(rows), nil)
	if err == nil {
		stream, err = second.Spool(job, stream, nil)
	}
	if err != nil || second.Size() > first.Size()/20 || !slices.Equal(collectRows(t, job, stream), rows) {
		t.Errorf("the first spool wrote %d bytes and the second %d: %v", first.Size(), second.Size(), err)
	}
}

func TestAFailureToSpillNamesTheDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing")
	if _, err := spill.NewFile(dir).Spool(parallel.NewJob(t.Context()), newStream(newSkewedRows(3000)), nil); err == nil || !strings.Contains(err.Error(), dir) {
		t.Errorf("got %v", err)
	}
}
