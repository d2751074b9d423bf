package expr

import (
	"slices"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/kernel"
)

func unicodeFunctions() []*function {
	return []*function{
		defineFunction("left(s, n)", "The first `n` characters, or all of a shorter string. A negative `n` drops that many from the end.", `left("hello", 2)`, `"he"`, pure2(takeLeft)),
		defineFunction("right(s, n)", "The last `n` characters likewise. A negative `n` drops that many from the start.", `right("hello", 9)`, `"hello"`, pure2(takeRight)),
		defineFunction("normalize(s[, form])", "In the Unicode normalization form `NFC` (the default), `NFD`, `NFKC` or `NFKD`.", `normalize("ﬁ", "NFKC")`, `"fi"`,
			pure1(norm.NFC.String), fn2(func(_ *kernelContext, s string, form norm.Form) string { return form.String(s) })),
		defineFunction("levenshtein(a, b)", "The fewest characters to insert, delete or replace to turn `a` into `b`; for bytes, the fewest bytes.", `levenshtein("kitten", "sitting")`, `3`,
			fn2(computeEditDistance).markInfallible(),
			fn2(func(k *kernelContext, a, b binary) int64 { return computeEditDistance(k, widenBytes(a), widenBytes(b)) }).markInfallible()),
	}
}

func takeLeft(s string, n int64) string {
	if n < 0 {
		n = max(kernel.CountRunes(s)+n, 0)
	}
	if n >= int64(len(s)) {
		return s
	} else if prefix := s[:n]; utf8.RuneStart(s[n]) && kernel.CountRunes(prefix) == n { // it is ASCII
		return prefix
	}
	return s[:findCharacterOffset(s, n)]
}

func takeRight(s string, n int64) string {
	if n < 0 {
		n += kernel.CountRunes(s)
	}
	if n <= 0 {
		return ""
	} else if suffix := s[max(int64(len(s))-n, 0):]; kernel.CountRunes(suffix) == n { // it is ASCII
		return suffix
	}
	start := len(s)
	for ; n > 0 && start > 0; n -= toBit(utf8.RuneStart(s[start])) {
		start--
	}
	return s[start:]
}

func parseNormalForm(name string) (norm.Form, error) {
	names := []string{norm.NFC: "NFC", norm.NFD: "NFD", norm.NFKC: "NFKC", norm.NFKD: "NFKD"}
	if i := slices.Index(names, name); i >= 0 {
		return norm.Form(i), nil
	}
	return 0, diag.Errorf(diag.Pos{}, "unknown normalization form %s", quote(name)).Suggest(name, names)
}

// widenBytes returns a string with one character for each byte of b.
func widenBytes(b binary) string {
	if kernel.CountRunes(string(b)) == int64(len(b)) && utf8.ValidString(string(b)) {
		return string(b)
	}
	characters := make([]rune, len(b))
	for i := range len(b) {
		characters[i] = rune(b[i])
	}
	return string(characters)
}

// computeEditDistance returns the Levenshtein distance in characters.
func computeEditDistance(k *kernelContext, a, b string) int64 {
	if len(a) > len(b) {
		a, b = b, a
	}
	if 0 < len(a) && len(a) <= 64 && kernel.CountRunes(a) == int64(len(a)) {
		return computeShortEditDistance(a, b)
	}
	if !k.chargeCost(len(a), len(b)) {
		return 0
	}
	characters := []rune(a)
	distances := column.Sequence(0, len(characters)+1).Ints
	for _, other := range b {
		diagonal := distances[0]
		distances[0]++
		for i, character := range characters {
			diagonal, distances[i+1] = distances[i+1], min(diagonal+toBit(character != other), distances[i]+1, distances[i+1]+1)
		}
	}
	return distances[len(characters)]
}

// computeShortEditDistance is Myers' bit-parallel algorithm, for an ASCII pattern of 1 to 64 characters.
func computeShortEditDistance(pattern, s string) int64 {
	var masks [utf8.RuneSelf + 1]uint64 // the last is for any other character
	for i := range len(pattern) {
		masks[pattern[i]%utf8.RuneSelf] |= 1 << i
	}
	distance, last := int64(len(pattern)), uint(len(pattern)-1)
	positive, negative := ^uint64(0), uint64(0) // the vertical differences
	for _, character := range s {
		equal := masks[min(character, utf8.RuneSelf)] | negative
		zero := (equal&positive + positive) ^ positive | equal
		up, down := negative|^(zero|positive), positive&zero
		distance += int64(up>>last&1) - int64(down>>last&1)
		up, down = up<<1|1, down<<1
		positive, negative = down|^(zero|up), up&zero
	}
	return distance
}
