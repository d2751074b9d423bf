// Package csv reads and writes text with separators: CSV and TSV.
//
// A file is divided into splits of whole rows, which are parsed in parallel. Within a
// split, bit masks give the ends of the cells for as many rows as fit the cache,
// and then each column is parsed in one tight loop.
package csv

import (
	"errors"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/infer"
)

// Read reads a file whose delimiter is most likely a comma.
func Read(job *parallel.Job, file *format.File, options *format.Options) format.Splits {
	return read(job, file, options, ',')
}

// ReadTabs reads a file whose delimiter is most likely a tab.
func ReadTabs(job *parallel.Job, file *format.File, options *format.Options) format.Splits {
	return read(job, file, options, '\t')
}

func read(job *parallel.Job, file *format.File, options *format.Options, usual byte) format.Splits {
	return format.ReadText(job, file, options, func(t *format.TextReader, yield func(format.Split) bool) error {
		d, err := readHeader(t, file, options, usual)
		if errors.Is(err, errPartialHeader) {
			file.Growth.ReportEnd(format.Position{}, nil)
			return nil
		}
		if err == nil && file.Growth != nil {
			err = t.SkipTo(file.Growth.Start)
		}
		if err != nil {
			return err
		}
		t.SetRowWidth(d.width)
		for {
			chunk, err := t.Next(d.findChunkEnd)
			if errors.Is(err, format.ErrLongRow) {
				return newRowLimitError(t.Line)
			}
			if err != nil {
				return err
			}
			if chunk.Last {
				return d.yieldLastChunk(chunk, newCellScanner(job, file, options, usual), yield)
			}
			if !yield(&csvSplit{dialect: d, chunk: chunk}) {
				return nil
			}
		}
	})
}

// yieldLastChunk separates the rows from the footer and, in a growing file, from an unterminated last row.
func (d *dialect) yieldLastChunk(chunk *format.Chunk, scan infer.CellScanner, yield func(format.Split) bool) error {
	whole, end := *chunk, len(chunk.Data)
	footerErr := d.removeFooter(chunk, scan)
	if d.file.Growth != nil {
		hasDeclaredFooter := footerErr == nil && len(chunk.Data) < end
		if end = d.findBoundary(whole.Data); hasDeclaredFooter {
			end = len(chunk.Data)
		}
		rest := whole.Slice(end, len(whole.Data))
		var tail format.Divisible
		if !hasDeclaredFooter && !rest.IsBlank() {
			tail = &csvSplit{d, rest.Copy(), footerErr}
		}
		d.file.Growth.ReportEnd(format.Position{Offset: rest.Offset, Line: rest.Line}, tail)
		if len(chunk.Data) >= end {
			chunk.Data, footerErr = chunk.Data[:end], nil
		}
	}
	splits := []*csvSplit{{dialect: d, chunk: chunk}}
	if footerErr != nil && d.options.HasRejects {
		splits, footerErr = append(splits, &csvSplit{d, whole.Slice(len(chunk.Data), end).Copy(), footerErr}), nil
	}
	// The rows above a footer come first, so that the earliest error is the one reported.
	for _, s := range splits {
		if !yield(s) {
			return nil
		}
	}
	return footerErr
}

func newRowLimitError(line int64) error {
	return format.NewRowLimitError(line, "is a quote left unclosed?")
}

func newUnclosedQuoteError(line int64) error {
	return newQuoteError(line, `a quote opens a cell here and is not closed at the cell's end; a quote inside quotes is written "", and quote: none reads all quotes as text`)
}

type csvSplit struct {
	*dialect
	chunk     *format.Chunk
	footerErr error // set if the rows are an undeclared footer
}

