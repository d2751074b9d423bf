package column

import (
	"edk/internal/decimal"
	"edk/internal/kernel"
	"slices"
	"unsafe"
)

// Take returns the given rows of v, in that order. Row -1 is a null.
func (v *Vector) Take(rows []int32) *Vector {
	if v.Len == 0 {
		return Nulls(v.Type, len(rows))
	}
	out := &Vector{Type: v.Type, Len: len(rows), Nulls: takeNulls(v.Nulls, rows)}
	switch v.Type.Kind {
	case Double:
		out.Doubles = gatherOrFirst(v.Doubles, rows)
	case Decimal:
		out.Decimals = gatherInto(make([]decimal.Int, len(rows)), v.Decimals, rows)
	case String, Bytes:
		v.takeText(out, rows)
	case List, Map:
		out.Offsets = make([]uint32, len(rows)+1)
		var items []int32
		for i, row := range rows {
			if !out.IsNull(i) {
				for j := v.Offsets[row]; j < v.Offsets[row+1]; j++ {
					items = append(items, int32(j))
				}
			}
			out.Offsets[i+1] = toOffset(len(items))
		}
		out.Children = TakeAll(v.Children, items)
	case Struct:
		out.Children = TakeAll(v.Children, rows)
	default:
		out.Ints = gatherOrFirst(v.Ints, rows)
		if v.Nanos != nil {
			out.Nanos = gatherOrFirst(v.Nanos, rows)
		}
	}
	return out
}

// TakeAll takes the same rows of each vector.
func TakeAll(vs []*Vector, rows []int32) []*Vector {
	out := make([]*Vector, len(vs))
	for i, v := range vs {
		out[i] = v.Take(rows)
	}
	return out
}

// Repeat returns n copies of row i.
func (v *Vector) Repeat(i, n int) *Vector {
	switch {
	case v.IsNull(i):
		return Nulls(v.Type, n)
	case v.Ints != nil && v.Nanos == nil:
		return &Vector{Type: v.Type, Len: n, Ints: slices.Repeat(v.Ints[i:i+1], n)}
	case v.Type.Kind == String:
		entry := v.Slice(i, i+1).Flat()
		return &Vector{Type: v.Type, Len: n, Codes: make([]int32, n), Offsets: entry.Offsets, Bytes: entry.Bytes}
	}
	return v.Slice(i, i+1).Take(make([]int32, n))
}

// Flat returns v without dictionary codes, so that row i is entry i. If v had codes, its null rows become
// empty entries.
func (v *Vector) Flat() *Vector {
	if v.Codes == nil {
		return v
	}
	out := &Vector{Type: v.Type, Len: v.Len, Nulls: v.Nulls}
	v.copyEntries(out, FillNulls(v.Codes, v.Nulls, -1))
	return out
}

// FillNulls returns values with fill at each index in nulls. It copies values only if nulls is not empty.
func FillNulls[T any](values []T, nulls Bitmap, fill T) []T {
	if len(nulls) > 0 {
		values = slices.Clone(values)
	}
	for row := range nulls.All() {
		values[row] = fill
	}
	return values
}

// gatherOrFirst is Gather that reads values[0] for row -1.
func gatherOrFirst[T int16 | int32 | int64 | float64](values []T, rows []int32) []T {
	return gatherInto(kernel.Allocate[T](len(rows)), values, rows)
}

func gatherInto[T any](out, values []T, rows []int32) []T {
	out = out[:len(rows)]
	for i, row := range rows {
		out[i] = values[max(row, 0)]
	}
	return out
}

// takeNulls gathers the null bitmap. It does not branch per row, because null positions are often
// unpredictable.
func takeNulls(nulls Bitmap, rows []int32) (out Bitmap) {
	for w := 0; w<<6 < len(rows); w++ {
		var word uint64
		wordRows := rows[w<<6 : min(w<<6+64, len(rows))]
		var signs int32
		for _, row := range wordRows {
			signs |= row
		}
		if signs < 0 {
			for _, row := range slices.Backward(wordRows) {
				word += word + uint64(uint32(row)>>31)
			}
		}
		for i := 0; i < len(wordRows) && len(nulls) > 0; i++ {
			word |= uint64(boolToInt(nulls.Has(int(wordRows[i])))) << (i & 63)
		}
		if word != 0 {
			if out == nil {
				out = make(Bitmap, (len(rows)+63)>>6)
			}
			out[w] = word
		}
	}
	return out
}

func (v *Vector) takeText(out *Vector, rows []int32) {
	switch {
	case v.Codes != nil:
		out.Codes, out.Offsets, out.Bytes = gatherOrFirst(v.Codes, rows), v.Offsets, v.Bytes
	case v.Len < len(rows): // rows repeat, so codes are smaller than copies
		out.Codes, out.Offsets, out.Bytes = make([]int32, len(rows)), v.Offsets, v.Bytes
		for i, row := range rows {
			out.Codes[i] = max(row, 0)
		}
	default:
		v.copyEntries(out, rows)
	}
}

