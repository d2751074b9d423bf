// Package json reads and writes JSON, JSON Lines and the EDK wire form.
//
// A document is divided into splits of whole rows, which are parsed in parallel
// straight into columns.
package json

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"edk/internal/column"
	"edk/internal/jsonlex"
	"edk/internal/parallel"
	"edk/source/format"
)

// Read reads an array of rows, or else rows that follow one another.
func Read(job *parallel.Job, file *format.File, options *format.Options) format.Splits {
	return read(job, file, options, false)
}

// ReadLines is Read where each row is on one line, and so quicker to cut.
func ReadLines(job *parallel.Job, file *format.File, options *format.Options) format.Splits {
	return read(job, file, options, true)
}

func read(job *parallel.Job, file *format.File, options *format.Options, lines bool) format.Splits {
	return format.ReadText(job, file, options, func(t *format.TextReader, yield func(format.Split) bool) error {
		d := document{text: t, layout: layout{lines: lines, whole: options.Stored != nil && options.Stored.Plain()}}
		if options.Path != "" {
			d.path = strings.Split(options.Path, ".")
		}
		if err := d.seekFirstRow(options.Stored); err != nil {
			return err
		}
		isGrowing := d.lines && file.Growth != nil
		if isGrowing {
			if err := t.SkipTo(file.Growth.Start); err != nil {
				return err
			}
		}
		for isFirst := true; !d.closed; isFirst = false {
			chunk, err := t.Next(d.findRowBoundary)
			if errors.Is(err, format.ErrLongRow) {
				return newRowLimitError(t.Line)
			}
			if err != nil {
				return err
			}
			if isGrowing && chunk.Last {
				d.removeTail(chunk, file.Growth)
			}
			if d.rows == 0 {
				d.rows = chunk.Lines
			}
			if isFirst {
				t.SetRowWidth(2 * bytes.Count(chunk.Data, []byte(`":`)) / max(d.rows, 1)) // names double the size of a cell
			}
			if !yield(&jsonSplit{layout: d.layout, chunk: chunk, rows: d.rows + 1}) {
				return nil
			}
			if chunk.Last {
				break
			}
		}
		return d.checkTrailer()
	})
}

func newRowLimitError(line int64) error {
	return format.NewRowLimitError(line, "if the rows are an array inside it, name that with the option path")
}

// A layout is how a document holds its rows.
type layout struct {
	array bool // they are followed by commas, and the last by a bracket
	lines bool // each is on one line
	wire  bool // each is {"key":…,"value":{…}}
	whole bool // there is one, a plain value
}

// A document is the serial part of reading: what is around the rows.
type document struct {
	layout

	text   *format.TextReader
	path   []string
	rows   int  // about how many the last cut found
	closed bool // the array has ended
}

// peekWith runs step on the unread text, taking in more for as long as it runs out.
func (d *document) peekWith(step func(*jsonlex.Lexer) error) (used int, err error) {
	for size := 1 << 10; ; size = min(4*size, format.MaxRow) {
		data, all, err := d.text.Peek(size)
		if err != nil {
			return 0, err
		}
		after := data[:len(data)+1][len(data)]
		l := jsonlex.New(data, d.text.Line)
		err = step(&l)
		l.Data[l.End] = after
		switch {
		case (all || l.At < l.End && !errors.Is(err, jsonlex.ErrTruncated)) && err != nil:
			return 0, &format.Error{Line: l.Line, Err: err}
		case all || l.At < l.End && err == nil:
			return l.At, nil
		case size == format.MaxRow:
			return 0, newRowLimitError(d.text.Line)
		}
	}
}

// consumeWith is peekWith, and then skips what step read.
func (d *document) consumeWith(step func(*jsonlex.Lexer) error) error {
	n, err := d.peekWith(step)
	if err != nil {
		return err
	}
	return d.text.Skip(n)
}

// seekFirstRow moves to the first row.
func (d *document) seekFirstRow(stored *column.Schema) error {
	for depth := range d.path {
		if err := d.enterPath(depth); err != nil {
			return err
		}
	}
	err := d.consumeWith(func(l *jsonlex.Lexer) error {
		if l.Peek() == 0 && l.At < l.End || l.At+1 < l.End && l.Data[l.At+1] == 0 {
			return format.NewEncodingError(l.Line, "UTF-8")
		}
		if l.At == l.End && !d.lines {
			return fmt.Errorf("%w: it is empty", jsonlex.ErrTruncated)
		}
		if d.array = !d.whole && l.Consume('['); d.path != nil && !d.array {
			return fmt.Errorf("the path %q does not lead to an array", strings.Join(d.path, "."))
		}
		d.closed = d.array && l.Consume(']')
		return nil
	})
	if d.lines = d.lines && !d.array; err != nil || stored == nil || d.whole || d.closed {
		return err
	}
	// An error in the first row is reported when it is read.
	_, _ = d.peekWith(func(l *jsonlex.Lexer) (err error) {
		d.wire, err = isWire(l, stored.Fields)
		return err
	})
	return nil
}

