package expr

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"edk/internal/column"
)

// newLikeFunction returns SQL's s LIKE pattern, in which % is any text, _ is any character and nothing escapes them.
func newLikeFunction() *function {
	return &function{name: "sqlLike", overloads: []overload{newCustomOverload(boolType, newParams(column.String, column.String), compileLike)}}
}

func compileLike(c *call) *node {
	pattern, isConstant := c.args[1].constantString()
	if !isConstant {
		return fn2(func(k *kernelContext, s, pattern string) bool { return k.matchesLike(s, strings.Split(pattern, "%")) }).markInfallible().build(c)
	}
	segments := strings.Split(pattern, "%")
	var literal string // the longest text that a match contains at no fixed position
	for _, segment := range segments[1:max(len(segments)-1, 1)] {
		literal = slices.MaxFunc(append(strings.Split(segment, "_"), literal), func(a, b string) int { return len(a) - len(b) })
	}
	return c.applyKernel(boolType, func(k *kernelContext, args []*column.Vector) {
		v, out := args[0], extend(&k.out.Ints, k.width)
		clear(out)
		for row := 0; row < len(out) && k.err == nil; row++ {
			if v.Codes == nil && len(literal) > 1 { // one search of all the rows' bytes skips those that lack it
				index := bytes.Index(v.Bytes[v.Offsets[row]:v.Offsets[v.Len]], bytesOf(literal))
				if index < 0 {
					return
				}
				for start := v.Offsets[row] + uint32(index); v.Offsets[row+1] <= start; {
					row++
				}
			}
			out[row] = toBit(k.matchesLike(v.Str(row), segments))
		}
	}, c.args[0]).markInfallible(c.args[0])
}

// matchesLike reports whether s matches a pattern that has been split at each %.
func (k *kernelContext) matchesLike(s string, segments []string) bool {
	s, ok := cutLikePrefix(s, segments[0])
	if !ok || len(segments) == 1 {
		return ok && s == ""
	}
	for _, segment := range segments[1 : len(segments)-1] {
		if s, ok = k.cutLikeSegment(s, segment); !ok {
			return false
		}
	}
	last, start := segments[len(segments)-1], len(s)
	for range last {
		_, size := utf8.DecodeLastRuneInString(s[:start])
		start -= size
	}
	_, ok = cutLikePrefix(s[start:], last)
	return ok
}

// cutLikeSegment returns what follows the first match of segment in s.
func (k *kernelContext) cutLikeSegment(s, segment string) (rest string, ok bool) {
	if !strings.Contains(segment, "_") {
		_, rest, ok = strings.Cut(s, segment)
		return rest, ok
	}
	if !k.chargeCost(len(s), len(segment)/valueCost) {
		return "", false
	}
	for start := range s {
		if rest, ok = cutLikePrefix(s[start:], segment); ok {
			break
		}
	}
	return rest, ok
}

// cutLikePrefix returns what follows a match of segment at the start of s.
func cutLikePrefix(s, segment string) (rest string, ok bool) {
	for i := range len(segment) {
		size := 1
		if s == "" || segment[i] != '_' && segment[i] != s[0] {
			return "", false
		} else if segment[i] == '_' {
			_, size = utf8.DecodeRuneInString(s)
		}
		s = s[size:]
	}
	return s, true
}
