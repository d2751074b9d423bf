package column_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"edk/internal/column"
)

// newWideBatch returns two rows whose columnCount fields are also the key, in reverse order.
func newWideBatch(columnCount int) *column.Batch {
	b := &column.Batch{Len: 2}
	for i := range columnCount {
		b.Key = append(b.Key, column.Sequence(int64(i), 2).Column())
	}
	b.Fields = slices.Clone(b.Key)
	slices.Reverse(b.Fields)
	return b
}

// newWideStruct returns one row whose field "f<i>" is i, for each i in fieldIDs.
func newWideStruct(fieldIDs []int32) *column.Vector {
	v := &column.Vector{Type: column.StructOf(), Len: 1}
	for _, id := range fieldIDs {
		v.Type.Fields = append(v.Type.Fields, column.Field{Name: fmt.Sprint("f", id), Type: column.Int.Type()})
		v.Children = append(v.Children, column.OfInts(column.Int, int64(id)))
	}
	return v
}

func TestKeyColumnsStaySharedWithFields(t *testing.T) {
	const columnCount = 20
	b := newWideBatch(columnCount)
	for name, result := range map[string]*column.Batch{
		"Take": b.Take([]int32{1}), "ChainBatches": column.ChainBatches(b, newWideBatch(columnCount)),
	} {
		for i, key := range result.Key {
			if key != result.Fields[columnCount-1-i] || slices.Index(result.Key, key) != i {
				t.Errorf("%s: key column %d is not shared with exactly its own field", name, i)
			}
		}
	}
}

func TestChainBatchesSeparatesColumnsThatDifferInALaterPart(t *testing.T) {
	shared := column.Columns(column.OfInts(column.Int, 1))
	first := &column.Batch{Len: 1, Key: shared, Fields: shared}
	second := &column.Batch{Len: 1, Key: shared, Fields: column.Columns(column.OfInts(column.Int, 2))}
	actual, err := column.ChainBatches(first, second).Fields[0].Vector()
	if err != nil || !slices.Equal(actual.Ints, []int64{1, 2}) {
		t.Errorf("got %v, %v, expected [1 2]", actual, err)
	}
}

func TestStructFieldsMatchByName(t *testing.T) {
	for _, n := range []int{4, 100} {
		a, b := newWideStruct(column.RowRange(0, n)), newWideStruct(reverseRows(column.RowRange(1, n+1)))
		unified, ok := column.Unify(a.Type, b.Type)
		if !ok || !unified.Equal(newWideStruct(column.RowRange(0, n+1)).Type) {
			t.Fatalf("Unify returned %s, %v", unified, ok)
		}
		widened, err := b.Widen(unified)
		if err != nil {
			t.Fatal(err)
		}
		for i, child := range widened.Children {
			if child.IsNull(0) != (i == 0) || i > 0 && child.Ints[0] != int64(i) {
				t.Errorf("field %d of %d is %v", i, n, child)
			}
		}
	}
}

// BenchmarkWideBatch reports the time per column, which must not grow with the column count.
func BenchmarkWideBatch(b *testing.B) {
	for _, n := range []int{500, 5000} {
		batch := newWideBatch(n)
		forward, backward := newWideStruct(column.RowRange(0, n)), newWideStruct(reverseRows(column.RowRange(0, n)))
		for name, operation := range map[string]func(){
			"Take":         func() { batch.Take([]int32{1}) },
			"ChainBatches": func() { column.ChainBatches(batch, batch) },
			"Unify":        func() { column.Unify(forward.Type, backward.Type) },
			"Widen":        func() { _, _ = backward.Widen(forward.Type) },
		} {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				for b.Loop() {
					operation()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/column")
			})
		}
	}
}

func BenchmarkGroupTableWideTuples(b *testing.B) {
	for _, partCount := range []int{100, 500, 5000} {
		for _, cardinality := range []int{4, 1000} {
			const valueCount = 5_000_000
			r, rowCount := rand.New(rand.NewPCG(1, 1)), valueCount/partCount
			parts := make([]*column.Vector, partCount)
			for p := range parts {
				parts[p] = column.New(column.Int.Type(), rowCount)
				for range rowCount {
					parts[p].AppendInt(int64(r.IntN(cardinality)))
				}
			}
			b.Run(fmt.Sprintf("%d/%d", partCount, cardinality), func(b *testing.B) {
				var table *column.GroupTable
				for b.Loop() {
					table = column.NewGroupTable()
					table.Add(parts, rowCount)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*valueCount), "ns/value")
				b.ReportMetric(float64(table.Size())/valueCount, "B/value")
			})
		}
	}
}
