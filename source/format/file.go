package format

import (
	"fmt"
	"io"
)

// A File is the bytes of one input, already decompressed. It may be opened
// many times. Reading fails if the file has changed since it was first seen.
type File struct {
	// Name is the path or URL as it may be shown.
	Name string
	// Size is the bytes at rest, before any decompression.
	Size int64
	// Report, if not nil, receives a message about content that the reader left out. Each pass repeats it.
	Report func(message string)
	// Open starts reading from the first byte.
	Open func() (io.ReadCloser, error)
	// Section gives random access. It stays valid, for any number of goroutines,
	// until the source has been read, so there is nothing to close.
	Section func() (*io.SectionReader, error)
	// Growth is set for a file that may have grown since an earlier read, and may grow again.
	Growth *Growth
}

// A Position is the start of a row in the decoded text of a file.
type Position struct{ Offset, Line int64 }

// Growth lets a reader of a line-based format read only the new rows of a file. Other readers ignore it.
type Growth struct {
	// Start is the end that the earlier read reported, or zero.
	Start Position
	// ReportEnd is called, on each pass, with the position after the last terminated row. tail is
	// the unterminated row that follows, which is not among the splits, or nil.
	ReportEnd func(end Position, tail Divisible)
}

// Reportf formats a message for Report.
func (f *File) Reportf(format string, args ...any) {
	if f.Report != nil {
		f.Report(fmt.Sprintf(format, args...))
	}
}
