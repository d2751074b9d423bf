package csv

import "bytes"

// findRowBoundary returns the length of the whole rows at the start of data.
//
// An odd run of quotes that does not follow a separator either closes a cell or
// is text, so what follows it is outside quotes whatever came before. Starting
// from one near the end spares reading the rest.
func findRowBoundary(data []byte, delimiter, eol byte) int {
	from := 0
	for end := len(data) - 8<<10; end > 0 && from == 0; {
		last := findLastQuote(data[:end])
		if last < 0 {
			break
		}
		end = len(bytes.TrimRight(data[:last], `"`))
		last = len(data) - len(bytes.TrimLeft(data[last:], `"`))
		if (last-end)%2 == 1 && end > 0 && data[end-1] != delimiter && data[end-1] != eol {
			from = last
		}
	}
	n := findLastRowEnd(data, from, delimiter, eol)
	if n == 0 && from > 0 {
		return findLastRowEnd(data, 0, delimiter, eol)
	}
	return n
}

// findLastQuote is bytes.LastIndexByte at the speed of bytes.IndexByte.
func findLastQuote(data []byte) int {
	for len(data) > 0 {
		from := max(len(data)-1024, 0)
		if bytes.IndexByte(data[from:], '"') >= 0 {
			return bytes.LastIndexByte(data, '"')
		}
		data = data[:from]
	}
	return -1
}

// findLastRowEnd goes from quote to quote, starting outside them.
func findLastRowEnd(data []byte, at int, delimiter, eol byte) (end int) {
	for closed := 0; ; at++ {
		n := bytes.IndexByte(data[at:], '"')
		if n < 0 {
			n = len(data) - at
		}
		if i := bytes.LastIndexByte(data[at:at+n], eol); i >= 0 {
			end = at + i + 1
		}
		if at += n; at == len(data) {
			return end
		}
		if at == closed || data[at-1] == delimiter || data[at-1] == eol {
			if n = bytes.IndexByte(data[at+1:], '"'); n < 0 {
				return end
			}
			at += n + 1
			closed = at + 1
		}
	}
}
