package csv

import (
	"bytes"
	"errors"
	"fmt"

	"edk/source/format"
)

// A quoteError leaves it uncertain which lines belong to a row.
type quoteError struct{ error }

func newQuoteError(line int64, message string, args ...any) error {
	return &format.Error{Line: line, Err: quoteError{fmt.Errorf(message, args...)}}
}

// findBoundary returns the length of the terminated rows at the start of data.
func (s syntax) findBoundary(data []byte) int {
	if s.ignoresQuotes {
		return bytes.LastIndexByte(data, s.eol) + 1
	}
	return findRowBoundary(data, s.delimiter, s.eol)
}

func (s *csvSplit) Copy() format.Divisible { return &csvSplit{s.dialect, s.chunk.Copy(), s.footerErr} }

func (s *csvSplit) CopyHeader() format.Split {
	return &csvSplit{dialect: s.dialect, chunk: s.chunk.Slice(0, 0).Copy()}
}

func (s *csvSplit) Bisect() (halves []format.Divisible) {
	for _, chunk := range s.chunk.Bisect(s.findBoundary) {
		halves = append(halves, &csvSplit{s.dialect, chunk, s.footerErr})
	}
	return halves
}

func (s *csvSplit) Describe(err error) (line int64, text string, ok bool) {
	row := bytes.TrimRight(s.chunk.Data, "\r\n")
	_, isQuoteError := errors.AsType[quoteError](err)
	return s.chunk.Line, string(row), !isQuoteError || bytes.IndexByte(row, s.eol) < 0
}
