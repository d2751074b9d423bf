package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"
)

const (
	quietFor  = 300 * time.Millisecond // quick work shows no bar at all
	frameTime = 100 * time.Millisecond
	barCells  = 20
)

// Progress is how far some work has got. With no Total, only a spinner and Text show.
type Progress struct {
	Done, Total int
	Text        string
}

type bar struct {
	Progress

	began time.Time
	timer *time.Timer
	drawn bool
}

// Busy shows a progress line, on a terminal and if the work lasts, until Idle is called.
func (c *Console) Busy(text string) {
	if !c.redraws {
		return
	}
	c.Idle()
	c.mu.Lock()
	defer c.mu.Unlock()
	b := &bar{Progress: Progress{Text: text}, began: time.Now()}
	b.timer = time.AfterFunc(quietFor, func() { c.draw(b) })
	c.bar = b
}

// Advance changes what the progress line says.
func (c *Console) Advance(p Progress) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		c.bar.Progress = p
	}
}

// Idle removes the progress line.
func (c *Console) Idle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		c.erase()
		c.bar.timer.Stop()
		c.bar = nil
	}
}

func (c *Console) erase() {
	if c.bar != nil && c.bar.drawn {
		fmt.Fprint(c.out, "\r\x1b[K")
		c.bar.drawn = false
	}
}

func (c *Console) draw(b *bar) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != b {
		return
	}
	// A line that wrapped could not be erased.
	line := b.line(time.Since(b.began), cmp.Or(width(c.out), 80)-1)
	fmt.Fprint(c.out, "\r"+c.applyStyle(Green, line)+"\x1b[K")
	b.drawn = true
	b.timer.Reset(frameTime)
}

func (p Progress) line(elapsed time.Duration, columns int) string {
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	line := fmt.Sprintf("%c %4.1fs ", spinner[int(elapsed/frameTime)%len(spinner)], elapsed.Seconds())
	if p.Total > 0 {
		cells := min(barCells, columns/4)
		full := min(cells*p.Done/p.Total, cells)
		line += fmt.Sprintf("%s%s %d/%d ", strings.Repeat("█", full), strings.Repeat("░", cells-full), p.Done, p.Total)
	}
	return runewidth.Truncate(line+OneLine(p.Text), columns, "…")
}
