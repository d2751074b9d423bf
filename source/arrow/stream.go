package arrow

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/internal/typeconv"
)

// NewStreamWriter returns a writer of IPC streams, with a record batch for each batch. It may be given any subset of rows, in one pass.
func NewStreamWriter(job *parallel.Job, fields []column.Field, rows column.BatchStream) (format.Writer, error) {
	units, err := typeconv.TimeUnits(job, fields, rows)
	schema := schemaOf(fields, units)
	return func(job *parallel.Job, w io.Writer, out format.Output) error {
		buffered := bufio.NewWriterSize(w, 64<<10)
		stream, rowCount := ipc.NewWriter(buffered, ipc.WithSchema(schema)), int64(0)
		parts := parallel.Map(out.Batches, func(b *column.Batch) (_ *typeconv.Part, err error) {
			part := &typeconv.Part{Fields: fields, Len: b.Len}
			part.Vectors, err = column.Vectors(b.Fields)
			return part, err
		})
		err := parallel.Each(job, parts, func(part *typeconv.Part) error {
			if part.Before, rowCount = rowCount, rowCount+int64(part.Len); part.Len == 0 {
				return nil
			}
			batch, err := newRecordBatch(schema, part)
			if err != nil {
				return err
			}
			return errors.Join(stream.Write(batch), buffered.Flush())
		})
		if err != nil {
			return err
		}
		return errors.Join(stream.Close(), buffered.Flush())
	}, err
}

// ReadStream is a format.Reader of one or more consecutive IPC streams. Unlike Read it needs no random access.
func ReadStream(job *parallel.Job, input *format.File, options *format.Options) format.Splits {
	return func(yield func(parallel.Task[format.Split]) bool) {
		file, err := input.Open()
		if err == nil {
			defer file.Close()
			s := &streamReader{input: bufio.NewReader(file), limit: max(job.Memory, minBatchLimit), converter: &converter{options: &options.Options}}
			err = s.yieldSplits(yield)
		}
		if err != nil {
			yield(parallel.Failed[format.Split](err))
		}
	}
}

// A streamReader is the io.Reader that arrow-go decodes. It validates each message's metadata before it passes the message on.
type streamReader struct {
	input     *bufio.Reader
	limit     int64 // bytes in a record batch and the messages before it that have no rows
	converter *converter
	allocator allocator
	validator metadataValidator

	metadata                bytes.Buffer // the unread part of the current message's
	bodyBytes               int64        // of the current message, and unread
	rowlessBytes, totalRows int64
	err                     error // from Read, without arrow-go's wrapping
}

var errNotStream = errors.New("it is not an Arrow IPC stream; write one, as Polars' write_ipc_stream does, or set format to jsonl or csv")

func (s *streamReader) yieldSplits(yield func(parallel.Task[format.Split]) bool) error {
	for {
		if _, err := s.input.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		s.validator = metadataValidator{views: map[int64]int{}}
		reader, err := ipc.NewReader(s, ipc.WithAllocator(&s.allocator))
		if err == nil {
			if !s.yieldBatches(reader, yield) {
				return nil
			}
			err = reader.Err()
		}
		if s.err != nil {
			return s.err
		}
		if err != nil {
			return wrapReadError(err)
		}
	}
}

// yieldBatches yields the splits of one stream. The first is empty, so that the schema is checked even if there are no rows.
func (s *streamReader) yieldBatches(reader *ipc.Reader, yield func(parallel.Task[format.Split]) bool) bool {
	if !yield(func() (format.Split, error) {
		return s.converter.newSplit(loadEmptyBatch(reader.Schema()), 0, 0, s.totalRows+1)
	}) {
		return false
	}
	for reader.Next() {
		batch := reader.RecordBatch()
		batch.Retain()
		size := extent{batch.NumRows(), s.rowlessBytes}
		if !s.converter.yieldSlices(batchLoader(parallel.Done[arrow.RecordBatch](batch)), size, s.totalRows, yield) {
			return false
		}
		if s.totalRows += size.rows; size.rows > 0 {
			s.rowlessBytes = 0
		}
	}
	return true
}

func (s *streamReader) Read(data []byte) (n int, err error) {
	if s.metadata.Len() == 0 && s.bodyBytes == 0 {
		if _, err := s.input.Peek(1); errors.Is(err, io.EOF) { // the end-of-stream marker is optional
			return 0, io.EOF
		}
		err = s.readMetadata()
	}
	if err == nil && s.metadata.Len() > 0 {
		return s.metadata.Read(data)
	}
	if err == nil {
		n, err = s.input.Read(data[:min(int64(len(data)), s.bodyBytes)])
		s.bodyBytes -= int64(n)
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("the Arrow stream is truncated")
	}
	if err != nil {
		s.err = err
	}
	return n, err
}

func (s *streamReader) readMetadata() (err error) {
	const prefixBytes, continuationMarker = 8, 0xffffffff
	s.metadata.Reset()
	_, err = io.CopyN(&s.metadata, s.input, prefixBytes)
	prefix := s.metadata.Bytes()
	if len(prefix) > 0 && prefix[0] != 0xff || err == nil && binary.LittleEndian.Uint32(prefix) != continuationMarker {
		return errNotStream
	}
	if err != nil {
		return err
	}
	size := int64(binary.LittleEndian.Uint32(prefix[4:]))
	if size > maxMetadataBytes {
		return errCount
	}
	if _, err := io.CopyN(&s.metadata, s.input, size); err != nil {
		return err
	}
	if size > 0 {
		s.validator.batches = nil
		if s.bodyBytes, err = s.validator.validateHeader(s.metadata.Bytes()[prefixBytes:]); err != nil {
			return err
		}
	}
	const messageOverhead = 4 << 10 // so that endless empty messages reach the limit quickly
	if s.rowlessBytes += size + messageOverhead + min(s.bodyBytes, s.limit); s.rowlessBytes > s.limit {
		return fmt.Errorf("it has more than the memory budget of %d MB before its next row; raise --memory, or write smaller record batches", s.limit>>20)
	}
	s.allocator.left.Store(max(minExpansion, maxRatio*s.bodyBytes))
	return nil
}
