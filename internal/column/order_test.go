package column_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/parallel"
)

var testTypes = []column.Type{
	column.Null.Type(), column.Bool.Type(), column.Int.Type(), column.Double.Type(), column.DecimalOf(2),
	column.String.Type(), column.Bytes.Type(), column.Date.Type(), column.Timestamp.Type(),
	column.ListOf(column.String.Type()),
	column.StructOf(column.Field{Name: "a", Type: column.Int.Type()}, column.Field{Name: "b", Type: column.ListOf(column.Double.Type())}),
}

func chooseRandom[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

// generateVector returns n values with many ties and edge cases, sliced and sometimes dictionary-encoded.
func generateVector(r *rand.Rand, t column.Type, n int) *column.Vector {
	v, nulls := column.New(t, n), r.IntN(2) == 0
	for range chooseRandom(r, n+3, 5) {
		appendRandom(r, v, nulls)
	}
	if v.Len == n+3 {
		return v.Slice(2, n+2)
	}
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = r.Int32N(int32(v.Len)+1) - 1
	}
	return v.Take(rows)
}

func appendRandom(r *rand.Rand, v *column.Vector, nulls bool) {
	if v.Type.Kind == column.Null || nulls && r.IntN(5) == 0 {
		v.AppendNull()
		return
	}
	switch v.Type.Kind {
	case column.Bool:
		v.AppendBool(r.IntN(2) == 0)
	case column.Double:
		v.AppendDouble(chooseRandom(r, 0, math.Copysign(0, -1), math.NaN(), math.Inf(-1), math.Inf(1), 1.5, r.NormFloat64()))
	case column.Decimal:
		v.AppendDecimal(decimal.Int{Lo: r.Uint64N(3), Hi: r.Int64N(3) - 1})
	case column.String, column.Bytes:
		v.AppendString(strings.Repeat("ab", chooseRandom(r, 0, 3, 5, 9)) + chooseRandom(r, "", "\x00", "a", "\xff") + chooseRandom(r, "", "\x00", "z"))
	case column.Timestamp:
		v.AppendTime(r.Int64N(5)-2, chooseRandom[int16](r, 0, 0, 999))
	case column.List, column.Struct:
		for i := r.IntN(3); i >= 0 && (v.Type.Kind == column.List && i > 0 || v.Children[0].Len == v.Len && v.Type.Kind == column.Struct); i-- {
			for _, c := range v.Children {
				appendRandom(r, c, nulls)
			}
		}
		v.EndNested()
	default:
		v.AppendInt(chooseRandom(r, r.Int64N(9)-4, r.Int64N(5000)))
		if v.Type.Kind == column.Int && r.IntN(300) == 0 {
			v.Ints[v.Len-1] = chooseRandom[int64](r, math.MinInt64, math.MaxInt64)
		}
	}
}

