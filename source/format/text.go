package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	simd "github.com/segmentio/asm/utf8"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"edk/internal/parallel"
	"edk/source/infer"
)

const (
	firstSplitSize = 128 << 10 // small, since types are guessed from it before any other core starts
	maxSplitSize   = 2 << 20
)

// SplitSize returns how much text a task should take on, so that all the splits
// in flight, and their columns, are a small part of the job's memory.
func SplitSize(job *parallel.Job) int {
	return int(min(max(job.Memory/int64(24*(2*job.Threads+1)), 64), maxSplitSize))
}

// TextReader is a file being divided into chunks of UTF-8, each of whole rows.
type TextReader struct {
	// EOL is the byte that ends lines.
	EOL byte
	// Line is the line that the unread text starts on.
	Line int64

	offset         int64 // of the unread text
	job            *parallel.Job
	file           io.Closer
	reader         io.Reader
	legacyEncoding string  // the encoding, if it is one that has no U+FFFD of its own
	buffer         *[]byte // holds data
	data           []byte  // read from the file but not yet returned
	ended          bool
	minChunkSize   int
	started        bool
}

var buffers parallel.Pool[byte]

func releaseBuffer(buffer *[]byte) {
	if buffer != nil {
		buffers.Put(buffer)
	}
}

// LookupEncoding looks up a character encoding by name.
func LookupEncoding(name string) (encoding.Encoding, error) {
	if e, err := htmlindex.Get(name); err == nil && e != encoding.Replacement {
		return e, nil
	}
	return nil, fmt.Errorf("unknown encoding %q; use a WHATWG label, such as utf-8 (with or without a byte-order mark), utf-16le, "+
		"windows-1252, latin1 or shift_jis, or convert the file to UTF-8", name)
}

// ReadText makes a reader of a function that divides text into splits.
func ReadText(job *parallel.Job, file *File, options *Options, cut func(t *TextReader, yield func(Split) bool) error) Splits {
	return func(yield func(parallel.Task[Split]) bool) {
		t, err := openText(job, file, options)
		if err == nil {
			defer t.close()
			err = cut(t, func(s Split) bool { return yield(parallel.Done(s)) })
		}
		if err != nil {
			yield(parallel.Failed[Split](err))
		}
	}
}

// openText opens a file in the encoding that its byte-order mark, or else the options, give.
func openText(job *parallel.Job, file *File, options *Options) (*TextReader, error) {
	named := unicode.UTF8
	if options.Encoding != "" {
		var err error
		if named, err = LookupEncoding(options.Encoding); err != nil {
			return nil, err
		}
	}
	r, err := file.Open()
	if err != nil {
		return nil, err
	}
	t := &TextReader{EOL: '\n', Line: 1, job: job, file: r, reader: r}
	head, _, err := t.Peek(min(max(SplitSize(job), 3), firstSplitSize))
	switch {
	case err != nil:
		t.close()
		return nil, err
	case bytes.HasPrefix(head, []byte("\ufeff")):
		t.data = t.data[3:]
	case named != unicode.UTF8 || bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")):
		t.reader = transform.NewReader(io.MultiReader(bytes.NewReader(bytes.Clone(t.data)), r), unicode.BOMOverride(named.NewDecoder()))
		if t.data, t.ended = head[:0], false; !strings.HasPrefix(strings.ToLower(options.Encoding), "utf") {
			t.legacyEncoding = options.Encoding
		}
	}
	return t, nil
}

// close closes the file. Chunks stay valid.
func (t *TextReader) close() {
	t.file.Close()
	releaseBuffer(t.buffer)
}

// Peek returns the next n bytes of unread text, padded, or all that is left and true.
func (t *TextReader) Peek(n int) (data []byte, all bool, err error) {
	if len(t.data) <= n && !t.ended {
		if cap(t.data) < n+1+infer.Padding {
			old := t.buffer
			t.moveToNewBuffer(t.data, n+1)
			releaseBuffer(old)
		}
		// One byte more tells whether the file ends here.
		for data = t.data[:n+1]; len(t.data) <= n && err == nil; {
			var got int
			got, err = t.reader.Read(data[len(t.data):])
			t.data = data[:len(t.data)+got]
		}
		if t.ended = err == io.EOF; err != nil && !t.ended {
			return nil, false, err
		}
	}
	return t.data[:min(n, len(t.data))], t.ended && len(t.data) <= n, nil
}

