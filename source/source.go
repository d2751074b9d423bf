// Package source reads files, URLs and queries into batches, and encodes
// streams in the file formats.
package source

import (
	"io"

	"edk/internal/column"
	"edk/template"
)

// A Spec describes what to read: a declared source, or the Input of a write.
type Spec struct {
	// Source gives the files, URL or query, the declared fields and the reader
	// options. It is not an inline one. With an Input it may be nil.
	Source *template.Source
	Vars   template.Vars
	Env    func(string) (string, bool) // nil is os.LookupEnv
	// Allow, if set, may reject each file, by its real path, before it is opened.
	Allow func(path string) error
	// Session, if set, gives a query the same snapshot as the session's other queries on that database.
	Session *Session
	// PreviousFields are the source's types in the latest version. An unconstrained numeric keeps at least that scale.
	PreviousFields []column.Field

	// Input is read in place of what Source names.
	Input *Input
	// Exact is the stored schema that a write must fit. Nothing is inferred, and
	// an unknown or missing field is an error. Source's T!, null_values, decimal,
	// date_format and timezone still hold, unless the input is as
	// Write formats it. A plain value comes back as one row with the field "value".
	Exact *column.Schema

	// Previous lets the read skip what an earlier one covered.
	Previous Previous
	// DownloadDir, if set, is the source's own directory in which to cache downloads.
	DownloadDir string
	// CheckRows, if set, decides further rows to reject, and unterminated lines to hold back.
	CheckRows RowCheck
}

// An Input is a file or stream that is named on the command line.
type Input struct {
	Name     string    // the path; with a Reader, only its name in messages
	Reader   io.Reader // nil opens Name
	Format   string    // if empty, taken from Name's extension
	Encoding string    // of a text format; empty is UTF-8
}

// Rows is a source's rows, in the order of its files.
type Rows struct {
	Fields []column.Field
	// Keyed is set if the rows of a write include their keys, as the JSON output
	// and --with-key do. Each batch's Fields then has the key's parts after those listed above.
	Keyed bool
	// Batches have as Key one int column of positions, which ascend.
	Batches column.BatchStream
	// Locate formats a position, as in a.csv:12.
	Locate func(position int64) string
	// ListMessages describes what the readers left out, such as titles. Call it after Batches have been consumed.
	ListMessages func() []string

	// Checkpoint is the next read's Spec.Previous, once Read has succeeded.
	Checkpoint *Checkpoint
	// IsAppended is set if the rows are only those of the files that follow Spec.Previous, in mode replace.
	IsAppended bool
	// IsDelta is Load.IsDelta. Each batch then has one more field than listed above: whether the row deletes its key.
	IsDelta bool
	// Key is the declared key, or else Load.DefaultKey.
	Key []template.Expr
	// ListRejects returns the file, line, reason and text of the rejected rows. Call it after Batches have been consumed.
	ListRejects func() column.BatchStream
	// Files is set for files in mode append or merge.
	Files FileLoad
	// GetOrder returns a number that ascends, across loads, with the file that a position is in,
	// and is odd for an unterminated last line. It is 0 unless Files is set.
	GetOrder func(position int64) int64
}
