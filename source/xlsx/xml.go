package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"edk/source/format"
)

var errXML = newCorruptionError("its XML is malformed")

// splitXML divides XML after closing tags of one element, so that each fragment can be scanned by itself.
func splitXML(r io.Reader, element string) iter.Seq2[[]byte, error] {
	const size = 512 << 10
	return func(yield func([]byte, error) bool) {
		var rest []byte
		for {
			data := bytes.NewBuffer(append(make([]byte, 0, 2*len(rest)+size+bytes.MinRead), rest...))
			_, err := io.CopyN(data, r, int64(len(rest)+size))
			switch {
			case errors.Is(err, io.EOF):
				yield(data.Bytes(), nil)
				return
			case err != nil:
				yield(nil, newCorruptionError(err.Error()))
				return
			}
			end := findLastClosingTag(data.Bytes(), element)
			if rest = data.Bytes()[end:]; len(rest) > format.MaxRow {
				yield(nil, fmt.Errorf("a row or text is longer than the limit of %d MB", format.MaxRow>>20))
				return
			}
			if end > 0 && !yield(data.Bytes()[:end], nil) {
				return
			}
		}
	}
}

// findLastClosingTag returns the end of the element's last closing tag, or 0.
func findLastClosingTag(data []byte, element string) int {
	for {
		start := bytes.LastIndex(data, []byte("</"))
		if start < 0 {
			return 0
		}
		if s := (scanner{data: data[start:]}); s.next() && string(s.name) == element {
			return len(data) - len(s.data)
		}
		data = data[:start]
	}
}

// A scanner walks the tags of XML without allocating. encoding/xml takes ten times as long over a sheet.
type scanner struct {
	data []byte
	err  error

	// The latest tag. Its name has no namespace prefix.
	name, attributes []byte
	closing, empty   bool
}

func (s *scanner) fail() bool {
	s.data, s.err = nil, errXML
	return false
}

// next moves past the next tag, and any text and comments before it.
func (s *scanner) next() bool {
	for len(s.data) > 0 {
		if s.data[0] != '<' || bytes.HasPrefix(s.data, []byte("<!")) || bytes.HasPrefix(s.data, []byte("<?")) {
			s.appendText(nil)
			continue
		}
		tag := s.data[1:]
		if s.closing = len(tag) > 0 && tag[0] == '/'; s.closing {
			tag = tag[1:]
		}
		start, at := 0, 0
		for ; at < len(tag) && tag[at] > ' ' && tag[at] != '>' && tag[at] != '/'; at++ {
			if tag[at] == ':' {
				start = at + 1
			}
		}
		s.name, tag = tag[start:at], tag[at:]
		quote := byte(0)
		for at, c := range tag {
			switch {
			case c == quote:
				quote = 0
			case quote != 0:
			case c == '"' || c == '\'':
				quote = c
			case c == '>':
				s.attributes, s.empty, s.data = tag[:at], at > 0 && tag[at-1] == '/', tag[at+1:]
				return true
			}
		}
		return s.fail()
	}
	return false
}

func (s *scanner) opens(name string) bool { return !s.closing && string(s.name) == name }

// inside yields, for as long as the element just opened lasts, the name of each tag that opens in it.
func (s *scanner) inside(yield func(name []byte) bool) {
	if s.empty {
		return
	}
	for element := s.name; s.next() || s.fail(); {
		if s.closing && bytes.Equal(s.name, element) || !s.closing && !yield(s.name) {
			return
		}
	}
}

// skipElement moves past the end of the element just opened.
func (s *scanner) skipElement() {
	for range s.inside { //nolint:revive // the iteration consumes it
	}
}

