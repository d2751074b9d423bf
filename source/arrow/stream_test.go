package arrow

import (
	"bytes"
	"io"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
)

func countStreamRows(job *parallel.Job, data []byte) (rowCount int, _ error) {
	file := &format.File{Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }}
	for task := range ReadStream(job, file, &format.Options{}) {
		split, err := task()
		if err != nil {
			return 0, err
		}
		rowCount += split.(*format.TypedSplit).Len
	}
	return rowCount, nil
}

func FuzzReadStream(f *testing.F) {
	job, schema := parallel.NewJob(f.Context()), column.Schema{Fields: []column.Field{{Name: "s", Type: column.String.Type()}}}
	job.SetMemory(minBatchLimit)
	rows := column.NewStream(&column.Batch{Len: 2, Fields: column.Columns(column.OfStrings("a", "bc"))})
	var stream bytes.Buffer
	write, err := NewStreamWriter(job, schema.Fields, rows)
	if err == nil {
		err = write(job, &stream, format.Output{Schema: schema, Batches: rows})
	}
	if err != nil {
		f.Fatal(err)
	}
	if rowCount, err := countStreamRows(job, bytes.Repeat(stream.Bytes(), 2)); rowCount != 4 || err != nil {
		f.Fatalf("two consecutive streams gave %d rows and the error %v, expected 4 rows", rowCount, err)
	}
	if _, err := countStreamRows(job, stream.Bytes()[:stream.Len()-12]); err == nil {
		f.Fatal("a truncated stream gave no error")
	}
	f.Add(stream.Bytes())
	f.Fuzz(func(_ *testing.T, data []byte) { _, _ = countStreamRows(job, data) }) // it must not panic
}
