package sql

import (
	"fmt"
	"regexp"
	"strings"

	"edk/internal/column"
	"edk/internal/expr"
)

func listTextFunctions() functionTable {
	const text = column.String
	return functionTable{
		"~~ ~~* !~~ !~~* like_escape ilike_escape": {2, 3, translateLike},

		"lower lcase":           rename("lower", text),
		"upper ucase":           rename("upper", text),
		"starts_with prefix ^@": rename("startsWith", text, text),
		"ends_with suffix":      rename("endsWith", text, text),
		"left":                  rename("left", text, column.Int),
		"right":                 rename("right", text, column.Int),
		"md5":                   rename("md5", text),
		"sha256":                rename("sha256", text),
		"levenshtein editdist3": {2, 2, func(c *functionCall) *expr.Expr { // DuckDB counts bytes
			return c.call("levenshtein", c.call("bytes", c.getString(0)), c.call("bytes", c.getString(1)))
		}},
		"from_base64": {1, 1, func(c *functionCall) *expr.Expr {
			s := c.getString(0)
			isValid := c.call("matches", s, newString(`^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?$`))
			return c.failIf(c.call("!", isValid), "the argument of from_base64 is not padded base64", c.call("base64.decode", s))
		}},
		"reverse": {1, 1, func(c *functionCall) *expr.Expr { // DuckDB reverses grapheme clusters
			const clusterPattern = `(?s)[\pM\x{1100}-\x{11FF}\x{200C}\x{200D}\x{1F1E6}-\x{1F1FF}\x{1F3FB}-\x{1F3FF}]|\r\n.*[^\x00-\x7F]|[^\x00-\x7F].*\r\n`
			s := c.getString(0)
			return c.failIf(c.call("matches", s, newString(clusterPattern)), "reverse of text with combining characters is not supported", c.call("reverse", s))
		}},
		"length len char_length character_length array_length": {1, 1, func(c *functionCall) *expr.Expr {
			if getKind(c.args[0]) == column.List {
				return c.call("size", c.args[0])
			}
			return c.call("size", c.getString(0))
		}},
		"strlen": {1, 1, func(c *functionCall) *expr.Expr { return c.call("size", c.call("bytes", c.getString(0))) }},
		"contains": {2, 2, func(c *functionCall) *expr.Expr {
			if getKind(c.args[0]) == column.List {
				return c.callFunction("list_contains", c.args...)
			}
			return c.call("contains", c.getString(0), c.getString(1))
		}},
		"position strpos instr": {2, 2, func(c *functionCall) *expr.Expr {
			return c.call("+", c.call("indexOf", c.getString(0), c.getString(1)), newInt(1))
		}},
		"substring substr": {2, 3, func(c *functionCall) *expr.Expr {
			args := []*expr.Expr{c.getString(0), c.getArgument(1, column.Int)}
			if len(c.args) == 3 {
				args = append(args, c.getArgument(2, column.Int))
			}
			return c.call("sqlSubstring", args...)
		}},
		"replace": {3, 3, func(c *functionCall) *expr.Expr {
			s, old, replacement := c.getString(0), c.getString(1), c.getString(2)
			if constant, _ := getConstantString(old); constant != "" {
				return c.call("replace", s, old, replacement)
			}
			return c.call("replace", s, old, replacement, c.choose(c.call("==", old, newString("")), newInt(0), newInt(-1)))
		}},
		"concat": {1, variadic, func(c *functionCall) *expr.Expr {
			return c.fold("+", mapSlice(c.args, func(arg *expr.Expr) *expr.Expr { return c.call("coalesce", c.cast(arg, stringType), newString("")) })...)
		}},
		"concat_ws": {2, variadic, func(c *functionCall) *expr.Expr {
			items := mapSlice(c.args[1:], func(arg *expr.Expr) *expr.Expr { return c.cast(arg, stringType) })
			return c.call("join", c.loop("filter", c.newList(items...), c.isNotNull), c.getString(0))
		}},
		"string_split str_split split string_to_array": {2, 2, func(c *functionCall) *expr.Expr {
			s := c.getString(0)
			return c.keepIf(c.isNotNull(s), c.choose(c.call("||", c.isNull(c.args[1]), c.call("==", s, newString(""))), c.newList(s), c.call("split", s, c.getString(1))))
		}},
		"split_part": {3, 3, func(c *functionCall) *expr.Expr {
			part := c.getListItem(c.call("split", c.getString(0), c.getString(1)), c.getArgument(2, column.Int))
			return c.keepIf(c.fold("&&", mapSlice(c.args, c.isNotNull)...), c.call("coalesce", part, newString("")))
		}},
		"trim ltrim rtrim": {1, 2, translateTrim},
		"lpad rpad": {3, 3, func(c *functionCall) *expr.Expr {
			width := c.call("greatest", c.getArgument(1, column.Int), newInt(0))
			function := map[string]string{"lpad": "padLeft", "rpad": "padRight"}[c.name]
			return c.call(function, c.call("left", c.getString(0), width), width, c.getString(2))
		}},
		"repeat": {2, 2, func(c *functionCall) *expr.Expr {
			s, indexes := c.getString(0), c.call("lists.range", c.call("greatest", c.getArgument(1, column.Int), newInt(0)))
			return c.keepIf(c.isNotNull(s), c.call("join", c.loop("map", indexes, func(*expr.Expr) *expr.Expr { return s })))
		}},
		"regexp_matches": {2, 3, func(c *functionCall) *expr.Expr { return c.call("matches", c.getString(0), c.getPattern(2, "", "")) }},
		"regexp_full_match": {2, 3, func(c *functionCall) *expr.Expr {
			return c.call("matches", c.getString(0), c.getPattern(2, "^(?:", ")$"))
		}},
		"regexp_extract regexp_extract_all": {2, 4, func(c *functionCall) *expr.Expr {
			s, pattern, group := c.getString(0), c.getPattern(3, "", ""), newInt(0)
			if len(c.args) > 2 {
				group = newInt(c.requireConstantInt(2))
			}
			if c.name == "regexp_extract_all" {
				return c.call("regexExtractAll", s, pattern, group)
			}
			return c.keepIf(c.call("&&", c.isNotNull(s), c.isNotNull(pattern)), c.call("coalesce", c.call("regexExtract", s, pattern, group), newString("")))
		}},
		"nfc_normalize": rename("normalize", text),
		"->> json_extract_string": {2, 2, func(c *functionCall) *expr.Expr {
			path := c.requireConstantString(1)
			if expr.IsIdentifier(path) {
				path = "$." + path
			}
			c.rejectIf(!strings.HasPrefix(path, "$") || strings.ContainsAny(path, `*#-"`) || strings.Contains(path, ".."), "the JSON path "+path, "write it as $.a.b[0]")
			return c.call("jsonExtract", c.getString(0), newString(path))
		}},
		"encode":           rename("bytes", text),
		"decode":           rename("string", column.Bytes),
		"to_base64 base64": rename("base64.encode", column.Bytes),
		"regexp_replace":   {3, 4, translateRegexpReplace},
	}
}

