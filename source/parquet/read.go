// Package parquet reads and writes Parquet files.
//
// parquet-go supplies the metadata structures and bit packing. Pages are converted to and from
// vectors here, because its page readers and column writers handle one boxed value at a time:
// in BenchmarkPages they take 2.8 times the CPU to read and 3.4 times to write.
package parquet

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/arrow"
	"edk/source/format"
	"edk/source/infer"
	"edk/source/internal/typeconv"
)

const (
	magic = "PAR1"
	// arrowSchema is where Arrow-based tools note the types that Parquet lacks.
	arrowSchema = "ARROW:schema"

	maxFooterBytes = 256 << 20
)

func newCorruptionError(what string) error {
	return fmt.Errorf("the Parquet file is corrupt: %s", what)
}

type file struct {
	*schema

	data   io.ReaderAt
	size   int64
	groups []rowGroupMetadata
	fields []column.Field
}

// Read is a format.Reader.
func Read(job *parallel.Job, input *format.File, options *format.Options) format.Splits {
	return func(yield func(parallel.Task[format.Split]) bool) {
		f, err := openFile(input)
		if err == nil {
			f.setZone(&options.Options)
			err = f.yieldSplits(job, yield)
		}
		if err != nil {
			yield(parallel.Failed[format.Split](err))
		}
	}
}

func openFile(input *format.File) (*file, error) {
	data, err := input.Section()
	if err != nil {
		return nil, err
	}
	f := &file{data: data, size: data.Size()}
	meta, err := f.readFooter()
	if err != nil {
		return nil, err
	}
	if f.schema, err = parseSchema(meta.Schema); err != nil {
		return nil, err
	}
	f.findDurations(meta.KeyValues)
	f.groups, f.fields = meta.RowGroups, f.root.resolveType().Type.Fields
	rows := int64(0)
	for _, g := range f.groups {
		if rows += g.NumRows; g.NumRows < 0 {
			return nil, errLevels
		}
	}
	if rows != meta.NumRows && meta.NumRows != 0 { // some writers leave the total out
		return nil, newCorruptionError("its row groups do not add up to its rows")
	}
	return f, nil
}

func (f *file) readAt(dst []byte, offset int64) error {
	if n, err := f.data.ReadAt(dst, offset); n < len(dst) {
		return err
	}
	return nil
}

func (f *file) readFooter() (*fileMetadata, error) {
	var tail [8]byte
	if f.size >= int64(len(magic)+len(tail)) {
		if err := f.readAt(tail[:], f.size-int64(len(tail))); err != nil {
			return nil, err
		}
	}
	switch string(tail[4:]) {
	case magic:
	case "PARE":
		return nil, errors.New("the Parquet file is encrypted, which is not supported")
	default:
		return nil, errors.New("this is not a Parquet file, or it is truncated")
	}
	size := int64(binary.LittleEndian.Uint32(tail[:]))
	if size > f.size-int64(len(tail)) {
		return nil, newCorruptionError("its footer is larger than it is")
	}
	if size > maxFooterBytes {
		return nil, fmt.Errorf("the file's footer is larger than the limit of %d MB; write it with larger row groups", maxFooterBytes>>20)
	}
	footer, meta := make([]byte, size), &fileMetadata{}
	if err := f.readAt(footer, f.size-int64(len(tail))-size); err != nil {
		return nil, err
	}
	if _, err := unmarshal(footer, meta); err != nil {
		return nil, newCorruptionError("its footer is unreadable")
	}
	return meta, nil
}

// findDurations retypes the ints that the file's Arrow schema says are durations.
func (f *file) findDurations(entries []keyValue) {
	i := slices.IndexFunc(entries, func(kv keyValue) bool { return kv.Key == arrowSchema })
	if i < 0 {
		return
	}
	message, _ := base64.StdEncoding.DecodeString(entries[i].Value) // an invalid entry is ignored
	if units := arrow.DurationUnits(message); len(units) == len(f.leaves) {
		for i, l := range f.leaves {
			if units[i] != 0 && l.node.Type.Kind == column.Int && !l.unsigned {
				l.setCounted(column.Duration, units[i], typeconv.Durations)
			}
		}
	}
}

// setZone applies the time zone to the timestamps that the file says are not in UTC.
func (f *file) setZone(options *infer.Options) {
	for _, l := range f.leaves {
		if t, ok := l.LogicalType.Value.(*pq.TimestampType); ok && !t.IsAdjustedToUTC && l.node.Type.Kind == column.Timestamp && l.Type.V != pq.Int96 {
			l.convert = func(v *column.Vector) (*column.Vector, error) {
				return typeconv.LocalTimes(v, t.Unit.Value.Duration(), options)
			}
		}
	}
}

