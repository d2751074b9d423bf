package csv

import (
	"bytes"
	"errors"

	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/infer"
)

// maxTailSize bounds the text that is examined for an undeclared footer.
const maxTailSize = 1 << 20

// findLastLines returns the offset of the last count lines of data, not counting blank lines at its end.
func (s syntax) findLastLines(data []byte, count int) int {
	if count == 0 {
		return len(data)
	}
	end := len(bytes.TrimRight(data, string(s.delimiter)+" \t\r\n"))
	for ; count > 0 && end >= 0; count-- {
		end = bytes.LastIndexByte(data[:end], s.eol)
	}
	return end + 1
}

// findTailStart returns the offset of the rows of data that would be, or be checked for, a footer if the file ended there.
func (d *dialect) findTailStart(data []byte) int {
	var end int
	if d.options.SkipFooter != nil {
		end = d.findLastLines(data, *d.options.SkipFooter)
	} else {
		from := max(len(data)-maxTailSize, 0)
		end = from + d.findLastLines(data[from:], infer.TailLines)
	}
	return d.findBoundary(data[:end])
}

// findChunkEnd holds the tail back, so that the last chunk contains all of it.
func (d *dialect) findChunkEnd(data []byte, all bool) int {
	if all {
		return len(data)
	}
	return d.findTailStart(data)
}

// removeFooter truncates the last chunk before its footer. A footer that skip_footer does not declare is an error.
func (d *dialect) removeFooter(chunk *format.Chunk, scan infer.CellScanner) error {
	if d.options.SkipFooter != nil {
		chunk.Data = chunk.Data[:d.findLastLines(chunk.Data, *d.options.SkipFooter)]
		return nil
	}
	start := d.findTailStart(chunk.Data)
	tail := chunk.Data[start:]
	line := chunk.Line + int64(chunk.Lines-bytes.Count(tail, []byte{d.eol}))
	s, err := parseSample(tail, true, line, d.syntax)
	if err != nil || s.unclosed >= 0 {
		return nil //nolint:nilerr // parsing the chunk reports it
	}
	footerErr := d.options.CheckFooter(d.header, s.rows, scan)
	if footerErr == nil {
		return nil
	}
	for i, row := range s.rows {
		if row.Line == footerErr.Line {
			chunk.Data = chunk.Data[:start+s.starts[s.numbers[i]]]
		}
	}
	return footerErr
}

var errEndOfScan = errors.New("the scan has reached its end line")

// newCellScanner returns a scanner that reads the file again.
func newCellScanner(job *parallel.Job, file *format.File, options *format.Options, usual byte) infer.CellScanner {
	return func(endLine int64, visit func(int, []byte)) bool {
		unchecked, whole := *options, *file
		unchecked.SkipFooter, whole.Growth = new(0), nil
		visitColumn := func(c int, data []byte, cells []infer.Span, line func(int) int64) (int, error) {
			for i, cell := range cells {
				if line(i) >= endLine {
					return i, errEndOfScan
				}
				visit(c, data[cell.From:cell.To])
			}
			return len(cells), nil
		}
		for task := range read(job, &whole, &unchecked, usual) {
			split, err := task()
			if err == nil {
				_, _, err = split.(*csvSplit).eachColumn(visitColumn)
			}
			if err != nil {
				lineErr, ok := errors.AsType[*format.Error](err)
				return ok && lineErr.Line >= endLine
			}
		}
		return true
	}
}