func (c *functionCall) getString(index int) *expr.Expr { return c.getArgument(index, column.String) }

// getPattern returns the second argument between prefix and suffix, with the options at optionsIndex as flags.
func (c *functionCall) getPattern(optionsIndex int, prefix, suffix string) *expr.Expr {
	if optionsIndex < len(c.args) {
		for _, option := range c.requireConstantString(optionsIndex) {
			flags, ok := map[rune]string{'i': "(?i)", 'c': "(?-i)", 's': "(?s)"}[option]
			c.rejectIf(!ok && (option != 'g' || c.name != "regexp_replace"), "option "+string(option)+" of "+c.name, "use i, c, s, or g in regexp_replace")
			prefix = flags + prefix
		}
	}
	if prefix == "" {
		return c.getString(1)
	}
	return c.fold("+", newString(prefix), c.getString(1), newString(suffix))
}

func translateRegexpReplace(c *functionCall) *expr.Expr {
	s, replacement := c.getString(0), c.requireConstantString(2)
	if len(c.args) == 4 && strings.Contains(c.requireConstantString(3), "g") {
		return c.call("regexReplace", s, c.getPattern(3, "", ""), newString(c.translateReplacement(replacement, 0)))
	}
	// To replace only the first match, the pattern also consumes the text before it, and asserts that this starts the string.
	return c.call("regexReplace", s, c.getPattern(3, `\A((?s:.*?))(`, ")"), newString("${1}"+c.translateReplacement(replacement, 2)))
}