// moveToNewBuffer makes rest the unread text, in another buffer with room for n bytes.
func (t *TextReader) moveToNewBuffer(rest []byte, n int) {
	t.buffer = buffers.Get(0)
	if n = max(n, len(rest)) + infer.Padding; cap(*t.buffer) < n {
		*t.buffer = make([]byte, n)
	}
	t.data = append((*t.buffer)[:0], rest...)
}

// Skip skips n bytes that Peek has returned.
func (t *TextReader) Skip(n int) error {
	if err := checkText(t.data[:n], t.Line, t.EOL, t.legacyEncoding); err != nil {
		return err
	}
	t.Line += int64(bytes.Count(t.data[:n], []byte{t.EOL}))
	t.data, t.offset = t.data[n:], t.offset+int64(n)
	return nil
}

// SkipTo skips the text before p, if any is unread.
func (t *TextReader) SkipTo(p Position) error {
	for t.offset < p.Offset {
		data, _, err := t.Peek(int(min(p.Offset-t.offset, firstSplitSize)))
		if err != nil || len(data) == 0 {
			return cmp.Or(err, io.ErrUnexpectedEOF)
		}
		t.data, t.offset, t.Line = t.data[len(data):], t.offset+int64(len(data)), p.Line
	}
	return nil
}

// A Chunk is some whole rows of a file.
type Chunk struct {
	Data   []byte // padded; may be changed
	Offset int64  // of Data in the text
	Line   int64  // that Data starts on
	Lines  int    // how many end in Data
	Last   bool

	eol            byte
	legacyEncoding string
	buffer         *[]byte
}

// ErrLongRow is what Next returns for a row beyond MaxRow.
var ErrLongRow = errors.New("the row is too long")

// SetRowWidth enlarges the chunks of wide rows. Each column of a split has a fixed cost
// of about a kilobyte, which would dominate if a split held only a few rows.
func (t *TextReader) SetRowWidth(cellCount int) {
	const minWideCells, bytesPerColumn = 256, 384
	if cellCount >= minWideCells {
		t.minChunkSize = min(cellCount*bytesPerColumn, maxSplitSize)
	}
}

// Next returns the following chunk. cut gives the length of the whole rows at
// the start of some text, which may be 0; all says that the file ends there.
func (t *TextReader) Next(cut func(data []byte, all bool) int) (*Chunk, error) {
	split := max(SplitSize(t.job), t.minChunkSize)
	size := split
	if !t.started {
		size, t.started = max(min(size, firstSplitSize), t.minChunkSize), true
	}
	for ; ; size = min(2*size, MaxRow+1) {
		data, all, err := t.Peek(size)
		if err != nil {
			return nil, err
		}
		n := cut(data, all)
		if n == 0 && !all {
			if size > MaxRow {
				return nil, ErrLongRow
			}
			continue
		}
		c := &Chunk{Data: data[:n], Offset: t.offset, Line: t.Line, Last: all && n == len(data), eol: t.EOL, legacyEncoding: t.legacyEncoding, buffer: t.buffer}
		c.Lines = bytes.Count(c.Data, []byte{t.EOL})
		t.Line, t.offset = t.Line+int64(c.Lines), t.offset+int64(n)
		if c.Last {
			t.buffer, t.data = nil, make([]byte, 0, infer.Padding)
		} else {
			t.moveToNewBuffer(t.data[n:], split+1)
		}
		return c, nil
	}
}

// Check reports the first bytes of Data[from:to], which starts on a line, that are not text.
func (c *Chunk) Check(from, to int, line int64) *Error {
	return checkText(c.Data[from:to], line, c.eol, c.legacyEncoding)
}

// Release returns Data to the buffer pool.
func (c *Chunk) Release() {
	releaseBuffer(c.buffer)
	c.Data, c.buffer = nil, nil
}

func checkText(data []byte, line int64, eol byte, legacy string) *Error {
	bad := -1
	if legacy != "" {
		bad = bytes.Index(data, []byte("\ufffd"))
	} else if !simd.Valid(data) {
		for bad = 0; bad < len(data); {
			r, n := utf8.DecodeRune(data[bad:])
			if r == utf8.RuneError && n == 1 {
				break
			}
			bad += n
		}
	}
	if bad < 0 {
		return nil
	}
	return NewEncodingError(line+int64(bytes.Count(data[:bad], []byte{eol})), cmp.Or(legacy, "UTF-8"))
}

// NewEncodingError is the error for bytes that are not in the encoding expected.
func NewEncodingError(line int64, expected string) *Error {
	return &Error{Line: line, Err: fmt.Errorf("this line is not %s text; name the encoding, such as windows-1252 or utf-16le, with the option encoding or, in a write, with --encoding", expected)}
}
