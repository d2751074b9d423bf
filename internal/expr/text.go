package expr

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"edk/internal/kernel"

	"edk/internal/column"
)

func textFunctions() []*function {
	space, every := column.OfStrings(" "), ofInt(-1)
	return []*function{
		defineFunction("size(x)", "The characters of a string, the bytes of bytes, or the items of a list, map or collection.", `size("café")`, `4`,
			pure1(kernel.CountRunes), pure1(func(b binary) int64 { return int64(len(b)) }), newCustomOverload(intType, newParams(anyKind), compileSizeCall)),
		defineFunction("s.contains(part)", "Whether `part` is in it.", `"pipeline".contains("pel")`, `true`, pure2(strings.Contains)),
		defineFunction("s.startsWith(part)", "Whether it starts with `part`.", `"pipeline".startsWith("pipe")`, `true`, pure2(strings.HasPrefix)),
		defineFunction("s.endsWith(part)", "Whether it ends with `part`.", `"pipeline".endsWith("pipe")`, `false`, pure2(strings.HasSuffix)),
		defineFunction("lower(s)", "In lower case, for every alphabet.", `lower("ÉTÉ")`, `"été"`, changeCase('A', unicode.ToLower)),
		defineFunction("upper(s)", "In upper case, character by character.", `upper("été")`, `"ÉTÉ"`, changeCase('a', unicode.ToUpper)),
		defineFunction("s.lowerAscii()", "With A to Z in lower case.", `"ÉTÉ".lowerAscii()`, `"ÉtÉ"`, changeCase('A', nil)),
		defineFunction("s.upperAscii()", "With a to z in upper case.", `"été".upperAscii()`, `"éTé"`, changeCase('a', nil)),
		defineFunction("s.trim()", "Without white space at either end.", `" a b ".trim()`, `"a b"`, pure1(strings.TrimSpace)),
		defineFunction("padLeft(s, width[, pad])", "Filled on the left to `width` characters, with spaces by default. A longer string is unchanged.", `padLeft("42", 5, "0")`, `"00042"`,
			fn3(func(k *kernelContext, s string, width int64, pad string) stringEnd {
				k.writePadding(s, width, pad)
				return k.writeString(s)
			}).withDefaults(space)),
		defineFunction("padRight(s, width[, pad])", "Filled on the right.", `padRight("ab", 5, ".")`, `"ab..."`,
			fn3(func(k *kernelContext, s string, width int64, pad string) stringEnd {
				k.writeString(s)
				return k.writePadding(s, width, pad)
			}).withDefaults(space)),
		defineFunction("s.charAt(i)", "The character at a position, from 0.", `"hello".charAt(1)`, `"e"`, fn2(charAt)),
		defineFunction("s.substring(from[, to])", "The characters from `from` up to `to`. It fails outside the string.", `"hello".substring(1, 3)`, `"el"`,
			fn2(func(k *kernelContext, s string, from int64) string { return s[k.findByteOffset(s, from):] }), fn3(substring)),
		defineFunction("s.indexOf(part[, from])", "Where `part` first starts, or -1.", `"banana".indexOf("an")`, `1`, fn3(indexOf).withDefaults(ofInt(0))),
		defineFunction("s.lastIndexOf(part[, from])", "Where it last starts, at or before `from`, or -1.", `"banana".lastIndexOf("an")`, `3`,
			pure2(func(s, part string) int64 { return charactersBefore(s, strings.LastIndex(s, part)) }), fn3(lastIndexOf)),
		defineFunction("s.replace(old, new[, n])", "With every `old`, or the first `n`, replaced.", `"a-b-c".replace("-", "+")`, `"a+b+c"`, fn4(replace).withDefaults(every)),
		defineFunction("s.split(separator[, n])", "The parts between separators, at most `n` of them.", `"a,b".split(",")`, `["a","b"]`,
			newCustomOverload(column.ListOf(stringType), newParams(column.String, column.String, column.Int), compileSplit).withDefaults(every)),
		defineFunction("list.join([separator])", "A list of strings as one.", `["a", "b"].join("-")`, `"a-b"`,
			newCustomOverload(stringType, newParams(column.List, column.String), compileJoin).withDefaults(column.OfStrings(""))),
		defineFunction("s.format(list)", "Fills in `%s`, `%d`, `%f`, `%e`, `%b`, `%o`, `%x` and `%X`; `%.2f` sets the places.", `"%s: %.2f".format(["tea", 2.5])`, `"tea: 2.50"`,
			newCustomOverload(stringType, newParams(column.String, anyKind), compileFormat)),
		defineFunction("strings.quote(s)", "As a string literal.", `strings.quote("a")`, `"\"a\""`, fn1(quoteLiteral)),
	}
}

// charactersBefore converts a byte offset, or -1, to a character index.
func charactersBefore(s string, offset int) int64 {
	if offset < 0 {
		return -1
	}
	return kernel.CountRunes(s[:offset])
}

