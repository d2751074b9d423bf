package block

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"edk/internal/block/blocktest"
	"edk/internal/column"
)

func generateVector(seed uint64) (*rand.Rand, *column.Vector) {
	r := rand.New(rand.NewPCG(seed, 0))
	t := blocktest.Type(r, 2)
	return r, blocktest.Vector(r, t, r.IntN([]int{3, 20, 300, 2000}[r.IntN(4)]))
}

func TestRoundTrip(t *testing.T) {
	for seed := range uint64(3000) {
		r, v := generateVector(seed)
		data := Encode([]byte("before"), v)[len("before"):]
		got, err := Decode(v.Type, data)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if d := blocktest.Differ(got, v); d != "" {
			t.Fatalf("seed %d: %s", seed, d)
		}
		if !bytes.Equal(Encode(nil, got), data) {
			t.Fatalf("seed %d: equal values of %s encode differently", seed, v.Type)
		}

		rows := make([]int32, r.IntN(3*maxSeparateReads))
		for i := range rows {
			rows[i] = int32(r.IntN(v.Len+1) - 1)
		}
		if got, err = Take(v.Type, byteSource(data), rows); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if d := blocktest.Differ(got, v.Take(rows)); d != "" {
			t.Fatalf("seed %d: rows %v: %s", seed, rows, d)
		}
	}
}

func TestBounds(t *testing.T) {
	for seed := range uint64(3000) {
		_, v := generateVector(seed)
		minValue, maxValue := column.Nulls(v.Type, 1), column.Nulls(v.Type, 1)
		for i := 0; i < v.Len && !v.Type.Kind.Nested(); i++ {
			if !v.IsNull(i) && (minValue.IsNull(0) || column.Compare(v, i, minValue, 0) < 0) {
				minValue = v.Slice(i, i+1)
			}
			if column.Compare(v, i, maxValue, 0) > 0 {
				maxValue = v.Slice(i, i+1)
			}
		}
		low, high := Bounds(v)
		_, lowToo, highToo := EncodeBounded(nil, v)
		expected := []*column.Vector{minValue, maxValue, minValue, maxValue}
		if column.CompareRows([]*column.Vector{low, high, lowToo, highToo}, 0, expected, 0) != 0 {
			t.Fatalf("seed %d: wrong bounds for %s", seed, v.Type)
		}
	}
}

func TestBytesDependOnlyOnValues(t *testing.T) {
	for seed := range uint64(1000) {
		r, v := generateVector(seed)
		rows := make([]int32, 2*v.Len+1)
		for i := range rows {
			rows[i] = int32(r.IntN(v.Len+1) - 1)
		}
		for _, source := range []*column.Vector{v.Take(rows), v.Slice(v.Len/3, v.Len-v.Len/4)} {
			plain := column.New(v.Type, 0)
			for i := range source.Len {
				plain.AppendFrom(source, i)
			}
			if !bytes.Equal(Encode(nil, source), Encode(nil, plain)) {
				t.Fatalf("seed %d: equal values of %s encode differently", seed, v.Type)
			}
		}
	}
}

type typicalColumn struct {
	name   string
	bits   float64 // the maximum per value
	vector *column.Vector
}

func typicalColumns() []typicalColumn {
	const n = 8192
	r := rand.New(rand.NewPCG(1, 1))
	fill := func(k column.Kind, add func(v *column.Vector, i int)) *column.Vector {
		v := column.New(k.Type(), n)
		for i := range n {
			add(v, i)
		}
		return v
	}
	price := func() float64 { return float64(r.IntN(50000)) / 100 }
	text := func(f func(i int) string) *column.Vector {
		return fill(column.String, func(v *column.Vector, i int) { v.AppendString(f(i)) })
	}
	status := text(func(int) string { return []string{"new", "paid", "shipped", "returned"}[r.IntN(4)] })
	coded, _ := Decode(status.Type, Encode(nil, status))
	return []typicalColumn{
		{"sequence", 0.02, column.Sequence(1e6, n)},
		{"small ints", 4.1, fill(column.Int, func(v *column.Vector, _ int) { v.AppendInt(r.Int64N(10)) })},
		{"ascending", 3.3, fill(column.Int, func(v *column.Vector, i int) { v.AppendInt(int64(4*i + r.IntN(4))) })},
		{"seconds", 25.1, fill(column.Timestamp, func(v *column.Vector, _ int) { v.AppendTime((17e8+r.Int64N(3e7))*1e6, 0) })},
		{"prices", 16.1, fill(column.Double, func(v *column.Vector, _ int) { v.AppendDouble(price()) })},
		{"products", 21.1, fill(column.Double, func(v *column.Vector, _ int) { v.AppendDouble(price() * float64(r.IntN(10))) })},
		{"random doubles", 64.1, fill(column.Double, func(v *column.Vector, _ int) { v.AppendDouble(r.NormFloat64()) })},
		{"some nulls", 5, fill(column.Int, func(v *column.Vector, i int) {
			if v.AppendInt(r.Int64N(10)); r.IntN(10) == 0 {
				v.Nulls.Set(i)
			}
		})},
		{"status", 2.1, status},
		{"coded status", 2.1, coded},
		{"ids", 49, text(func(int) string { return fmt.Sprintf("cust-%06d", r.IntN(300000)) })},
		{"urls", 200, text(func(int) string {
			return fmt.Sprintf("/%d/catalogue/products/details?campaign=winter&item=%d", r.IntN(9), r.IntN(1e6))
		})},
	}
}

func TestTypicalColumnsAreSmall(t *testing.T) {
	for _, c := range typicalColumns() {
		if bits := float64(8*len(Encode(nil, c.vector))) / float64(c.vector.Len); bits > c.bits {
			t.Errorf("%s take %.2f bits each, expected at most %v", c.name, bits, c.bits)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for seed := range uint64(60) {
		_, v := generateVector(seed)
		f.Add(seed, Encode(nil, v.Slice(0, min(v.Len, 100))))
	}
	f.Fuzz(func(t *testing.T, seed uint64, data []byte) {
		typ := blocktest.Type(rand.New(rand.NewPCG(seed, 0)), 2)
		for _, rows := range []rowSelection{nil, {2, -1, 0, 1, 70}} {
			v, err := read(typ, byteSource(data), rows, 1<<14) // a few bytes can stand for a vast constant
			if err != nil {
				continue
			}
			again, err := Decode(typ, Encode(nil, v))
			if err != nil {
				t.Fatal(err)
			}
			if d := blocktest.Differ(again, v); d != "" {
				t.Fatal(d)
			}
		}
	})
}

func BenchmarkBlock(b *testing.B) {
	for _, c := range typicalColumns() {
		data := Encode(nil, c.vector)
		run := func(name string, f func()) {
			b.Run(name+"/"+c.name, func(b *testing.B) {
				for b.Loop() {
					f()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*c.vector.Len), "ns/value")
			})
		}
		run("encode", func() { data, _, _ = EncodeBounded(data[:0], c.vector) })
		run("decode", func() { _, _ = Decode(c.vector.Type, data) })
	}
}
