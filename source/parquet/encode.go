package parquet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/bits"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"edk/internal/column"
	"edk/source/internal/typeconv"
)

// A shred is a leaf's entries so far: their levels, and the row that each has
// reached in the vector at hand, or -1 if it ended above.
type shred struct {
	rows       []int32
	defs, reps []uint8
}

// add encodes a field as one page for each of its leaves.
func (g *rowGroup) add(n *node, v *column.Vector, unit time.Duration) error {
	s := shred{column.RowRange(0, v.Len), make([]uint8, v.Len), make([]uint8, v.Len)}
	if n.children == nil && len(v.Nulls) == 0 {
		for i := range s.defs {
			s.defs[i] = uint8(n.def)
		}
		return g.addLeaf(n.leaf, v, s, unit)
	}
	return g.descend(n, v, s, unit)
}

func (g *rowGroup) descend(n *node, v *column.Vector, s shred, unit time.Duration) error {
	for i, row := range s.rows {
		def := s.defs[i]
		if v.IsNull(int(row)) {
			row = -1
		}
		if row >= 0 {
			def = uint8(n.def)
		}
		s.rows[i], s.defs[i] = row, def
	}
	if n.children == nil {
		kept := 0
		for _, row := range s.rows { // with no branch, since nulls are often too scattered to predict
			s.rows[kept] = row
			kept += int(1 + row>>31)
		}
		s.rows = s.rows[:kept]
		return g.addLeaf(n.leaf, v, s, unit)
	}
	if v.Type.Kind != column.Struct {
		s = s.expand(v, n.children[0].slot)
	}
	for i, child := range n.children {
		if err := g.descend(child, v.Children[i], shred{slices.Clone(s.rows), slices.Clone(s.defs), s.reps}, unit); err != nil {
			return typeconv.MapErrorToParentRow(v, err)
		}
	}
	return nil
}

// expand gives each item of a list or map an entry.
func (s shred) expand(v *column.Vector, inside level) (out shred) {
	add := func(row int, def, rep uint8) {
		out.rows, out.defs, out.reps = append(out.rows, int32(row)), append(out.defs, def), append(out.reps, rep)
	}
	for i, row := range s.rows {
		from, to := 0, 0
		if row >= 0 {
			from, to = v.Range(int(row))
		}
		if from == to {
			add(-1, s.defs[i], s.reps[i])
		}
		for item, rep := from, s.reps[i]; item < to; item, rep = item+1, uint8(inside.rep) {
			add(item, uint8(inside.def), rep)
		}
	}
	return out
}

// addLeaf takes a shred whose rows are only those that have a value.
func (g *rowGroup) addLeaf(l *leaf, v *column.Vector, s shred, unit time.Duration) error {
	if len(s.rows) < v.Len {
		v = v.Take(s.rows)
	}
	if v.Type.Kind == column.Timestamp {
		counts, err := typeconv.Counts(v, unit)
		if failed, ok := errors.AsType[*column.RowError](err); ok {
			failed.Row = int(s.rows[failed.Row])
			return failed
		}
		v = column.OfInts(column.Int, counts...)
	}
	stats := pq.Statistics{NullCount: int64(len(s.defs) - v.Len)}
	meta := &pq.ColumnMetaData{
		Type: l.Type.V, Encoding: []pq.Encoding{pq.Plain, pq.RLE}, PathInSchema: l.path, Codec: pq.Snappy,
		NumValues: int64(len(s.defs)), Statistics: stats,
	}
	buffer := buffers.Get(0)
	defer buffers.Put(buffer)

	encoding := pq.Plain
	entries, codes := dictionaryOf(v)
	meta.Statistics.MinValue, meta.Statistics.MaxValue = encodeBounds(cmp.Or(entries, v))
	if codes != nil {
		encoding, meta.Encoding, meta.DictionaryPageOffset = pq.RLEDictionary, append(meta.Encoding, pq.RLEDictionary), int64(len(g.data))
		header := pq.PageHeader{Type: pq.DictionaryPage, DictionaryPageHeader: thrift.New(pq.DictionaryPageHeader{NumValues: int32(entries.Len)})}
		if err := g.addPage(meta, header, appendPlain((*buffer)[:0], entries)); err != nil {
			return err
		}
	}
	page, err := appendLevels((*buffer)[:0], s.reps, l.max.rep)
	if err == nil {
		page, err = appendLevels(page, s.defs, l.max.def)
	}
	if codes == nil {
		page = appendPlain(page, v)
	} else if err == nil {
		var packed []byte
		packed, err = new(rle.DictionaryEncoding).EncodeInt32(nil, codes)
		page = append(page, packed...)
	}
	if err != nil {
		return err
	}
	*buffer, meta.DataPageOffset = page, int64(len(g.data))
	err = g.addPage(meta, pq.PageHeader{Type: pq.DataPage, DataPageHeader: thrift.New(pq.DataPageHeader{
		NumValues: int32(len(s.defs)), Encoding: encoding, DefinitionLevelEncoding: pq.RLE, RepetitionLevelEncoding: pq.RLE, Statistics: stats,
	})}, page)
	g.meta.Columns = append(g.meta.Columns, pq.ColumnChunk{MetaData: *meta})
	g.meta.TotalByteSize += meta.TotalUncompressedSize
	return err
}

