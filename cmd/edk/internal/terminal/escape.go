// Package terminal draws for people: a progress line, prompts, aligned
// reports, and text made safe to show.
package terminal

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape escapes the characters that would drive a terminal rather than
// show on it. It keeps newlines and tabs.
func Escape(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case r == '\r':
			b.WriteString(`\r`)
		case r != '\n' && r != '\t' && unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// OneLine is Escape for text that must not break its line or column.
func OneLine(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Escape(s), "\n", `\n`), "\t", `\t`)
}
