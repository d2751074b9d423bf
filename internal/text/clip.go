package text

import "unicode/utf8"

// Clip returns s, or if it has more than limit bytes, the whole characters that fit and then "…".
func Clip[S string | []byte](s S, limit int) (clipped string, cut bool) {
	if len(s) <= limit {
		return string(s), false
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return string(s[:limit]) + "…", true
}