func (g *rowGroup) addPage(meta *pq.ColumnMetaData, header pq.PageHeader, page []byte) error {
	if len(page) > maxPageBytes {
		return errors.New("its values are too large for a Parquet page; write arrow or jsonl")
	}
	buffer := buffers.Get(0)
	defer buffers.Put(buffer)
	packed := s2.EncodeSnappy(resizeBuffer(buffer, s2.MaxEncodedLen(len(page))), page)
	header.UncompressedPageSize, header.CompressedPageSize, header.CRC = int32(len(page)), int32(len(packed)), int32(crc32.ChecksumIEEE(packed))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	g.data = append(append(g.data, head...), packed...)
	meta.TotalUncompressedSize += int64(len(head) + len(page))
	meta.TotalCompressedSize += int64(len(head) + len(packed))
	return err
}

// dictionaryOf returns the distinct values of text, ints or dates that repeat enough, and each row's code.
func dictionaryOf(v *column.Vector) (entries *column.Vector, codes []int32) {
	const sample = 4096
	if !slices.Contains([]column.Kind{column.String, column.Bytes, column.Int, column.Date}, v.Type.Kind) || v.Len == 0 {
		return nil, nil
	}
	if v.Len > sample {
		if _, fresh := column.NewGroupTable().Add([]*column.Vector{v.Slice(0, sample)}, sample); len(fresh) > sample*9/10 {
			return nil, nil
		}
	}
	codes, fresh := column.NewGroupTable().Add([]*column.Vector{v}, v.Len)
	if len(fresh) > v.Len/2 {
		return nil, nil
	}
	return v.Take(fresh), codes
}

func appendLevels(dst []byte, levels []uint8, top int32) ([]byte, error) {
	if top == 0 {
		return dst, nil
	}
	runs, err := (&rle.Encoding{BitWidth: bits.Len32(uint32(top))}).EncodeLevels(nil, levels)
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(runs))), runs...), err
}

// appendPlain encodes values that have no nulls.
func appendPlain(dst []byte, v *column.Vector) []byte {
	switch v.Type.Kind {
	case column.Bool:
		return typeconv.AppendBits(dst, v.Ints)
	case column.Double:
		return append(dst, unsafecast.Slice[byte](v.Doubles)...)
	case column.Date:
		return append(dst, unsafecast.Slice[byte](typeconv.Cast[int32](v.Ints))...)
	case column.Decimal:
		for _, d := range v.Decimals {
			dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(d.Hi)), d.Lo)
		}
		return dst
	case column.String, column.Bytes:
		for i := range v.Len {
			s := v.Text(i)
			dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(s))), s...)
		}
		return dst
	default:
		return append(dst, unsafecast.Slice[byte](v.Ints)...)
	}
}
