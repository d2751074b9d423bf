package csv

import (
	"bytes"
	"math/bits"
	"slices"
	"sync"

	"edk/source/infer"
)

// A quote opens a cell only at its start. Anywhere else outside quotes, as in
// 3" nail, it is text. Inside, it closes the cell, and a second reopens it.

// A syntax is what divides text into cells.
type syntax struct {
	delimiter, eol byte
	ignoresQuotes  bool
}

// A scanner finds the ends of the cells in padded text, some rows at a time.
type scanner struct {
	syntax

	data []byte

	// Cell k runs from just after ends[k] up to ends[k+1]. ends[0] is the end of the row before.
	ends             []int32
	rows             int     // that end in ends
	quoted           []int32 // the cells that start with a quote, some perhaps twice
	hasEscapedQuotes bool    // some quote is doubled, or is text
	ascii            bool
	multiline        bool // some cell holds a line end
	unclosed         bool // the text ends inside quotes, after ends
}

// endsPool keeps the largest allocation of a scanner for the next, since small files need one each.
var endsPool = sync.Pool{New: func() any { return new([]int32) }}

func newScanner(data []byte, syntax syntax) (s *scanner, release func()) {
	spare := endsPool.Get().(*[]int32)
	s = &scanner{data: data, syntax: syntax, ends: *spare}
	return s, func() {
		*spare = s.ends
		endsPool.Put(spare)
	}
}

// scan starts again at the row that begins at from. It stops once it has some
// rows and has covered that many bytes, or has more cells than a row may hold.
// The text's last row ends with it. The cells of an unfinished row are dropped.
func (s *scanner) scan(from, rows, size int) (tooWide bool) {
	const maxEnds = 1 << 18
	var (
		part   [64]masks
		inside uint64     // all ones if the last block ended in quotes
		closer uint64     // 1 if it ended with a quote
		opener uint64 = 1 // a quote in the next block's first byte would open
		at            = from
	)
	s.ends = append(s.ends[:0], int32(from-1))
	s.rows, s.quoted, s.multiline, s.hasEscapedQuotes, s.ascii = 0, s.quoted[:0], false, false, true
	for at < len(s.data) && (s.rows < rows || at-from < size) && len(s.ends) < maxEnds {
		blocks := part[:min(len(part), (len(s.data)-at+blockSize-1)/blockSize)]
		s.ascii = computeMasks(blocks, s.data[at:cap(s.data)], s.delimiter, s.eol) && s.ascii
		if left := len(s.data) - at; left < len(blocks)*blockSize {
			last, keep := &blocks[len(blocks)-1], uint64(1)<<(left%blockSize)-1
			*last = masks{last.quotes & keep, last.delimiters & keep, last.eols & keep}
		}
		for i := 0; s.ignoresQuotes && i < len(blocks); i++ {
			blocks[i].quotes = 0
		}
		n, base := len(s.ends), int32(at)
		for i, k := 0, n-1; i < len(blocks); i++ {
			m := &blocks[i]
			separators, quotes, eols := m.delimiters|m.eols, m.quotes, m.eols
			if quotes|inside != 0 {
				var in uint64
				in, quotes = maskQuotedBytes(quotes, separators, inside, opener)
				s.hasEscapedQuotes = s.hasEscapedQuotes || quotes != m.quotes || quotes&in&(quotes<<1|closer) != 0
				s.multiline = s.multiline || eols&in != 0
				inside, separators, eols = uint64(int64(in)>>63), separators&^in, eols&^in
				for opens := quotes & in &^ (quotes << 1); opens != 0; opens &= opens - 1 {
					s.quoted = append(s.quoted, int32(k+bits.OnesCount64(separators&(opens-1)&^opens)))
				}
			}
			m.delimiters, opener, closer = separators, (separators|quotes)>>63, quotes>>63
			s.rows, k = s.rows+bits.OnesCount64(eols), k+bits.OnesCount64(separators)
		}
		ends := slices.Grow(s.ends, len(blocks)*blockSize)
		s.ends = ends[:n+listDelimiters(ends[n:cap(ends)], blocks, base)]
		at += len(blocks) * blockSize
	}
	complete := len(s.ends)
	for complete > 1 && s.data[s.ends[complete-1]] != s.eol {
		complete--
	}
	s.unclosed = at >= len(s.data) && inside != 0
	switch {
	case len(s.ends)-complete > infer.MaxFields && s.rows == 0:
		return true
	case at >= len(s.data) && inside == 0 && int(s.ends[complete-1]) < len(s.data)-1:
		s.data[:len(s.data)+1][len(s.data)] = s.eol
		s.ends, s.rows = append(s.ends, int32(len(s.data))), s.rows+1
	default:
		s.ends = s.ends[:complete]
	}
	return false
}