// yieldSplits yields the rows in splits, which end where pages do if they can.
func (f *file) yieldSplits(job *parallel.Job, yield func(parallel.Task[format.Split]) bool) error {
	const least = 4096
	before := int64(0)
	for g := range f.groups {
		group := &f.groups[g]
		if group.NumRows == 0 {
			continue
		}
		chunks := make([]*chunk, len(f.leaves))
		for i, l := range f.leaves {
			var err error
			if chunks[i], err = f.newChunk(l, group, before); err != nil {
				return err
			}
		}
		rowBytes := max(group.TotalByteSize/group.NumRows, 8*int64(len(chunks)))
		maxCount := max(min(job.Memory/int64(64*job.Threads), 4<<20)/rowBytes, 64)
		for end := before + group.NumRows; before < end; {
			rows := int(min(end-before, maxCount))
			for _, c := range chunks {
				if ready, err := c.countReadyEntries(); err != nil {
					return err
				} else if c.max.rep == 0 {
					rows = min(rows, max(ready, least))
				}
			}
			spans, err := takeSpans(job, chunks, rows)
			if err != nil {
				return err
			}
			first := before + 1
			if before += int64(rows); before == end && slices.ContainsFunc(chunks, (*chunk).hasUnreadEntries) {
				return errLevels
			}
			if !yield(func() (format.Split, error) { return f.newSplit(spans, rows, first) }) {
				return nil
			}
		}
	}
	if before == 0 {
		yield(func() (format.Split, error) { return f.newSplit(make([][]span, len(f.leaves)), 0, 1) })
	}
	return nil
}

func takeSpans(job *parallel.Job, chunks []*chunk, rows int) ([][]span, error) {
	spans := make([][]span, len(chunks))
	each := func(i int) (err error) {
		spans[i], err = chunks[i].take(rows)
		return err
	}
	if slices.ContainsFunc(chunks, func(c *chunk) bool { return c.max.rep > 0 }) {
		return spans, parallel.For(job, len(chunks), each)
	}
	for i := range chunks {
		if err := each(i); err != nil {
			return nil, err
		}
	}
	return spans, nil
}

func (f *file) newSplit(spans [][]span, rows int, first int64) (format.Split, error) {
	decodePages := sync.OnceFunc(func() {
		for _, s := range slices.Concat(spans...) {
			s.tryDecode()
		}
	})
	split := &format.TypedSplit{Fields: slices.Clone(f.fields), Len: rows, Lines: format.Lines{First: first}}
	for i, n := range f.root.children {
		c := column.Lazy(n.Type, rows, column.LoadFunc(func() (*column.Vector, error) {
			decodePages()
			v, _, err := n.assemble(spans)
			if err == nil && v.Len != rows {
				return nil, errLevels
			}
			return v, typeconv.WrapFieldError(n.Name, err)
		}))
		if n.holdsUnsigned() {
			if v, err := c.Vector(); err == nil { // an error comes again when the split is read
				c, split.Fields[i].Type = v.Column(), v.Type
			}
		}
		split.Columns = append(split.Columns, c)
	}
	return split, nil
}

func (n *node) holdsUnsigned() bool {
	return n.leaf.unsigned || slices.ContainsFunc(n.children, (*node).holdsUnsigned)
}

// unmarshal decodes the Thrift structure that data begins with, and returns its size.
func unmarshal[T any](data []byte, into *T) (int, error) {
	r := &boundedReader{new(thrift.CompactProtocol).NewReaderFromBytes(data), len(data)}
	return parallel.RecoverPanic(func() (int, error) {
		*into = *new(T)
		err := thrift.NewDecoder(r).Decode(into)
		return r.BytesRead(), err
	})
}

// A boundedReader rejects lists with more items than the input has bytes, for
// which the decoder would allocate before reading any.
type boundedReader struct {
	thrift.BytesReader

	items int
}

func (r *boundedReader) ReadList() (thrift.List, error) {
	list, err := r.BytesReader.ReadList()
	if r.items -= int(list.Size); r.items < 0 {
		return list, io.ErrUnexpectedEOF
	}
	return list, err
}

// Discard is how the decoder skips a string.
func (r *boundedReader) Discard(n int) (int, error) {
	return r.BytesReader.(interface{ Discard(int) (int, error) }).Discard(n)
}
