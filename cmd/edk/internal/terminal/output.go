package terminal

import (
	"errors"
	"os"
	"runtime"
	"syscall"
	"unicode/utf8"

	"golang.org/x/term"
)

// ErrClosed means that whoever was reading an Output has gone.
var ErrClosed = errors.New("output closed")

// Output is where data goes: byte for byte to a file or pipe, escaped to a terminal.
type Output struct {
	file     *os.File
	terminal bool
	partial  []byte // the start of a character that the next Write completes
}

// NewOutput returns an Output that writes to f.
func NewOutput(f *os.File) *Output { return &Output{file: f, terminal: isTerminal(f)} }

// isTerminal reports whether f is a terminal.
func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// IsTerminal reports whether a person is reading.
func (o *Output) IsTerminal() bool { return o.terminal }

// Width returns the terminal's columns, or 0 for a file or pipe.
func (o *Output) Width() int { return width(o.file) }

func width(f *os.File) int {
	columns, _, err := term.GetSize(int(f.Fd()))
	if err != nil {
		return 0
	}
	return columns
}

func (o *Output) Write(p []byte) (int, error) {
	if !o.terminal {
		n, err := o.file.Write(p)
		if isClosedPipe(err) {
			err = ErrClosed
		}
		return n, err
	}
	text := append(o.partial, p...)
	completeLength := completeRuneLength(text)
	o.partial = text[completeLength:]
	_, err := o.file.WriteString(Escape(string(text[:completeLength])))
	return len(p), err
}

// completeRuneLength returns the length of text without a character truncated at its end.
func completeRuneLength(text []byte) int {
	for i := len(text) - 1; i >= max(len(text)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return i
		}
	}
	return len(text)
}

func isClosedPipe(err error) bool {
	if runtime.GOOS == "windows" {
		const brokenPipe, noData = syscall.Errno(109), syscall.Errno(232)
		return errors.Is(err, brokenPipe) || errors.Is(err, noData)
	}
	return errors.Is(err, syscall.EPIPE)
}