func forEachRandomTuple(t *testing.T, check func(r *rand.Rand, parts []*column.Vector, n int)) {
	t.Helper()
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		n := chooseRandom(r, 0, 1, 2, 30, 700)
		if seed%100 == 0 {
			n = 40_000 // enough to be sorted on several threads
		}
		var parts []*column.Vector
		for range 1 + r.IntN(3) {
			parts = append(parts, generateVector(r, chooseRandom(r, testTypes...), n))
		}
		if check(r, parts, n); t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func reverseRows(rows []int32) []int32 {
	rows = slices.Clone(rows)
	slices.Reverse(rows)
	return rows
}

func TestSortIndicesMatchesStableSort(t *testing.T) {
	forEachRandomTuple(t, func(r *rand.Rand, parts []*column.Vector, n int) {
		desc, expected := []bool{r.IntN(2) == 0, r.IntN(2) == 0}, column.RowRange(0, n)
		slices.SortStableFunc(expected, func(a, b int32) int { return column.CompareBy(parts, int(a), parts, int(b), desc) })
		if actual := column.SortIndices(parts, desc, n, 3); !slices.Equal(actual, expected) {
			t.Error("SortIndices differs from a comparison sort")
		}
		for _, rows := range [][]int32{expected, reverseRows(expected)} {
			resorted := column.Gather(rows, column.SortIndices(column.TakeAll(parts, rows), desc, n, 1))
			if !slices.Equal(resorted, slices.SortedStableFunc(slices.Values(rows), func(a, b int32) int {
				return column.CompareBy(parts, int(a), parts, int(b), desc)
			})) {
				t.Error("SortIndices differs on rows that are in order, or in reverse")
			}
		}

		ids := make([]int32, n)
		for i := range ids {
			ids[i] = r.Int32N(4)
		}
		slices.SortStableFunc(expected, func(a, b int32) int { return int(ids[a] - ids[b]) })
		if actual, _ := column.SortWithinGroups(parallel.NewJob(t.Context()), ids, 4, parts, desc); !slices.Equal(actual, expected) {
			t.Error("SortWithinGroups differs from a comparison sort")
		}
	})
}

func TestKeysHashesAndGroupTableMatchCompare(t *testing.T) {
	forEachRandomTuple(t, func(r *rand.Rand, parts []*column.Vector, n int) {
		table, hashes := column.NewGroupTable(), column.Hashes(parts, n)
		var ids, newRows []int32
		for rows := range slices.Chunk(column.RowRange(0, n), 1+r.IntN(n+1)) {
			batchIDs, first := table.Add(column.TakeAll(parts, rows), len(rows))
			ids, newRows = append(ids, batchIDs...), append(newRows, first...)
		}
		if !slices.Equal(table.Find(parts, n), ids) || len(newRows) != table.Len() {
			t.Error("Find differs from Add")
		}
		for range min(n*n, 500) {
			i, j := r.IntN(n), r.IntN(n)
			expected := column.CompareRows(parts, i, parts, j)
			if actual := bytes.Compare(column.AppendKey(nil, parts, i), column.AppendKey(nil, parts, j)); actual != expected {
				t.Errorf("rows %d and %d: keys compare %d, values %d", i, j, actual, expected)
			}
			if (ids[i] == ids[j]) != (expected == 0) || expected == 0 && hashes[i] != hashes[j] {
				t.Errorf("rows %d and %d: ids %d and %d, but they compare %d", i, j, ids[i], ids[j], expected)
			}
		}
	})
}

func TestGroupTableMergeMatchesAdd(t *testing.T) {
	forEachRandomTuple(t, func(r *rand.Rand, parts []*column.Vector, n int) {
		earlier, later := []*column.Vector{generateVector(r, parts[0].Type, r.IntN(50))}, parts[:1]
		sequential, merged, other := column.NewGroupTable(), column.NewGroupTable(), column.NewGroupTable()
		sequential.Add(earlier, earlier[0].Len)
		expected, _ := sequential.Add(later, n)
		merged.Add(earlier, earlier[0].Len)
		otherIDs, _ := other.Add(later, n)
		actual := column.Gather(merged.Merge(other), otherIDs)
		if !slices.Equal(actual, expected) || !slices.Equal(merged.Find(later, n), expected) || merged.Len() != sequential.Len() {
			t.Errorf("Merge and Add assign different ids to values of type %s", parts[0].Type)
		}
	})
}

func TestGroupTableIDsDoNotDependOnTupleWidth(t *testing.T) {
	forEachRandomTuple(t, func(_ *rand.Rand, parts []*column.Vector, n int) {
		n = min(n, 100)
		narrow := column.TakeAll(parts, column.RowRange(0, n))
		wide := append(slices.Repeat(narrow[:1], 70), narrow...)
		narrowTable, wideTable := column.NewGroupTable(), column.NewGroupTable()
		expected, _ := narrowTable.Add(column.TakeAll(narrow, column.RowRange(0, n/2)), n/2)
		actual, _ := wideTable.Add(column.TakeAll(wide, column.RowRange(0, n/2)), n/2)
		if !slices.Equal(actual, expected) || !slices.Equal(wideTable.Find(wide, n), narrowTable.Find(narrow, n)) {
			t.Errorf("tuples of %d and %d parts get different ids", len(narrow), len(wide))
		}
	})
}

// A GroupTable switches between hash slots and a direct table as the density of its ints changes.
func TestGroupTableIntIDsMatchMap(t *testing.T) {
	for _, stride := range []int64{1, 3, 1 << 30} {
		r, table, expected := rand.New(rand.NewPCG(uint64(stride), 1)), column.NewGroupTable(), map[int64]int32{}
		for batch := range 150 {
			v := column.New(column.Int.Type(), 0)
			for range 1000 {
				v.AppendInt(r.Int64N(150_000)*stride - 7)
			}
			if v.Ints[0], v.Nulls = math.MinInt64, (column.Bitmap{1}); batch == 140 {
				v.Ints[1] = math.MaxInt64
			}
			ids, _ := table.Add([]*column.Vector{v}, v.Len)
			for i, n := range v.Ints {
				if _, known := expected[n]; !known {
					expected[n] = int32(len(expected))
				}
				if ids[i] != expected[n] {
					t.Fatalf("stride %d, batch %d: value %d has id %d, expected %d", stride, batch, n, ids[i], expected[n])
				}
			}
		}
	}
}

func TestSortWithinGroupsIsStable(t *testing.T) {
	r, job := rand.New(rand.NewPCG(1, 2)), parallel.NewJob(t.Context())
	job.Threads = 3
	ids := make([]int32, 100_003)
	for i := range ids {
		ids[i] = r.Int32N(50)
	}
	expected := column.RowRange(0, len(ids))
	slices.SortStableFunc(expected, func(i, j int32) int { return int(ids[i] - ids[j]) })
	rows, starts := column.SortWithinGroups(job, ids, 50, nil, nil)
	if !slices.Equal(rows, expected) {
		t.Error("rows are not stably sorted by group")
	}
	for g, start := range starts[:50] {
		if first := slices.Index(ids, int32(g)); int(rows[start]) != first {
			t.Errorf("group %d starts with row %d, not %d", g, rows[start], first)
		}
	}
}

func TestConcatAndTakePreserveValues(t *testing.T) {
	forEachRandomTuple(t, func(r *rand.Rand, parts []*column.Vector, n int) {
		a := parts[0]
		b := generateVector(r, a.Type, r.IntN(50))
		concatenated, rows := column.Concat(a.Type, b, a, a.Slice(n/2, n)), column.RowRange(0, n)
		slices.Reverse(rows)
		reversed := concatenated.Slice(b.Len, b.Len+n).Take(rows).Flat()
		for i := range n {
			if !column.Identical(reversed, n-1-i, a, i) || concatenated.Len != b.Len+2*n-n/2 {
				t.Errorf("row %d changed", i)
			}
		}
	})
}

func TestNumbersCompareByExactValue(t *testing.T) {
	tenth := column.New(column.DecimalOf(1), 1)
	tenth.AppendDecimal(decimal.FromInt(1))
	for _, c := range []struct {
		a, b     *column.Vector
		expected int
	}{
		{column.OfInts(column.Int, 1<<53+1), column.OfDoubles(1 << 53), 1},
		{column.OfInts(column.Int, math.MaxInt64), column.OfDoubles(1 << 63), -1},
		{column.OfInts(column.Int, 0), column.OfDoubles(math.Copysign(0, -1)), 0},
		{column.OfInts(column.Int, 5), column.OfDoubles(math.NaN()), -1},
		{tenth, column.OfDoubles(0.1), -1},
		{column.OfInts(column.Date, 2), column.OfInts(column.Timestamp, 2*column.MicrosPerDay), 0},
	} {
		if actual := column.Compare(c.a, 0, c.b, 0); actual != c.expected {
			t.Errorf("%v against %v: got %d, expected %d", c.a, c.b, actual, c.expected)
		}
	}
}

func TestRechunkBoundariesAreStableUnderEdits(t *testing.T) {
	job := parallel.NewJob(t.Context())
	job.ChunkRows = 256
	findBoundaries := func(keys []int64, batch int) (last []int64) {
		var batches []*column.Batch
		for part := range slices.Chunk(keys, batch) {
			batches = append(batches, &column.Batch{Len: len(part), Key: column.Columns(column.OfInts(column.Int, part...))})
		}
		for b, err := range parallel.RunOrdered(job, column.Rechunk(job, column.NewStream(batches...))) {
			if err != nil {
				t.Fatal(err)
			}
			key, _ := b.Key[0].Vector()
			last = append(last, key.Ints[b.Len-1])
		}
		return last
	}
	keys := column.Sequence(0, 50_000).Ints
	boundaries := findBoundaries(keys, 1000)
	if !slices.Equal(boundaries, findBoundaries(keys, 77)) {
		t.Error("chunk boundaries depend on the batch size")
	}
	moved := slices.DeleteFunc(findBoundaries(slices.Delete(keys, 900, 905), 1000), func(k int64) bool { return slices.Contains(boundaries, k) })
	if len(boundaries) < 150 || len(moved) > 3 {
		t.Errorf("%d of %d boundaries moved", len(moved), len(boundaries))
	}
}

func TestLowerBoundsMatchesLinearSearch(t *testing.T) {
	forEachRandomTuple(t, func(r *rand.Rand, parts []*column.Vector, n int) {
		sorted := parts[0].Take(column.SortIndices(parts[:1], nil, n, 1))
		values, after := generateVector(r, sorted.Type, 40), r.IntN(2) == 0
		var from, to, expected []int32
		for i := range values.Len {
			first := r.IntN(n + 1)
			index, end := first, first+r.IntN(n-first+1)
			for ; index < end && (column.Compare(sorted, index, values, i) < 0 || after && column.Compare(sorted, index, values, i) == 0); index++ {
				continue
			}
			from, to, expected = append(from, int32(first)), append(to, int32(end)), append(expected, int32(index))
		}
		if actual := column.NewSortedSearcher(sorted).LowerBounds(values, from, to, after); !slices.Equal(actual, expected) {
			t.Errorf("got %v, expected %v", actual, expected)
		}
	})
}

func BenchmarkSortIndices(b *testing.B) {
	const n = 1_000_000
	r := rand.New(rand.NewPCG(1, 1))
	doubles, names := column.New(column.Double.Type(), n), column.New(column.String.Type(), n)
	for _, i := range r.Perm(n) {
		doubles.AppendDouble(r.NormFloat64())
		names.AppendString("key." + strconv.Itoa(i))
	}
	for _, v := range []*column.Vector{doubles, names} {
		b.Run(v.Type.String(), func(b *testing.B) {
			for b.Loop() {
				column.SortIndices([]*column.Vector{v}, nil, n, 1)
			}
		})
	}
}
