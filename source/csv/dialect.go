package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"edk/source/format"
	"edk/source/infer"
)

const (
	delimiters = ",;\t|"
	sampleSize = 64 << 10
	sampleRows = 50
	// Long rows enlarge the sample, up to maxSampleSize, until it has minSampleRows.
	minSampleRows = 5
	maxSampleSize = 4 << 20
)

// A dialect is how one file is laid out.
type dialect struct {
	syntax

	file    *format.File
	options *format.Options
	header  infer.Row
	names   []string
	width   int // cells in a row: one for each name, and any empty ones after
	style   infer.Style
	spaced  bool // the header has spaces before its quotes, as in "a", "b"
}

func (s *sample) getCellStyle(options *format.Options) infer.Style {
	switch {
	case s.delimiter == ',':
		return infer.CommaCell
	case s.delimiter == ';' && (s.getWidth() > 1 || options.Stored == nil): // a lone field may be from stream get
		return infer.SemicolonCell
	}
	return infer.Cell
}

// ParseDelimiter reads the option of that name.
func ParseDelimiter(option string) (byte, error) {
	switch {
	case option == `\t` || option == "tab":
		return '\t', nil
	case len(option) != 1 || strings.Contains("\"\r\n", option):
		return 0, fmt.Errorf("the delimiter must be one ASCII character other than a quote or a line end, not %q", option)
	}
	return option[0], nil
}

var errPartialHeader = errors.New("the header of a growing file is unterminated")

// readHeader finds a file's dialect and skips all that is above its rows.
func readHeader(t *format.TextReader, file *format.File, options *format.Options, usual byte) (*dialect, error) {
	head, _, err := t.Peek(sampleSize)
	if err != nil {
		return nil, err
	}
	if len(head) == 0 {
		return nil, errors.New("the file is empty; it needs at least a header")
	}
	first := head[:max(bytes.IndexAny(head, "\r\n"), 0)]
	if bytes.IndexByte(head[:min(len(first)+2, len(head))], 0) >= 0 {
		return nil, format.NewEncodingError(1, "UTF-8")
	}
	t.EOL = detectLineEnd(head)
	candidates, skip := delimiters, 0
	if sep := bytes.Trim(first, `"`); len(sep) >= 5 && bytes.EqualFold(sep[:4], []byte("sep=")) && len(bytes.TrimLeft(sep[5:], delimiters)) == 0 {
		candidates, skip = string(sep[4:5]), 1
	}
	if options.Delimiter != "" {
		delimiter, err := ParseDelimiter(options.Delimiter)
		if err != nil {
			return nil, err
		}
		candidates = string(delimiter)
	}
	if options.Skip != nil {
		skip = max(skip, *options.Skip)
	}
	if err := skipLines(t, skip); err != nil {
		return nil, err
	}
	for size := sampleSize; ; size *= 4 {
		head, all, err := t.Peek(min(size, format.MaxRow))
		if err != nil {
			return nil, err
		}
		s := syntax{delimiter: usual, eol: t.EOL, ignoresQuotes: options.Quote == "none"}
		if all && options.SkipFooter != nil {
			head = head[:s.findLastLines(head, *options.SkipFooter)]
		}
		if all && file.Growth != nil { // a partly written line says nothing about the dialect
			if end := bytes.LastIndexByte(head, t.EOL); end >= 0 {
				head = head[:end+1]
			} else if options.HasHeader() {
				return nil, errPartialHeader
			}
		}
		best, err := detectDelimiter(head, all, t.Line, s, candidates, options)
		switch {
		case err != nil:
			return nil, err
		case len(best.rows) > 0 && (all || best.unclosed >= 0 || len(best.rows) >= minSampleRows+options.CountHeaderRows() || best.rowCount == sampleRows || size >= maxSampleSize):
			return best.buildDialect(t, file, options)
		case best.unclosed >= 0:
			return nil, newUnclosedQuoteError(t.Line + int64(bytes.Count(head[:best.unclosed], []byte{t.EOL})))
		case len(best.rows) == 0 && best.end > 0: // all blank
			if err := t.Skip(best.end); err != nil {
				return nil, err
			}
			size = sampleSize / 4
		case all:
			return nil, errors.New("the file has no header, only blank or skipped lines")
		case size >= format.MaxRow:
			return nil, newRowLimitError(t.Line)
		}
	}
}

// detectLineEnd tells a file whose lines end in a lone CR from the rest.
func detectLineEnd(head []byte) byte {
	cr, lf := bytes.IndexByte(head, '\r'), bytes.IndexByte(head, '\n')
	if cr < 0 || lf < 0 && cr == len(head)-1 && len(head) >= sampleSize {
		return '\n'
	}
	if lf < 0 {
		return '\r'
	}
	quoted := false
	for i, c := range head {
		switch {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '\n' || c == '\r' && bytes.HasPrefix(bytes.TrimLeft(head[i:], "\r"), []byte{'\n'}):
			return '\n'
		case c == '\r':
			return '\r'
		}
	}
	return '\n'
}

func skipLines(t *format.TextReader, n int) error {
	for n > 0 {
		head, _, err := t.Peek(sampleSize)
		if err != nil || len(head) == 0 {
			return err
		}
		end := 0
		for ; n > 0; n-- {
			i := bytes.IndexByte(head[end:], t.EOL)
			if i < 0 {
				break
			}
			end += i + 1
		}
		if err := t.Skip(cmp.Or(end, len(head))); err != nil {
			return err
		}
	}
	return nil
}
