package template

import (
	"bytes"
	"sort"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"edk/internal/diag"
)

// Limits on a template, with all its includes. docs/limits.md lists them.
const (
	maxBytes       = 16 << 20
	maxDelimiters  = 2_000_000 // punctuation marks and lines, which bound the YAML parser's memory
	maxAliased     = 500_000   // values that aliases add
	maxDepth       = 100
	maxDiagnostics = 1000 // that are shown
	maxFiles       = 1000
	maxFields      = 10_000     // of one inline collection or struct
	maxCells       = 20_000_000 // of one inline value, counting the nulls for fields left out
)

// A document is a file's text, indexed the way YAML counts positions.
type document struct {
	file       *diag.File
	runes      []rune
	lineStarts []int // of each line, in runes
}

// decodeText turns a file as an editor saved it into UTF-8 with \n line ends.
func decodeText(name string, data []byte) (*diag.File, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, diag.Errorf(diag.Pos{}, "cannot read %s: %w", name, err)
	}
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	file := &diag.File{Name: name, Text: string(data)}
	pos := diag.Pos{File: file, Line: 1, Column: 1}
	for i, r := range file.Text {
		switch {
		case r == '\n':
			pos.Line, pos.Column = pos.Line+1, 0
		case r == 0 || r == utf8.RuneError && !strings.HasPrefix(file.Text[i:], "\uFFFD"):
			file.Text = file.Text[:i]
			return nil, diag.Errorf(pos, "the file is not UTF-8 text").Hintf("save it as UTF-8")
		case r < ' ' && r != '\t', r >= 0x7f && r < 0xa0, r == '\u2028', r == '\u2029', r == 0xfffe, r == 0xffff:
			// YAML rejects most of these, and takes the others for line breaks.
			file.Text = file.Text[:i]
			return nil, diag.Errorf(pos, "the invisible character %U is not allowed", r).
				Hintf(`delete it, or write \u%04x inside double quotes`, r)
		}
		pos.Column++
	}
	return file, nil
}

func newDocument(file *diag.File) *document {
	doc := &document{file: file, runes: []rune(file.Text), lineStarts: []int{0}}
	for i, r := range doc.runes {
		if r == '\n' {
			doc.lineStarts = append(doc.lineStarts, i+1)
		}
	}
	return doc
}

// index returns the index in runes of a line and column, counted from 1.
func (d *document) index(line, column int) int {
	if line > len(d.lineStarts) {
		return len(d.runes)
	}
	return min(d.lineStarts[line-1]+column-1, len(d.runes))
}

// lineOf returns the line, counted from 1, that holds rune i.
func (d *document) lineOf(i int) int { return sort.SearchInts(d.lineStarts, i+1) }

func (d *document) pos(i int) diag.Pos {
	line := d.lineOf(i)
	return diag.Pos{File: d.file, Line: line, Column: i - d.lineStarts[line-1] + 1}
}

// at returns rune i, or a line end past the last.
func (d *document) at(i int) rune {
	if i >= len(d.runes) {
		return '\n'
	}
	return d.runes[i]
}

// skip returns the first index from i that holds none of chars.
func (d *document) skip(i int, chars string) int {
	for i < len(d.runes) && strings.ContainsRune(chars, d.runes[i]) {
		i++
	}
	return i
}

// find returns the first index from i that holds one of chars, or the end.
func (d *document) find(i int, chars string) int {
	for i < len(d.runes) && !strings.ContainsRune(chars, d.runes[i]) {
		i++
	}
	return i
}

// valueEnd returns where the author meant the value starting at i to end,
// reading it as an expression: brackets and quotes nest.
func (d *document) valueEnd(i int, inFlow bool) int {
	const maxScanLength = 2000 // keeps a file of one long line from being scanned over and over
	depth, quote, end := 0, rune(0), i
	for start := i; d.at(i) != '\n' && i-start < maxScanLength; i++ {
		r := d.runes[i]
		switch {
		case quote != 0 && r == '\\' && d.at(i+1) != '\n':
			i++
		case quote != 0:
			if r == quote {
				quote = 0
			}
		case r == '"' || r == '\'':
			quote = r
		case r == '#' && end < i, inFlow && depth == 0 && strings.ContainsRune(",]}", r):
			return end
		case strings.ContainsRune("([{", r):
			depth++
		case strings.ContainsRune(")]}", r):
			depth = max(depth-1, 0)
		}
		if r != ' ' && r != '\t' {
			end = i + 1
		}
	}
	return end
}

// quoteHint shows the text between two indexes as it should have been written.
func (d *document) quoteHint(from, to int) string {
	return "put the whole value in single quotes: " + singleQuoted(string(d.runes[from:to]))
}

func singleQuoted(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