// offsetOf returns the byte offset of a character index, which may be the length of s, and whether it is in range.
func offsetOf(s string, position int64) (int, bool) {
	for offset := range s {
		if position == 0 {
			return offset, true
		}
		position--
	}
	return len(s), position == 0
}

func (k *kernelContext) findByteOffset(s string, position int64) int {
	offset, ok := offsetOf(s, position)
	if !ok {
		k.failf("index out of range: %s has no position %d", quote(s), position)
	}
	return offset
}

func charAt(k *kernelContext, s string, i int64) string {
	s = s[k.findByteOffset(s, i):]
	_, size := utf8.DecodeRuneInString(s)
	return s[:size]
}

func substring(k *kernelContext, s string, from, to int64) string {
	if from > to {
		k.failf("invalid substring range: %d is after %d", from, to)
	}
	start, end := k.findByteOffset(s, from), k.findByteOffset(s, to)
	return s[min(start, end):end]
}

// searchFrom returns the byte offset at which a search starts, and whether that is before the end.
func (k *kernelContext) searchFrom(s string, from int64) (int, bool) {
	if from < 0 {
		k.findByteOffset(s, from)
	}
	offset, _ := offsetOf(s, from)
	return offset, offset < len(s)
}

func indexOf(k *kernelContext, s, part string, from int64) int64 {
	start, _ := k.searchFrom(s, from)
	if i := strings.Index(s[start:], part); i >= 0 {
		return charactersBefore(s, start+i)
	}
	return -1
}

func lastIndexOf(k *kernelContext, s, part string, from int64) int64 {
	start, inside := k.searchFrom(s, from)
	if !inside && part != "" {
		return -1
	}
	return charactersBefore(s, strings.LastIndex(s[:min(start+len(part), len(s))], part))
}

// writePadding writes the padding that extends s to width characters.
func (k *kernelContext) writePadding(s string, width int64, pad string) stringEnd {
	shortfall, out := max(width, 0)-kernel.CountRunes(s), k.out.Bytes
	switch {
	case shortfall <= 0:
	case pad == "":
		k.failf("cannot pad with the empty string")
	case k.chargeCost(int(shortfall), min(len(pad), utf8.UTFMax)):
		for each := kernel.CountRunes(pad); shortfall >= each; shortfall -= each {
			out = append(out, pad...)
		}
		rest, _ := offsetOf(pad, shortfall)
		out = append(out, pad[:rest]...)
	}
	return k.finishString(out)
}

func replace(k *kernelContext, s, old, with string, n int64) stringEnd {
	count := int64(strings.Count(s, old))
	if n >= 0 {
		count = min(count, n)
	}
	if !k.chargeCost(int(count), len(with)) {
		return 0
	}
	if old == "" {
		return k.writeString(strings.Replace(s, old, with, int(count)))
	}
	out := k.out.Bytes
	for range count {
		before, after, _ := strings.Cut(s, old)
		out, s = append(append(out, before...), with...), after
	}
	return k.finishString(append(out, s...))
}

// changeCase swaps the case of the 26 ASCII letters from first, and maps non-ASCII text with other unless that is nil.
func changeCase(first byte, other func(rune) rune) overload {
	byCharacter := fn1(func(k *kernelContext, s string) stringEnd {
		out := k.out.Bytes
		for _, r := range s {
			out = utf8.AppendRune(out, other(r))
		}
		return k.finishString(out)
	}).kernelFunc
	return newCustomOverload(stringType, newParams(column.String), func(c *call) *node {
		mapRunes := byCharacter(c)
		return c.applyKernel(stringType, func(k *kernelContext, args []*column.Vector) {
			v := args[0].Flat()
			start := v.Offsets[0]
			swapped, ascii := kernel.SwapCase(v.Bytes[start:v.Offsets[v.Len]], first)
			if !ascii && other != nil {
				mapRunes(k, args)
				return
			}
			ends := extend(&k.out.Offsets, v.Len)
			for i, end := range v.Offsets[1 : v.Len+1] {
				ends[i] = end - start
			}
			k.out.Bytes = swapped
		}, c.args[0])
	}).markInfallible()
}

func reverseText(k *kernelContext, s string) stringEnd {
	out := k.out.Bytes
	for s != "" {
		_, size := utf8.DecodeLastRuneInString(s)
		out, s = append(out, s[len(s)-size:]...), s[:len(s)-size]
	}
	return k.finishString(out)
}

func quoteLiteral(k *kernelContext, s string) stringEnd {
	out := append(k.out.Bytes, '"')
	for _, r := range s {
		if i := strings.IndexRune("\a\b\f\n\r\t\v\\\"", r); i >= 0 {
			out = append(out, '\\', `abfnrtv\"`[i])
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return k.finishString(append(out, '"'))
}