func (s *csvSplit) Infer(row *infer.State) error {
	row.SetDelimiter(s.delimiter)
	fields, err := row.GetFields(s.names)
	if err != nil {
		return err
	}
	_, _, err = s.eachColumn(func(c int, data []byte, cells []infer.Span, line func(int) int64) (int, error) {
		for i, e := 0, fields[c]; i < len(cells) && !e.IsText(); i++ {
			if cell := cells[i]; !cell.IsNull(data) {
				e.Add(data[cell.From:cell.To], s.style, line(i))
			}
		}
		return len(cells), nil
	})
	return err
}

func (s *csvSplit) Read(row *infer.FieldParser) (*format.Rows, error) {
	if err := row.CheckDelimiter(s.delimiter); err != nil {
		return nil, err
	}
	at, err := row.MapHeader(s.names)
	if err != nil {
		return nil, err
	}
	// Every row has its separators, so a file of blank lines reserves little.
	expected := min(s.chunk.Lines, len(s.chunk.Data)/max(s.width, 2)) + 1
	builders := make([]*infer.Builder, len(at))
	for c, f := range at {
		if f != infer.Ignored {
			builders[c] = infer.NewBuilder(row.Fields[f], expected)
		}
	}
	rows := &format.Rows{Fields: make([]*column.Column, len(row.Fields))}
	rows.Len, rows.Lines, err = s.eachColumn(func(c int, data []byte, cells []infer.Span, _ func(int) int64) (int, error) {
		if builders[c] == nil {
			return len(cells), nil
		}
		return builders[c].AddCells(data, cells, s.style)
	})
	for c, f := range at {
		if f != infer.Ignored {
			rows.Fields[f] = builders[c].Vector.Column()
		}
	}
	return rows, err
}

// A columnFunc takes some rows' cells of column c. If it fails, it says at which.
type columnFunc func(c int, data []byte, cells []infer.Span, line func(i int) int64) (int, error)

// windowSize is the text that is split at a time, to be still in the cache when it is parsed.
const windowSize = 32 << 10

// eachColumn hands every cell to use, and stops at the first row with an error.
func (s *csvSplit) eachColumn(use columnFunc) (count int, lines format.Lines, err error) {
	defer s.chunk.Release()
	if s.footerErr != nil && !s.chunk.IsBlank() {
		return 0, lines, s.footerErr
	}
	scanner, release := newScanner(s.chunk.Data, s.syntax)
	defer release()
	w := window{fields: len(s.names), width: s.width, scanner: scanner, checksJoinedRows: s.options.Quote == "", keepsEmptyRows: s.options.KeepEmptyRows, line: s.chunk.Line, quotedRows: make([][]int32, len(s.names))}
	line := func(i int) int64 { return lines.Line(count + i) }
	for from := 0; from < len(w.data); count += len(w.rowStarts) {
		if w.scan(from, 64, windowSize) {
			return 0, lines, &format.Error{Line: w.line, Err: infer.ErrTooManyFields}
		}
		to := int(w.ends[len(w.ends)-1]) + 1
		var notText *format.Error
		if !w.ascii {
			notText = s.chunk.Check(from, min(to, len(w.data)), w.line)
		}
		rowErr := w.findRows(&lines, count)
		for c := range s.names {
			cells, ok := w.collectColumn(c)
			if !ok {
				w.rowStarts, rowErr = w.rowStarts[:len(cells)], newUnclosedQuoteError(line(len(cells)))
			}
			for i := 0; s.spaced && i < len(cells); i++ {
				cells[i], _ = unquoteSpaced(w.data, cells[i])
			}
			if n, err := use(c, w.getPaddedData(), cells, line); err != nil {
				w.rowStarts, rowErr = w.rowStarts[:n], &format.Error{Line: line(n), Err: err}
			}
		}
		if failed, _ := errors.AsType[*format.Error](rowErr); notText != nil && (failed == nil || notText.Line <= failed.Line) {
			rowErr = notText
		}
		if rowErr != nil {
			return 0, lines, rowErr
		}
		from = to
	}
	if w.skippedEmptyRow {
		s.file.Reportf("skipped the rows whose cells are all empty")
	}
	return count, lines, nil
}
