package json

import (
	"bytes"
	standard "encoding/json"

	"edk/source/format"
)

// removeTail truncates the last chunk of a growing file before its unterminated line, and reports that line.
func (l layout) removeTail(chunk *format.Chunk, growth *format.Growth) {
	end := bytes.LastIndexByte(chunk.Data, '\n') + 1
	rest := chunk.Slice(end, len(chunk.Data))
	var tail format.Divisible
	if !rest.IsBlank() {
		tail = l.newSplit(rest.Copy())
	}
	growth.ReportEnd(format.Position{Offset: rest.Offset, Line: rest.Line}, tail)
	chunk.Data = chunk.Data[:end]
}

func (l layout) newSplit(chunk *format.Chunk) *jsonSplit {
	return &jsonSplit{layout: l, chunk: chunk, rows: chunk.Lines + 1}
}

func (s *jsonSplit) Copy() format.Divisible {
	return &jsonSplit{layout: s.layout, chunk: s.chunk.Copy(), rows: s.rows}
}

func (s *jsonSplit) CopyHeader() format.Split { return s.newSplit(s.chunk.Slice(0, 0).Copy()) }

func (s *jsonSplit) Bisect() (halves []format.Divisible) {
	findBoundary := func(data []byte) int { return (&document{layout: s.layout}).findRowBoundary(data, false) }
	for _, chunk := range s.chunk.Bisect(findBoundary) {
		halves = append(halves, s.newSplit(chunk))
	}
	return halves
}

func (s *jsonSplit) Describe(error) (line int64, text string, ok bool) {
	data := s.chunk.Data
	rest := s.chunk.Slice(len(data)-len(bytes.TrimLeft(data, " \t\r\n")), len(data))
	row := bytes.TrimSpace(rest.Data)
	if s.array && len(row) > 0 {
		row = bytes.TrimSpace(row[:len(row)-1]) // the comma or bracket
	}
	return rest.Line, string(row), s.lines || standard.Valid(row)
}