// attribute returns the value, as written, of the latest tag's attribute with a one-letter name.
func (s *scanner) attribute(name byte) []byte {
	for rest, at := s.attributes, 0; at < len(rest); at++ {
		if quote := rest[at]; quote == '"' || quote == '\'' {
			key := at - 1
			for key > 0 && (rest[key] == '=' || rest[key] <= ' ') {
				key--
			}
			end := at + 1
			for end < len(rest) && rest[end] != quote {
				end++
			}
			if key > 0 && rest[key] == name && rest[key-1] <= ' ' {
				return rest[at+1 : end]
			}
			at = end
		}
	}
	return nil
}

// appendText reads up to the next tag.
func (s *scanner) appendText(dst []byte) []byte {
	for len(s.data) > 0 {
		at := 0
		for at < len(s.data) && s.data[at] != '<' && s.data[at] != '&' && s.data[at] != '\r' {
			at++
		}
		dst, s.data = append(dst, s.data[:at]...), s.data[at:]
		switch {
		case len(s.data) == 0:
		case s.data[0] == '\r':
			dst, s.data = append(dst, '\n'), bytes.TrimPrefix(s.data[1:], []byte("\n"))
		case s.data[0] == '&':
			dst = s.appendEntity(dst)
		case len(s.data) < 2 || s.data[1] != '!' && s.data[1] != '?':
			return dst
		case bytes.HasPrefix(s.data, []byte("<![CDATA[")):
			dst = append(dst, s.between("<![CDATA[", "]]>")...)
		case s.data[1] == '?':
			s.between("<?", "?>")
		default:
			s.between("<!--", "-->")
		}
	}
	return dst
}

func (s *scanner) between(start, end string) []byte {
	rest, started := bytes.CutPrefix(s.data, []byte(start))
	inner, rest, ended := bytes.Cut(rest, []byte(end))
	if s.data = rest; !started || !ended {
		s.fail()
	}
	return inner
}

var entities = map[string]byte{"amp": '&', "lt": '<', "gt": '>', "quot": '"', "apos": '\''}

func (s *scanner) appendEntity(dst []byte) []byte {
	name := s.between("&", ";")
	if c, ok := entities[string(name)]; ok {
		return append(dst, c)
	}
	digits, numbered := bytes.CutPrefix(name, []byte("#"))
	base := 10
	if hex, ok := bytes.CutPrefix(digits, []byte("x")); ok {
		digits, base = hex, 16
	}
	code, err := strconv.ParseUint(string(digits), base, 31)
	if !numbered || err != nil || !utf8.ValidRune(rune(code)) {
		s.fail()
	}
	return utf8.AppendRune(dst, rune(code))
}

// appendRich reads the element just opened as text in runs, leaving out notes on pronunciation.
func (s *scanner) appendRich(dst []byte) []byte {
	for name := range s.inside {
		switch {
		case string(name) == "rPh":
			s.skipElement()
		case string(name) == "t" && !s.empty:
			dst = s.appendString(dst)
		}
	}
	return dst
}

// appendString reads text in which _x000D_ and the like stand for characters.
func (s *scanner) appendString(dst []byte) []byte {
	start := len(dst)
	if dst = s.appendText(dst); !utf8.Valid(dst[start:]) {
		s.fail()
	}
	if !bytes.Contains(dst[start:], []byte("_x")) {
		return dst
	}
	src := bytes.Clone(dst[start:])
	for dst = dst[:start]; len(src) > 0; {
		r, ok := parseEscape(src)
		if !ok {
			dst, src = append(dst, src[0]), src[1:]
			continue
		}
		src = src[escapeSize:]
		if low, ok := parseEscape(src); ok && utf16.IsSurrogate(r) {
			r, src = utf16.DecodeRune(r, low), src[escapeSize:]
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

const escapeSize = len("_x000D_")

// parseEscape reads the escape that s begins with, if any.
func parseEscape(s []byte) (rune, bool) {
	if len(s) < escapeSize || s[0] != '_' || s[1] != 'x' || s[escapeSize-1] != '_' {
		return 0, false
	}
	code, err := strconv.ParseUint(string(s[2:escapeSize-1]), 16, 16)
	return rune(code), err == nil
}
