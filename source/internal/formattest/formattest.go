// Package formattest is what the tests of formats and databases share.
package formattest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/source/format"
	"edk/source/infer"
	"edk/source/internal/spool"
)

// Service returns the address of a server from the environment. Without one the test is skipped, or in CI fails.
func Service(t testing.TB, variable string) string {
	t.Helper()
	address := os.Getenv(variable)
	if address == "" {
		if os.Getenv("CI") == "true" {
			t.Fatalf("%s is not set, and CI skips nothing", variable)
		}
		t.Skipf("skipped: this needs a server, which .ci/run starts and names in %s", variable)
	}
	return address
}

// Rows is a table in memory.
type Rows struct {
	Fields  []column.Field
	Vectors []*column.Vector
}

// One returns a table with the single field "a".
func One(v *column.Vector) Rows {
	return Rows{[]column.Field{{Name: "a", Type: v.Type}}, []*column.Vector{v}}
}

// Values parses texts as a kind.
func Values(t testing.TB, typ column.Type, texts ...string) *column.Vector {
	t.Helper()
	v := column.New(typ, len(texts))
	for _, s := range texts {
		if err := text.Parse(v, []byte(s)); err != nil {
			t.Fatal(err)
		}
	}
	return v
}

// SplitIntoBatches divides the rows into batches of the given size.
func (r Rows) SplitIntoBatches(size int) column.BatchStream {
	all := &column.Batch{Len: r.Vectors[0].Len, Fields: column.Columns(r.Vectors...)}
	all.Key = column.Columns(column.Sequence(0, all.Len))
	var batches []*column.Batch
	for from := 0; from < all.Len; from += size {
		batches = append(batches, all.Slice(from, min(from+size, all.Len)))
	}
	return column.NewStream(batches...)
}

// Write returns the rows as a file, having given them to write in batches of the given size.
func (r Rows) Write(t testing.TB, write format.Writer, size int) ([]byte, error) {
	var file bytes.Buffer
	err := write(parallel.NewJob(t.Context()), &file, format.Output{Schema: column.PositionalSchema(r.Fields), Batches: r.SplitIntoBatches(size)})
	return file.Bytes(), err
}

// Declared returns the fields as a template would declare them.
func (r Rows) Declared() (all []infer.Declared) {
	for _, f := range r.Fields {
		all = append(all, infer.Declared{Field: f})
	}
	return all
}

// String gives the type, and then a line of JSON values for each row.
func (r Rows) String() string {
	out := []byte(column.StructOf(r.Fields...).String())
	for row := 0; len(r.Vectors) > 0 && row < r.Vectors[0].Len; row++ {
		separator := byte('\n')
		for _, v := range r.Vectors {
			out, separator = text.AppendJSON(append(out, separator), v, row, false), ' '
		}
	}
	return string(out)
}

// File wraps bytes as a reader's input.
func File(data []byte) *format.File {
	return &format.File{Name: "test", Size: int64(len(data)), Section: func() (*io.SectionReader, error) {
		return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil
	}}
}

// Read reads a file with default options.
func Read(t testing.TB, read format.Reader, data []byte, declared ...infer.Declared) (Rows, error) {
	job := parallel.NewJob(t.Context())
	return Collect(job, read(job, File(data), &format.Options{}), declared...)
}

// Collect infers types from all splits and then reads them. An error at a row begins with its number.
func Collect(job *parallel.Job, splits format.Splits, declared ...infer.Declared) (out Rows, err error) {
	defer func() {
		if failed, ok := errors.AsType[*format.Error](err); ok {
			err = fmt.Errorf("%d: %w", failed.Line, err)
		}
	}()
	state := infer.NewState(&infer.Options{}, declared)
	if err := parallel.Each(job, splits, func(s format.Split) error { return s.Infer(state) }); err != nil {
		return out, err
	}
	parser, err := state.Resolve()
	if err != nil {
		return out, err
	}
	out.Fields = parser.Type.Fields
	parts := make([][]*column.Vector, len(out.Fields))
	err = parallel.Each(job, parallel.Map(splits, func(s format.Split) (*format.Rows, error) { return s.Read(parser) }), func(rows *format.Rows) error {
		for i, c := range rows.Fields {
			if c == nil {
				c = column.Nulls(out.Fields[i].Type, rows.Len).Column()
			}
			v, err := c.Vector()
			if err != nil {
				return err
			}
			parts[i] = append(parts[i], v)
		}
		return nil
	})
	for i, f := range out.Fields {
		out.Vectors = append(out.Vectors, column.Concat(f.Type, parts[i]...))
	}
	return out, err
}

// AssertRows fails the test, showing the first line that differs, unless got was read and prints as want.
func AssertRows(t testing.TB, got Rows, err error, expected string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	a, b := strings.Split(got.String()+"\n(end)", "\n"), strings.Split(expected+"\n(end)", "\n")
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			t.Fatalf("line %d:\n got %s\nexpected %s", i, a[i], b[i])
		}
	}
}

// AssertError fails the test unless err mentions each of the words.
func AssertError(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, w := range words {
		if err == nil || !strings.Contains(err.Error(), w) {
			t.Fatalf("got error %v, expected one with %q", err, w)
		}
	}
}

// ReadWithoutPanic fails the test if reading data, which may be anything, panics or gives rows that cannot be printed.
func ReadWithoutPanic(t testing.TB, read format.Reader, data []byte) (printed string, ok bool) {
	t.Helper()
	rows, err := Read(t, read, data)
	if err != nil && strings.Contains(err.Error(), "internal error") {
		t.Fatal(err)
	}
	if err != nil {
		return "", false
	}
	return rows.String(), true
}

// Bucket points the AWS variables at the test store, and returns s3://BUCKET.
func Bucket(t *testing.T) string {
	t.Helper()
	store, err := url.Parse(Service(t, "EDK_TEST_S3"))
	if err != nil {
		t.Fatal(err)
	}
	secret, _ := store.User.Password()
	UseStore(t, store.Scheme+"://"+store.Host)
	t.Setenv("AWS_ACCESS_KEY_ID", store.User.Username())
	t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
	return "s3:/" + store.Path
}

// UseStore sends S3 requests to an endpoint, with none of the developer's own settings or credentials.
func UseStore(t *testing.T, endpoint string) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_ENDPOINT_URL", endpoint)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "credentials"))
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "config"))
}

// Query collects what ask puts in a spool.
func Query(t testing.TB, ask func(*spool.Rows) (format.Splits, error), declared ...infer.Declared) (Rows, error) {
	job := parallel.NewJob(t.Context())
	rows, err := spool.New(job)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	splits, err := ask(rows)
	if err != nil {
		return Rows{}, err
	}
	return Collect(job, splits, declared...)
}

// ErrBroken is how Broken fails.
var ErrBroken = errors.New("the rows broke off")

// Broken returns a stream that fails after the rows.
func (r Rows) Broken() column.BatchStream {
	return func(yield func(column.Task) bool) {
		for task := range r.SplitIntoBatches(100) {
			if !yield(task) {
				return
			}
		}
		yield(parallel.Failed[*column.Batch](ErrBroken))
	}
}
