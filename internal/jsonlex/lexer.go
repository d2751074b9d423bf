// Package jsonlex reads JSON tokens without allocating, for JSON files and for the JSON functions.
package jsonlex

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"edk/internal/text"
)

const (
	// MaxDepth is the maximum nesting depth of objects and arrays.
	MaxDepth = 64
	// Padding is the spare capacity that the text of a Lexer must have.
	Padding = 16
)

// A Lexer reads JSON tokens from padded text, which it ends with a zero byte so
// that no loop need check for the end.
type Lexer struct {
	Data    []byte // up to and with the padding
	At, End int
	Line    int64
	depth   int
	scratch []byte // the last string that had escapes
}

// New returns a Lexer at the start of data, whose first line has the number line.
func New(data []byte, line int64) Lexer {
	l := Lexer{Data: data[:cap(data)], End: len(data), Line: line}
	l.Data[l.End] = 0
	return l
}

// ErrTruncated marks text that stops in the middle of a value.
var ErrTruncated = errors.New("the JSON is truncated")

// NewSyntaxError returns the error for text at l.At that is not what was expected.
func (l *Lexer) NewSyntaxError(what string) error {
	if l.At >= l.End {
		return fmt.Errorf("%w: expected %s", ErrTruncated, what)
	}
	found, _ := utf8.DecodeRune(l.Data[l.At:l.End])
	return fmt.Errorf("invalid JSON: expected %s but found %q", what, found)
}

// Peek skips white space and returns the next byte.
func (l *Lexer) Peek() byte {
	for ; ; l.At++ {
		switch c := l.Data[l.At]; {
		case c > ' ':
			return c
		case c == '\n':
			l.Line++
		case c != ' ' && c != '\t' && c != '\r':
			return c
		}
	}
}

// Consume skips c if it comes next.
func (l *Lexer) Consume(c byte) bool {
	if l.Peek() != c {
		return false
	}
	l.At++
	return true
}

const (
	ones = 0x0101010101010101
	tops = 0x80 * ones
)