// enterPath moves to the value of one name of the path.
func (d *document) enterPath(depth int) error {
	path := strings.Join(d.path, ".")
	err := d.consumeWith(func(l *jsonlex.Lexer) error {
		if !l.Consume('{') {
			return fmt.Errorf("following the path %q: %w", path, l.NewSyntaxError("an object"))
		}
		return nil
	})
	var seen []string
	for err == nil {
		var name string
		if name, err = d.nextMember(len(seen) == 0, d.path[depth]); name == d.path[depth] {
			break
		}
		if errors.Is(err, errNoMember) {
			return fmt.Errorf("the path %q is not in the document: there is no %q among %q", path, d.path[depth], seen)
		}
		if len(seen) < 20 {
			seen = append(seen, name)
		}
	}
	return err
}

var errNoMember = errors.New("the object has ended")

// nextMember skips a member's name and, unless the name is expected, its value.
func (d *document) nextMember(first bool, expected string) (name string, err error) {
	more := false
	err = d.consumeWith(func(l *jsonlex.Lexer) (err error) {
		if more, err = l.NextItem(first, '}'); !more {
			return err
		}
		key, err := l.ReadKey()
		if name = string(key); err != nil || name == expected {
			return err
		}
		return l.SkipValue()
	})
	if err == nil && !more {
		return "", errNoMember
	}
	return name, err
}

// checkTrailer checks what follows the rows, so that a truncated document is rejected.
func (d *document) checkTrailer() error {
	if d.array && !d.closed {
		return format.Errorf(d.text.Line, "%w: the array is not closed", jsonlex.ErrTruncated)
	}
	for _, expected := range slices.Backward(d.path) {
		for {
			name, err := d.nextMember(false, expected)
			if errors.Is(err, errNoMember) {
				break
			}
			if err != nil {
				return err
			}
			if name == expected {
				return format.Errorf(d.text.Line, "the name %q is repeated", name)
			}
		}
	}
	return d.consumeWith(func(l *jsonlex.Lexer) error {
		if l.Peek(); l.At < l.End {
			return l.NewSyntaxError("nothing after the array")
		}
		return nil
	})
}

// findRowBoundary returns the length of the whole rows at the start of data.
func (d *document) findRowBoundary(data []byte, all bool) (n int) {
	switch d.rows = 0; {
	case all && !d.array:
		return len(data)
	case d.lines:
		return bytes.LastIndexByte(data, '\n') + 1
	}
	depth := 0
	for at := 0; at < len(data); at++ {
		switch data[at] {
		case '"':
			for at++; at < len(data) && data[at] != '"'; at++ {
				if data[at] == '\\' {
					at++
				}
			}
		case '{', '[':
			if depth++; depth > jsonlex.MaxDepth {
				return at + 1 // the split's parser will reject it
			}
		case '}', ']':
			if depth--; depth < 0 {
				d.closed = d.array
				return at + 1
			}
			if depth == 0 && !d.array {
				n = at + 1
			}
		case ',', '\n':
			if depth == 0 && d.array == (data[at] == ',') {
				n, d.rows = at+1, d.rows+1
			}
		}
	}
	if all {
		return len(data)
	}
	return n
}

// isWire reports whether the row that starts here is in the wire form.
func isWire(l *jsonlex.Lexer, stored []column.Field) (wire bool, err error) {
	if l.Peek() != '{' {
		return false, nil
	}
	var outer []string
	err = l.ForEachItem(func(name []byte) error {
		if outer = append(outer, string(name)); string(name) != "value" || l.Peek() != '{' {
			return l.SkipValue()
		}
		// A stored field of that name could be an object too. The wire form then has it twice.
		i := column.Lookup(stored, "value")
		wire = i < 0 || stored[i].Type.Kind != column.Struct && stored[i].Type.Kind != column.Map
		return l.ForEachItem(func(name []byte) error {
			wire = wire || string(name) == "value"
			return l.SkipValue()
		})
	})
	return wire && len(outer) == 2 && slices.Contains(outer, "key"), err
}
