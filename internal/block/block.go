// Package block turns a vector into compact bytes and back. The encodings are
// light enough to run at memory speed, and any row can be read without the
// rest. Equal values give equal bytes, however the vector holds them.
//
//	block  = count vector
//	vector = nullCount [presence] values    values has only the rows that are not null
//
// Counts are varints. The layout of values depends on the type, which the
// caller keeps, and is drawn beside each encoder.
package block

import (
	"encoding/binary"

	"edk/internal/column"
	"edk/internal/decimal"
	"edk/internal/kernel"
)

// Encode appends the encoding of v to dst.
func Encode(dst []byte, v *column.Vector) []byte {
	return appendVector(appendCount(dst, v.Len), v)
}

// EncodeBounded is Encode and Bounds, for less than the cost of both.
func EncodeBounded(dst []byte, v *column.Vector) (data []byte, low, high *column.Vector) {
	data, values := appendRows(appendCount(dst, v.Len), v)
	low, high = boundsOf(values)
	return data, low, high
}

// Decode returns the vector that Encode was given. It keeps no part of data.
func Decode(t column.Type, data []byte) (*column.Vector, error) {
	return read(t, byteSource(data), nil, maxCount)
}

// DecodeRows is Take from a block in memory, which must have rowCount rows.
func DecodeRows(t column.Type, data []byte, rowCount int, rows []int32) (*column.Vector, error) {
	if count, _ := binary.Uvarint(data); count != uint64(rowCount) {
		return nil, ErrMalformed
	}
	return Take(t, byteSource(data), rows)
}

// Take returns the given rows of a block, in that order, reading little else.
// Row -1 is a null.
func Take(t column.Type, src Source, rows []int32) (*column.Vector, error) {
	if len(rows) == 0 {
		return column.New(t, 0), nil
	}
	return read(t, src, rows, maxCount)
}

