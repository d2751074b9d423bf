package terminal

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
)

// A Style is a colour or weight, as its ANSI parameter.
type Style string

// The styles in use.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "1;31"
	Green  Style = "32"
	Yellow Style = "33"
)

// A Console talks to the user: messages always, and colour, progress and
// questions on a terminal. It is safe for concurrent use.
type Console struct {
	in, out  *os.File
	terminal bool
	redraws  bool // understands ANSI sequences
	colour   bool

	mu  sync.Mutex
	bar *bar // nil when no work is under way
	err error
}

// NewConsole returns a console that reads answers from in and writes to out.
func NewConsole(in, out *os.File) *Console {
	c := &Console{in: in, out: out, terminal: isTerminal(out)}
	c.redraws = c.terminal && os.Getenv("TERM") != "dumb" && enableANSI(out)
	c.colour = c.redraws && os.Getenv("NO_COLOR") == ""
	return c
}

func (c *Console) applyStyle(style Style, text string) string {
	if !c.colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Printf writes one escaped message.
func (c *Console) Printf(format string, args ...any) {
	c.Label(Plain, "", fmt.Sprintf(format, args...))
}

// Label writes an escaped message after a label in the given style.
func (c *Console) Label(style Style, label, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	if _, err := fmt.Fprintln(c.out, c.applyStyle(style, Escape(label))+Escape(text)); err != nil && !isClosedPipe(err) {
		c.err = err
	}
}

// Err returns the last failure to write a message, other than a closed pipe.
func (c *Console) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// CanAsk reports whether there is someone to answer a question.
func (c *Console) CanAsk() bool { return c.terminal && isTerminal(c.in) }

// Ask puts a yes-or-no question. Anything but yes is no.
func (c *Console) Ask(ctx context.Context, question string) (bool, error) {
	c.mu.Lock() // which also keeps the progress line away
	defer c.mu.Unlock()
	c.erase()
	fmt.Fprint(c.out, c.applyStyle(Bold, Escape(question))+" [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.in).ReadString('\n') // no answer is no
		answers <- line
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-ctx.Done():
	}
	if !strings.HasSuffix(answer, "\n") {
		fmt.Fprintln(c.out)
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes", ctx.Err()
}
