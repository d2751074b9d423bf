package infer

import (
	"bytes"
	"unicode"
)

// stripAccounting rewrites $1,400.00, ($30.00) or 1.234,56- as a number with at most a leading minus,
// and returns any currency sign. It returns any other s unchanged.
func stripAccounting(s []byte) (number, currency []byte) {
	first := bytes.IndexFunc(s, isDigitOrMark)
	end := bytes.LastIndexFunc(s, isDigitOrMark) + 1
	if first < 0 || end == len(s) && (first == 0 || first == 1 && s[0] == '-') {
		return s, nil
	}
	prefix, suffix, negations := s[:first], s[end:], 0
	if bytes.Count(prefix, []byte("(")) == 1 && bytes.Count(suffix, []byte(")")) == 1 {
		negations++
	} else if bytes.ContainsAny(s, "()") {
		return s, nil
	}
	for _, affix := range [...][]byte{prefix, suffix} {
		negations += bytes.Count(affix, []byte("-")) + bytes.Count(affix, []byte("−"))
		sign := bytes.Trim(affix, "()-− \u00a0\u202f")
		if len(sign) == 0 {
			continue
		}
		if currency != nil || !isCurrencySign(sign) {
			return s, nil
		}
		currency = sign
	}
	switch {
	case negations > 1 || bytes.IndexByte(prefix, ')') >= 0 || bytes.IndexByte(suffix, '(') >= 0:
		return s, nil
	case negations == 1:
		return append([]byte{'-'}, s[first:end]...), currency
	}
	return s[first:end], currency
}

func isDigitOrMark(r rune) bool { return '0' <= r && r <= '9' || r == '.' || r == ',' }

// isCurrencySign reports whether s is one currency symbol, perhaps after capitals as in R$ or US$.
func isCurrencySign(s []byte) bool {
	symbol := []rune(string(bytes.TrimLeft(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")))
	return len(symbol) == 1 && unicode.Is(unicode.Sc, symbol[0])
}

// stripDeclared is stripAccounting for the cells of a field declared as a number. Others are unchanged.
func (r *fieldOptions) stripDeclared(s []byte, style Style) (number, currency []byte) {
	if !r.isDeclaredNumber() || style == Value {
		return s, nil
	}
	return stripAccounting(s)
}

func (r *fieldOptions) isDeclaredNumber() bool {
	return r.declared != nil && r.declared.Type.Kind.Numeric()
}