func appendCount(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func appendVector(dst []byte, v *column.Vector) []byte {
	dst, _ = appendRows(dst, v)
	return dst
}

// appendRows also returns values with the same bounds as v's, no nulls, and as few others as came free.
func appendRows(dst []byte, v *column.Vector) (_ []byte, values *column.Vector) {
	kind := v.Type.Kind
	if kind == column.Null {
		return dst, column.New(v.Type, 0)
	}
	switch dst, v = appendPresence(dst, v); {
	case v.Len == 0:
		return dst, v
	case kind == column.String || kind == column.Bytes:
		return appendText(dst, v)
	case v.Ints != nil:
		return appendIntegers(dst, v)
	default:
		return appendValues(dst, v), v
	}
}

func appendValues(dst []byte, v *column.Vector) []byte {
	switch v.Type.Kind {
	case column.Double:
		return appendDoubles(dst, v.Doubles)
	case column.Decimal:
		// The high word is stored less the low one's sign, and so is nearly always 0.
		dst = appendEach(dst, v.Decimals, func(d decimal.Int) int64 { return int64(d.Lo) })
		return appendEach(dst, v.Decimals, func(d decimal.Int) int64 { return d.Hi - int64(d.Lo)>>63 })
	case column.List, column.Map:
		from, to := int(v.Offsets[0]), int(v.Offsets[v.Len])
		dst = appendOffsets(dst, v.Offsets[:v.Len+1], 0)
		for _, c := range v.Children {
			dst = appendVector(dst, c.Slice(from, to))
		}
		return dst
	default:
		for _, c := range v.Children {
			dst = appendVector(dst, c)
		}
		return dst
	}
}

// appendIntegers writes the kinds that are held as ints.
func appendIntegers(dst []byte, v *column.Vector) (_ []byte, values *column.Vector) {
	low, high := kernel.FindIntRange(v.Ints)
	switch dst = appendBetween(dst, v.Ints, low, high); {
	case v.Nanos != nil:
		return appendEach(dst, v.Nanos, func(n int16) int64 { return int64(n) }), v
	case v.Type.Kind == column.Timestamp:
		dst = appendZeros(dst)
	}
	return dst, column.OfInts(v.Type.Kind, low, high)
}

// readVector reads the selected rows of a vector of n.
func (d *decoder) readVector(t column.Type, n int, rows rowSelection) *column.Vector {
	if t.Kind == column.Null {
		return column.Nulls(t, rows.count(n))
	}
	n, rows, valueIndexes := d.readPresence(n, rows)
	v := column.New(t, 0)
	if n > 0 {
		v = d.readValues(t, n, rows)
	}
	if valueIndexes != nil {
		return v.Take(valueIndexes)
	}
	return v
}

func (d *decoder) readValues(t column.Type, n int, rows rowSelection) *column.Vector {
	v := &column.Vector{Type: t, Len: rows.count(n)}
	switch t.Kind {
	case column.Double:
		v.Doubles = d.readDoubles(n, rows)
	case column.Decimal:
		v.Decimals = d.readDecimals(n, rows)
	case column.String, column.Bytes:
		d.readText(v, n, rows)
	case column.List, column.Map:
		d.readLists(v, n, rows)
	case column.Struct:
		for _, f := range t.Fields {
			v.Children = append(v.Children, d.readVector(f.Type, n, rows))
		}
	case column.Timestamp:
		v.Ints = d.readInts(n).load(rows)
		if nanos := d.readInts(n); !nanos.isZero() {
			v.Nanos = make([]int16, v.Len)
			for i, nano := range loadBelow[int32](nanos, rows, 1000) {
				v.Nanos[i] = int16(nano)
			}
		}
	default:
		v.Ints = d.readInts(n).load(rows)
	}
	return v
}

func (d *decoder) readDecimals(n int, rows rowSelection) []decimal.Int {
	words, decimals := buffers.Get(rows.count(n)), make([]decimal.Int, rows.count(n))
	defer buffers.Put(words)
	d.readInts(n).fill(*words, rows)
	for i, lo := range (*words)[:len(decimals)] {
		decimals[i] = decimal.FromInt(lo)
	}
	if high := d.readInts(n); !high.isZero() {
		high.fill(*words, rows)
		for i, hi := range *words {
			decimals[i].Hi += hi
		}
	}
	return decimals
}

func (d *decoder) readLists(v *column.Vector, n int, rows rowSelection) {
	total, starts, offsets := d.readOffsets(n, rows)
	var items rowSelection
	if v.Offsets = offsets; rows != nil {
		items = make(rowSelection, 0, offsets[len(rows)])
		for i, start := range starts {
			for j := range offsets[i+1] - offsets[i] {
				items = append(items, int32(start+j))
			}
		}
	}
	for _, f := range v.Type.Fields {
		v.Children = append(v.Children, d.readVector(f.Type, total, items))
	}
}

// appendOffsets writes where each item of text or list starts, once each has
// lost its first trim units. Items of one length cost nothing: their offsets
// are a sequence.
//
//	offsets = total ints
func appendOffsets(dst []byte, offsets []uint32, trim int) []byte {
	buf := buffers.Get(len(offsets))
	defer buffers.Put(buf)
	values := *buf
	for i, o := range offsets {
		values[i] = int64(o-offsets[0]) - int64(i*trim)
	}
	total := values[len(values)-1]
	return appendBetween(appendCount(dst, int(total)), values, 0, total)
}

// readOffsets returns the size of all n items and the offsets of the selected ones,
// laid end to end. Unless all are selected, starts says where each is stored.
func (d *decoder) readOffsets(n int, rows rowSelection) (total int, starts, offsets []uint32) {
	total = d.readCount()
	stored := d.readInts(n + 1)
	if rows == nil {
		offsets = loadBelow[uint32](stored, nil, total+1)
		for i, o := range offsets[1:] {
			require(offsets[i] <= o)
		}
		return total, nil, offsets
	}
	ends := make(rowSelection, 2*len(rows))
	for i, row := range rows {
		ends[2*i], ends[2*i+1] = row, row+1
	}
	pairs := loadBelow[uint32](stored, ends, total+1)
	starts, offsets = pairs[:len(rows)], make([]uint32, len(rows)+1)
	for i := range rows {
		from, to := pairs[2*i], pairs[2*i+1]
		require(from <= to && int(offsets[i])+int(to-from) <= d.limit)
		starts[i], offsets[i+1] = from, offsets[i]+to-from
	}
	return total, starts, offsets
}
