// Package format defines the contract between package source and the readers and writers
// of each file format, and provides text decoding and chunking.
//
// A Reader divides its input into splits. Package source merges their inference states,
// resolves the result to a parser for each field, and then reads every split with it.
package format

import (
	"io"
	"iter"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/infer"
)

// Limits on file contents.
const (
	MaxRow   = 64 << 20 // bytes in a row, and so in a cell
	MaxDepth = 64       // levels of nesting
)

// Options are a source's reader options. The zero value detects everything from the file.
type Options struct {
	infer.Options

	Delimiter     string
	Quote         string // "none", a double quote, or empty to check that quotes do not join rows
	Encoding      string
	Sheets        []string // "*" is every visible sheet; nil is the first
	MergedCells   string   // "repeat", "first", or empty to reject merged data cells
	Path          string   // dotted path to the array in a JSON document
	HasRejects    bool     // rows that cannot be read go to a stream, and so do those of an undeclared footer
	KeepEmptyRows bool     // a CSV row whose cells are all empty is a row of nulls
}

// A Reader divides a file into splits, in order. Ranging over the result opens the
// file and does the serial work, and may be done again. Tasks may run after
// the range has ended, or never. A file with fields but no rows gives one empty
// split. The caller puts the file's name, and the line of an *Error, on errors.
type Reader func(job *parallel.Job, file *File, options *Options) Splits

// Splits is the rows of one input, in order.
type Splits = iter.Seq[parallel.Task[Split]]

// A Split is some rows whose types are not yet resolved. Exactly one of its
// methods is called, once, where its task ran.
type Split interface {
	// Infer adds what the rows show to the state for a row.
	Infer(row *infer.State) error
	// Read converts the rows, whose fields are among row's.
	Read(row *infer.FieldParser) (*Rows, error)
}

// Rows is a split that has been read.
type Rows struct {
	Len int
	// Fields follow the parser's. One that the split lacks is nil.
	Fields  []*column.Column
	Deleted column.Bitmap // see TypedSplit.Deleted
	Lines
}

// Lines numbers rows from 1: by line in a text file, otherwise by row.
type Lines struct {
	First int64   // of row 0, when the rest follow on
	Each  []int64 // of every row, when they do not
}

// Line returns the number of row i.
func (l Lines) Line(i int) int64 {
	if l.Each != nil {
		return l.Each[i]
	}
	return l.First + int64(i)
}

// Add numbers n more rows, which follow the have rows so far, from line on.
func (l *Lines) Add(have int, line int64, n int) {
	if have == 0 {
		l.First = line
	}
	if l.Each == nil && line == l.First+int64(have) {
		return
	}
	if have+n > cap(l.Each) {
		l.Each = slices.Grow(l.Each, 2*(have+n))
	}
	for i := len(l.Each); i < have; i++ {
		l.Each = append(l.Each, l.First+int64(i))
	}
	for i := range n {
		l.Each = append(l.Each, line+int64(i))
	}
}

// Output is what a Writer is given.
type Output struct {
	// Schema.Fields and each batch's Fields are what a flat format holds: the
	// key is already among them if it was asked for, and a plain struct is
	// spread into its fields. Only the wire form reads the key itself.
	Schema  column.Schema
	Batches column.BatchStream
	Width   int // of the terminal; 0 if there is none
}

// A Writer writes a whole file, in bounded memory where the format allows.
type Writer func(job *parallel.Job, w io.Writer, out Output) error