// translateReplacement converts \0 to \9 into references to the groups from firstGroup on.
func (c *functionCall) translateReplacement(replacement string, firstGroup int) string {
	var out strings.Builder
	for i := 0; i < len(replacement); i++ {
		switch char := replacement[i]; {
		case char == '$':
			out.WriteString("$$")
		case char != '\\':
			out.WriteByte(char)
		default:
			i++
			c.rejectIf(i == len(replacement) || replacement[i] < '0' || replacement[i] > '9', `a backslash in a replacement other than \0 to \9`, "use replace")
			fmt.Fprintf(&out, "${%d}", firstGroup+int(replacement[i]-'0'))
		}
	}
	return out.String()
}

func translateTrim(c *functionCall) *expr.Expr {
	class := `\p{Zs}`
	if len(c.args) == 2 {
		class = ""
		for _, char := range c.requireConstantString(1) {
			class += fmt.Sprintf(`\x{%x}`, char)
		}
	}
	if class == "" {
		return c.getString(0)
	}
	pattern := map[string]string{"ltrim": "^[%[1]s]+", "rtrim": "[%[1]s]+$", "trim": "^[%[1]s]+|[%[1]s]+$"}[c.name]
	return c.call("regexReplace", c.getString(0), newString(fmt.Sprintf(pattern, class)), newString(""))
}

func translateLike(c *functionCall) *expr.Expr {
	s, pattern, escape := c.getString(0), c.getString(1), ""
	if len(c.args) == 3 {
		if escape = c.requireConstantString(2); len(escape) > 1 {
			panic(c.errorf("ESCAPE must be one character, not %q", escape).Hintf(`write ESCAPE '\'`))
		}
	}
	if strings.HasSuffix(c.name, "*") || c.name == "ilike_escape" {
		s, pattern = c.call("lower", s), c.call("lower", pattern)
	}
	var matches *expr.Expr
	if constant, ok := getConstantString(pattern); ok {
		matches = c.matchLikePattern(s, constant, escape)
	} else {
		c.rejectIf(escape != "", "ESCAPE with a pattern that is not a constant", "use contains or starts_with")
		matches = c.call("sqlLike", s, pattern)
	}
	if c.name[0] == '!' {
		return c.call("!", matches)
	}
	return matches
}

func (b *binder) matchLikePattern(s *expr.Expr, pattern, escape string) *expr.Expr {
	if !strings.ContainsAny(pattern, escape) {
		return b.call("sqlLike", s, newString(pattern))
	}
	parts, isEscaped := []string{"^"}, false
	for _, char := range strings.Split(pattern, "") {
		switch {
		case isEscaped || char != escape && char != "%" && char != "_":
			parts, isEscaped = append(parts, regexp.QuoteMeta(char)), false
		case char == escape:
			isEscaped = true
		case char == "%":
			parts = append(parts, ".*")
		default:
			parts = append(parts, ".")
		}
	}
	if isEscaped {
		panic(b.errorf("the LIKE pattern %q ends with its escape character", pattern).Hintf("double that character"))
	}
	if parts = append(parts, "$"); parts[len(parts)-2] == ".*" {
		parts = parts[:len(parts)-2]
	}
	if len(parts) > 1 && parts[1] == ".*" {
		parts = parts[2:]
	}
	return b.call("matches", s, newString("(?s)"+strings.Join(parts, "")))
}