// findSpecialByte returns the index of the next quote, backslash or control character.
func (l *Lexer) findSpecialByte(at int) int {
	for ; ; at += 8 {
		w := binary.LittleEndian.Uint64(l.Data[at:])
		if found := (((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones) | (w - ' '*ones)) &^ w & tops; found != 0 {
			return at + bits.TrailingZeros64(found)>>3
		}
	}
}

// ReadString reads the string that starts here. The result lasts until the next one.
func (l *Lexer) ReadString() ([]byte, error) {
	from := l.At + 1
	if l.At = l.findSpecialByte(from); l.Data[l.At] == '"' {
		l.At++
		return l.Data[from : l.At-1], nil
	}
	for l.scratch = l.scratch[:0]; ; from, l.At = l.At, l.findSpecialByte(l.At) {
		l.scratch = append(l.scratch, l.Data[from:l.At]...)
		switch l.Data[l.At] {
		case '"':
			l.At++
			return l.scratch, nil
		case '\\':
			if err := l.readEscape(); err != nil {
				return nil, err
			}
		default:
			return nil, l.NewSyntaxError("the string's closing quote")
		}
	}
}

func (l *Lexer) readEscape() error {
	const written, meant = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	for i := range len(written) {
		if l.Data[l.At+1] == written[i] {
			l.scratch, l.At = append(l.scratch, meant[i]), l.At+2
			return nil
		}
	}
	r, ok := l.readCodeUnit()
	if ok && utf16.IsSurrogate(r) {
		low, _ := l.readCodeUnit()
		r = utf16.DecodeRune(r, low)
		ok = r != utf8.RuneError
	}
	switch {
	case ok:
		l.scratch = utf8.AppendRune(l.scratch, r)
		return nil
	case l.At+6 > l.End:
		return fmt.Errorf("%w, or has an invalid escape", ErrTruncated)
	}
	return errors.New(`invalid JSON: a backslash is followed by neither an escape nor a whole character; one of its own is written \\`)
}

func (l *Lexer) readCodeUnit() (rune, bool) {
	if l.At+6 > l.End || l.Data[l.At] != '\\' || l.Data[l.At+1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(l.Data[l.At+2:l.At+6]), 16, 16)
	if err == nil {
		l.At += 6
	}
	return rune(n), err == nil
}

// skipDigits skips a run of digits, and reports whether there were any.
func (l *Lexer) skipDigits() bool {
	for from := l.At; ; l.At += 8 {
		w := binary.LittleEndian.Uint64(l.Data[l.At:]) ^ '0'*ones
		if found := text.NotDigits(w); found != 0 {
			l.At += bits.TrailingZeros64(found) >> 3
			return l.At > from
		}
	}
}

// ReadLiteral reads a number, true, false or null, the last as nil. Python's NaN and Infinity are numbers.
func (l *Lexer) ReadLiteral() ([]byte, error) {
	from := l.At
	if l.Data[l.At] == '-' {
		l.At++
	}
	if l.Data[l.At] == '0' {
		l.At++
	} else if !l.skipDigits() {
		l.At = from
		return l.readKeyword()
	}
	if l.Data[l.At] == '.' {
		if l.At++; !l.skipDigits() {
			return nil, l.NewSyntaxError("a digit")
		}
	}
	if l.Data[l.At]|0x20 == 'e' {
		if l.At++; l.Data[l.At] == '+' || l.Data[l.At] == '-' {
			l.At++
		}
		if !l.skipDigits() {
			return nil, l.NewSyntaxError("a digit")
		}
	}
	return l.Data[from:l.At], nil
}

func (l *Lexer) readKeyword() ([]byte, error) {
	rest := l.Data[l.At:l.End]
	for i, word := range [...]string{"null", "true", "false", "NaN", "Infinity", "-Infinity"} {
		if n := min(len(word), len(rest)); n > 0 && rest[0] == word[0] && string(rest[:n]) == word[:n] {
			if l.At += n; n < len(word) {
				return nil, l.NewSyntaxError(word)
			}
			if i == 0 {
				return nil, nil
			}
			return rest[:n], nil
		}
	}
	return nil, l.NewSyntaxError("a value")
}

// EnterContainer enters the object or array that starts here.
func (l *Lexer) EnterContainer() error {
	if l.At, l.depth = l.At+1, l.depth+1; l.depth > MaxDepth {
		return fmt.Errorf("the JSON nests deeper than the limit of %d levels", MaxDepth)
	}
	return nil
}

// NextItem moves to the next item of an object or array, or leaves it.
func (l *Lexer) NextItem(first bool, closer byte) (bool, error) {
	switch {
	case l.Consume(closer):
		l.depth--
		return false, nil
	case first || l.Consume(','):
		return true, nil
	}
	return false, l.NewSyntaxError("a comma or " + string(closer))
}

// ReadKey reads a member's name and its colon.
func (l *Lexer) ReadKey() ([]byte, error) {
	if l.Peek() != '"' {
		return nil, l.NewSyntaxError("a name in double quotes")
	}
	name, err := l.ReadString()
	if err == nil && !l.Consume(':') {
		err = l.NewSyntaxError("a colon")
	}
	return name, err
}

// ForEachItem calls item at each value of the object or array that starts here, with its name if it has one.
func (l *Lexer) ForEachItem(item func(name []byte) error) error {
	closer := l.Data[l.At] + 2 // of both { and [
	err := l.EnterContainer()
	for first := true; err == nil; first = false {
		var name []byte
		if more, err := l.NextItem(first, closer); !more {
			return err
		}
		if closer == '}' {
			name, err = l.ReadKey()
		}
		if err == nil {
			err = item(name)
		}
	}
	return err
}

// SkipValue skips any value.
func (l *Lexer) SkipValue() (err error) {
	switch l.Peek() {
	case '{', '[':
		err = l.ForEachItem(func([]byte) error { return l.SkipValue() })
	case '"':
		_, err = l.ReadString()
	default:
		_, err = l.ReadLiteral()
	}
	return err
}
