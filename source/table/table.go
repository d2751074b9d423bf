// Package table draws rows in a box, for people to read.
package table

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/source/format"
	"edk/source/internal/typeconv"
)

const (
	minColumnWidth = 10  // below this, fields are left out instead of narrowed
	maxColumnWidth = 120 // with no terminal, a longer value sticks out instead of widening every row
	ellipsis       = "…"
)

// widthCondition does not ask the locale, so the same rows always give the same bytes.
var widthCondition = &runewidth.Condition{StrictEmojiNeutral: true}

type layout struct {
	widths []int // of the fields that are shown
	right  []bool
	cut    bool // values are cut to fit
	more   bool // some fields are left out
}

// Write is a format.Writer. It reads the rows twice, first to measure them, and holds only a small result in between.
func Write(job *parallel.Job, w io.Writer, out format.Output) error {
	out.Batches = cacheSmallStream(job, out.Batches)
	fields := out.Schema.Fields
	widths, err := measureFields(job, out)
	if err != nil {
		return err
	}
	l := fitLayout(widths, out.Width)
	for _, f := range fields {
		l.right = append(l.right, f.Type.Kind.Numeric())
	}
	head := l.appendRule(nil, "┌", "┬", "┐")
	head, _ = l.appendRow(head, nil, func(dst []byte, i int) []byte { return escapeControls(append(dst, fields[i].Name...)) })
	if _, err := w.Write(l.appendRule(head, "├", "┼", "┤")); err != nil {
		return err
	}
	err = typeconv.Write(w, job, fields, out.Batches, func(dst []byte, p *typeconv.Part) ([]byte, error) {
		var scratch []byte
		for row := range p.Len {
			dst, scratch = l.appendRow(dst, scratch, func(dst []byte, i int) []byte { return appendCell(dst, p.Vectors[i], row) })
		}
		return dst, nil
	})
	if err != nil {
		return err
	}
	_, err = w.Write(l.appendRule(nil, "└", "┴", "┘"))
	return err
}

func measureFields(job *parallel.Job, out format.Output) ([]int, error) {
	widths := make([]int, len(out.Schema.Fields))
	for i, f := range out.Schema.Fields {
		widths[i] = measureWidth(escapeControls([]byte(f.Name)))
	}
	measured := parallel.Map(out.Batches, func(b *column.Batch) ([]int, error) {
		vectors, err := column.Vectors(b.Fields)
		maxCount := make([]int, len(vectors))
		var scratch []byte
		for i, v := range vectors {
			for row := range v.Len {
				if scratch = appendCell(scratch[:0], v, row); len(scratch) > maxCount[i] {
					maxCount[i] = max(maxCount[i], measureWidth(scratch))
				}
			}
		}
		return maxCount, err
	})
	return widths, parallel.Each(job, measured, func(maxCount []int) error {
		for i := range maxCount {
			widths[i] = max(widths[i], maxCount[i])
		}
		return nil
	})
}

// fitLayout narrows the widest fields until the table fits, and then leaves out the last ones.
func fitLayout(widths []int, room int) *layout {
	l := &layout{widths: widths, cut: room > 0}
	total := func(limit int) int {
		sum := len("|")
		if l.more {
			sum += len(" . |")
		}
		for _, w := range l.widths {
			sum += min(w, limit) + len("  |")
		}
		return sum
	}
	limit := maxColumnWidth
	if l.cut {
		l.widths = widths[:min(len(widths), room)]
		for len(l.widths) > 1 && total(minColumnWidth) > room {
			l.widths, l.more = l.widths[:len(l.widths)-1], true
		}
		for limit = room; limit > 1 && total(limit) > room; {
			limit--
		}
	}
	for i, w := range l.widths {
		l.widths[i] = min(w, limit)
	}
	return l
}

func (l *layout) appendRule(dst []byte, left, middle, right string) []byte {
	var parts []string
	for _, w := range l.widths {
		parts = append(parts, strings.Repeat("─", w+2))
	}
	if l.more {
		parts = append(parts, "───")
	}
	return append(dst, left+strings.Join(parts, middle)+right+"\n"...)
}

func (l *layout) appendRow(dst, scratch []byte, value func(dst []byte, field int) []byte) (_, _ []byte) {
	pad := func(n int) {
		for range n {
			dst = append(dst, ' ')
		}
	}
	for i, room := range l.widths {
		scratch = value(scratch[:0], i)
		used := measureWidth(scratch)
		if l.cut && used > room {
			scratch = append(scratch[:0], widthCondition.Truncate(string(scratch), room, ellipsis)...)
			used = measureWidth(scratch)
		}
		if dst = append(dst, "│ "...); l.right[i] {
			pad(room - used)
			used = room
		}
		dst = append(dst, scratch...)
		pad(max(room-used, 0) + 1)
	}
	if l.more {
		dst = append(dst, "│ "+ellipsis+" "...)
	}
	return append(dst, "│\n"...), scratch
}

// appendCell formats a value into an empty buffer.
func appendCell(dst []byte, v *column.Vector, i int) []byte {
	switch {
	case v.IsNull(i):
		return append(dst, "null"...)
	case v.Type.Kind == column.String && v.Str(i) == "null":
		return append(dst, `"null"`...)
	default:
		return escapeControls(text.Append(dst, v, i))
	}
}

func isPrintableASCII(s []byte) bool {
	return !slices.ContainsFunc(s, func(c byte) bool { return c < ' ' || c > '~' })
}

func measureWidth(s []byte) int {
	if isPrintableASCII(s) {
		return len(s)
	}
	return widthCondition.StringWidth(string(s))
}

// escapeControls escapes the characters that a terminal would obey instead of showing.
func escapeControls(s []byte) []byte {
	obeyed := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) }
	if isPrintableASCII(s) || utf8.Valid(s) && !bytes.ContainsFunc(s, obeyed) {
		return s
	}
	var out []byte
	for _, r := range string(s) {
		if obeyed(r) {
			out = append(out, strings.Trim(strconv.QuoteRuneToASCII(r), "'")...)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}