// copyEntries computes all offsets first, so that the cache misses of random reads overlap and short values
// take one fixed-size copy.
func (v *Vector) copyEntries(out *Vector, entries []int32) {
	const fixedCopyBytes = 16
	starts, ends, size := make([]uint32, len(entries)), make([]uint32, len(entries)+1), 0
	for i, e := range entries {
		if e >= 0 {
			starts[i] = v.Offsets[e]
			size += int(v.Offsets[e+1] - starts[i])
		}
		ends[i+1] = uint32(size)
	}
	src, dst := v.Bytes, make([]byte, int(toOffset(size))+fixedCopyBytes)
	for i, start := range starts {
		from, position, n := int(start), int(ends[i]), int(ends[i+1]-ends[i])
		if n <= fixedCopyBytes && from+fixedCopyBytes <= len(src) {
			*(*[fixedCopyBytes]byte)(dst[position:]) = [fixedCopyBytes]byte(src[from:])
		} else {
			copy(dst[position:], src[from:from+n])
		}
	}
	out.Offsets, out.Bytes = ends, dst[:size]
}

// Concat concatenates parts, which all have type t.
func Concat(t Type, parts ...*Vector) *Vector {
	parts = slices.DeleteFunc(slices.Clone(parts), func(v *Vector) bool { return v.Len == 0 })
	switch len(parts) {
	case 0:
		return New(t, 0)
	case 1:
		return parts[0]
	}
	out := &Vector{Type: t}
	for _, p := range parts {
		out.Nulls.setFrom(p.Nulls, out.Len)
		out.Len += p.Len
	}
	switch t.Kind {
	case Double:
		out.Doubles = concatSlices(parts, func(v *Vector) []float64 { return v.Doubles })
	case Decimal:
		for _, p := range parts {
			out.Decimals = append(slices.Grow(out.Decimals, out.Len-len(out.Decimals)), p.Decimals...)
		}
	case String, Bytes:
		concatText(out, parts)
	case List, Map, Struct:
		concatNested(out, parts)
	default:
		out.Ints = concatSlices(parts, func(v *Vector) []int64 { return v.Ints })
		if slices.ContainsFunc(parts, func(v *Vector) bool { return v.Nanos != nil }) {
			out.Nanos = concatSlices(parts, func(v *Vector) []int16 {
				return append(slices.Clip(v.Nanos), make([]int16, v.Len-len(v.Nanos))...)
			})
		}
	}
	return out
}

func concatSlices[T byte | int16 | int32 | int64 | float64](parts []*Vector, values func(*Vector) []T) []T {
	all, size := make([][]T, len(parts)), 0
	for i, p := range parts {
		all[i] = values(p)
		size += len(all[i])
	}
	out := kernel.Allocate[T](size)[:0]
	for _, part := range all {
		out = append(out, part...)
	}
	return out
}

func concatText(out *Vector, parts []*Vector) {
	codedRows, shared, entries := 0, true, 0
	for _, p := range parts {
		if p.Codes != nil {
			codedRows += p.Len
		}
		shared = shared && p.Codes != nil && p.sharesDictionary(parts[0])
		entries += min(len(p.Offsets)-1, p.Len)
	}
	switch {
	case shared:
		out.Offsets, out.Bytes = parts[0].Offsets, parts[0].Bytes
		out.Codes = concatSlices(parts, func(v *Vector) []int32 { return v.Codes })
	case codedRows > 0 && entries <= out.Len/2:
		table, dictionary := NewGroupTable(), New(out.Type, 0)
		out.Codes = make([]int32, 0, out.Len)
		for _, p := range parts {
			ids, newRows := table.Add([]*Vector{p}, p.Len)
			for _, row := range newRows {
				dictionary.AppendText(p.Text(int(row)))
			}
			out.Codes = append(out.Codes, ids...)
		}
		out.Offsets, out.Bytes = dictionary.Offsets, dictionary.Bytes
	default:
		for i, p := range parts {
			parts[i] = p.Flat()
		}
		out.Offsets = concatOffsets(parts, out.Len)
		out.Bytes = concatSlices(parts, func(v *Vector) []byte { return v.Bytes[v.Offsets[0]:v.Offsets[v.Len]] })
	}
}

// sharesDictionary reports whether v and w have the same entries in memory, so that their codes are
// interchangeable.
func (v *Vector) sharesDictionary(w *Vector) bool {
	return len(v.Offsets) == len(w.Offsets) && &v.Offsets[0] == &w.Offsets[0] &&
		unsafe.SliceData(v.Bytes) == unsafe.SliceData(w.Bytes)
}

func concatOffsets(parts []*Vector, n int) []uint32 {
	out, size := make([]uint32, n+1), 0
	remaining := out[1:]
	for _, p := range parts {
		shift := uint32(size) - p.Offsets[0]
		for i, o := range p.Offsets[1 : p.Len+1] {
			remaining[i] = o + shift
		}
		size = int(toOffset(size + int(p.Offsets[p.Len]-p.Offsets[0])))
		remaining = remaining[p.Len:]
	}
	return out
}

func concatNested(out *Vector, parts []*Vector) {
	if out.Type.Kind != Struct {
		out.Offsets = concatOffsets(parts, out.Len)
	}
	for c, f := range out.Type.Fields {
		children := make([]*Vector, len(parts))
		for i, p := range parts {
			from, _ := p.childRows(0)
			_, to := p.childRows(p.Len - 1)
			children[i] = p.Children[c].Slice(from, to)
		}
		out.Children = append(out.Children, Concat(f.Type, children...))
	}
}