// maskQuotedBytes marks the bytes of a block from each opening quote up to its closing
// one, and returns too the quotes that are not mere text.
func maskQuotedBytes(quotes, separators, inside, opener uint64) (in, proper uint64) {
	for {
		in = quotes ^ quotes<<1
		in ^= in << 2
		in ^= in << 4
		in ^= in << 8
		in ^= in << 16
		in ^= in<<32 ^ inside
		stray := quotes & in &^ ((separators|quotes)<<1 | opener)
		if stray == 0 {
			return in, quotes
		}
		quotes &^= stray & -stray
	}
}

// getPaddedData returns the text and the byte after it, where the last row may end.
func (s *scanner) getPaddedData() []byte { return s.data[:len(s.data)+1] }

// findRowEnd returns the index in ends of the end of the row whose first cell is k.
func (s *scanner) findRowEnd(k int) int {
	data := s.getPaddedData()
	for k++; data[s.ends[k]] != s.eol; {
		k++
	}
	return k
}

// getCell returns cell k as written, without the CR of a CRLF.
func (s *scanner) getCell(k int) infer.Span {
	data, c := s.getPaddedData(), infer.Span{From: uint32(s.ends[k] + 1), To: uint32(s.ends[k+1])}
	if data[c.To] == s.eol {
		for c.To > c.From && data[c.To-1] == '\r' {
			c.To--
		}
	}
	return c
}

// unquote returns what is inside a cell that starts with a quote, undoubling
// its quotes in place. One such as "Big" Al was never in quotes and stays as
// written, unless it ran past a separator: then its quote was left unclosed.
func (s *scanner) unquote(c infer.Span) (_ infer.Span, ok bool) {
	if !s.hasEscapedQuotes && s.data[c.To-1] == '"' {
		return infer.Span{From: c.From + 1, To: c.To - 1}, true
	}
	return s.unescapeCell(c)
}

func (s *scanner) unescapeCell(c infer.Span) (_ infer.Span, ok bool) {
	body := s.data[c.From+1 : c.To]
	end := bytes.IndexByte(body, '"')
	if end == len(body)-1 {
		return infer.Span{From: c.From + 1, To: c.To - 1}, true
	}
	first := end
	for end+1 < len(body) && body[end+1] == '"' {
		end += 2 + bytes.IndexByte(body[end+2:], '"')
	}
	if len(bytes.TrimLeft(body[end+1:], " \t")) > 0 {
		return c, bytes.IndexByte(body[:end], s.eol) < 0 && bytes.IndexByte(body[:end], s.delimiter) < 0
	}
	n := first
	for i := first; i < end; { // at a pair of quotes
		next := i + 2 + bytes.IndexByte(body[i+2:], '"')
		n, i = n+copy(body[n:], body[i+1:next]), next
	}
	for i := n; i < end; i++ { // no line end is left to be counted twice
		body[i] = '"'
	}
	return infer.Span{From: c.From + 1, To: c.From + 1 + uint32(n)}, true
}

// findQuoteAfterSpaces returns where a cell's first quote is, if spaces and nothing else come before it.
func findQuoteAfterSpaces(data []byte, c infer.Span) (at uint32, ok bool) {
	rest := bytes.TrimLeft(data[c.From:c.To], " ")
	at = c.To - uint32(len(rest))
	return at, at > c.From && len(rest) > 0 && rest[0] == '"'
}

// unquoteSpaced is unquote for a cell that has spaces before its quotes. It reports whether this is one.
func unquoteSpaced(data []byte, c infer.Span) (_ infer.Span, ok bool) {
	at, ok := findQuoteAfterSpaces(data, c)
	if !ok || c.From > 0 && data[c.From-1] == '"' || bytes.Count(data[at:c.To], []byte{'"'})%2 != 0 {
		return c, false
	}
	if inside, _ := (&scanner{data: data}).unescapeCell(infer.Span{From: at, To: c.To}); inside.From > at {
		return inside, true
	}
	return c, false
}
