package expr

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"strconv"
	"strings"

	"edk/internal/column"
	"edk/internal/regex"
)

func patternFunctions() []*function {
	return []*function{
		defineFunction("s.matches(re)", "Whether a regular expression (RE2 syntax) matches somewhere in it.", `"ab-12".matches("[0-9]+$")`, `true`, fn2(matches)),
		defineFunction("regexExtract(s, re[, group])", "The first match, or the group of it with that number or name. Null if there is none.", `regexExtract("ab-12", "-([0-9]+)", 1)`, `"12"`,
			fn3(extractGroup).withWrapper(checkGroup).withDefaults(ofInt(0)),
			fn3(func(k *kernelContext, s string, p *regex.Pattern, name string) string {
				if p.SubexpIndex(name) < 0 {
					k.failf("the regular expression has no group %s", quote(name))
					return ""
				}
				return extractGroup(k, s, p, int64(p.SubexpIndex(name)))
			})),
		defineFunction("regexExtractAll(s, re[, group])", "Every match, or the group of each with that number.", `regexExtractAll("a1b22", "[0-9]+")`, `["1","22"]`,
			newCustomOverload(column.ListOf(stringType), []param{{kind: column.String}, codecOf[*regex.Pattern]().param, {kind: column.Int}}, compileExtractAll).withWrapper(checkGroup).withDefaults(ofInt(0))),
		defineFunction("regexReplace(s, re, to)", "With every match replaced. In `to`, `$1`, `${name}` or `\\1` is a group and `$$` a dollar sign.",
			`regexReplace("a1b22", "([0-9]+)", "<$1>")`, `"a<1>b<22>"`, fn3(replaceMatches)),
	}
}

func parsePattern(s string) (*regex.Pattern, error) {
	const maxLength = 1 << 16
	if len(s) > maxLength {
		return nil, fmt.Errorf("a regular expression can have at most %d bytes", maxLength)
	}
	p, err := regex.Compile(s)
	if syntaxErr, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("bad regular expression: %s: %s", syntaxErr.Code, quote(syntaxErr.Expr))
	}
	return p, err
}

// mayMatch charges the cost of searching s, and reports whether s may contain a match.
func (k *kernelContext) mayMatch(p *regex.Pattern, s string) bool {
	return k.chargeCost(len(s)+1, p.InstructionCount/4+1) && p.MayMatch(s)
}

func matches(k *kernelContext, s string, p *regex.Pattern) bool {
	return k.mayMatch(p, s) && p.Matches(s)
}

func checkGroupIndex(p *regex.Pattern, group int64) error {
	if group < 0 || group > int64(p.NumSubexp()) {
		return fmt.Errorf("the regular expression has no group %d: its groups are 0 to %d", group, p.NumSubexp())
	}
	return nil
}

func checkGroup(c *call, build func(*call) *node) *node {
	s, isText := c.args[1].constantString()
	if group, ok := c.args[2].constantInt(); ok && isText {
		if p, err := parsePattern(s); err == nil && checkGroupIndex(p, group) != nil {
			c.report(c.args[2].offset, checkGroupIndex(p, group))
		}
	}
	return build(c)
}

func extractGroup(k *kernelContext, s string, p *regex.Pattern, group int64) string {
	if err := checkGroupIndex(p, group); err != nil {
		k.fail(err)
	} else if k.mayMatch(p, s) {
		if spans := p.FindFirst(s, &k.spans); spans != nil && spans[2*group] >= 0 {
			return s[spans[2*group]:spans[2*group+1]]
		}
	}
	k.setNull()
	return ""
}

// forEachMatch calls visit with the group offsets of each match in s, in order.
func (k *kernelContext) forEachMatch(p *regex.Pattern, s string, visit func(spans []int)) {
	if !k.mayMatch(p, s) {
		return
	}
	// Each search may read to the end of s, so the remaining cost limit bounds the number of searches.
	matchCost := valueCost*(2*p.NumSubexp()+6) + len(s)/64
	search, matchCount := p.NewSearch(s, &k.spans), 0
	for from := 0; ; from, matchCount = search.Spans[1], matchCount+1 {
		found, isDecided := search.Next(from)
		if !isDecided || found && search.Spans[0] == search.Spans[1] {
			break // regexp handles the special rules for empty matches
		}
		if !found || !k.chargeCost(1, matchCost) {
			return
		}
		visit(search.Spans)
	}
	for _, spans := range p.FindAllStringSubmatchIndex(s, matchCount+(k.limit-k.cost)/matchCost+1)[matchCount:] {
		if !k.chargeCost(1, matchCost) {
			return
		}
		visit(spans)
	}
}

func compileExtractAll(c *call) *node {
	patterns := getArgumentCodec[*regex.Pattern](c, 1)
	return c.applyKernel(column.ListOf(stringType), func(k *kernelContext, args []*column.Vector) {
		items, getPattern := k.out.Children[0], newRowReader(k, patterns, args[1])
		k.forEachList(func() {
			s, p, group := args[0].Str(k.operandRow(args[0])), getPattern(), args[2].Ints[k.operandRow(args[2])]
			if p == nil {
				return
			}
			if err := checkGroupIndex(p, group); err != nil {
				k.fail(err)
				return
			}
			k.forEachMatch(p, s, func(spans []int) {
				if from := spans[2*group]; from < 0 {
					items.AppendNull()
				} else {
					items.AppendString(s[from:spans[2*group+1]])
				}
			})
		})
	}, c.args...)
}

func replaceMatches(k *kernelContext, s string, p *regex.Pattern, with string) stringEnd {
	out, done := k.out.Bytes, 0
	k.forEachMatch(p, s, func(spans []int) {
		out, done = k.expandReplacement(append(out, s[done:spans[0]]...), with, p, s, spans), spans[1]
	})
	return k.finishString(append(out, s[done:]...))
}

// expandReplacement appends a replacement. Unlike regexp's own, it reads $1x as group 1 and then x.
func (k *kernelContext) expandReplacement(out []byte, to string, p *regex.Pattern, s string, span []int) []byte {
	for k.chargeCost(1, len(to)) {
		i := strings.IndexAny(to, `$\`)
		if i < 0 || i == len(to)-1 {
			return append(out, to...)
		}
		mark, rest := to[i], to[i+1:]
		out = append(out, to[:i]...)
		name := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
		to = rest[len(name):]
		if mark == '$' && rest[0] == '{' && strings.Contains(rest, "}") {
			name, to, _ = strings.Cut(rest[1:], "}")
		}
		if name == "" {
			out, to = append(out, mark), strings.TrimPrefix(rest, string(mark))
			continue
		}
		group, err := strconv.Atoi(name)
		if err != nil {
			group = p.SubexpIndex(name)
		}
		if checkGroupIndex(p, int64(group)) != nil {
			k.failf("the replacement names the group %s, which the regular expression lacks (a dollar sign is written $$)", quote(name))
			break
		}
		if from, to := span[2*group], span[2*group+1]; from >= 0 && k.chargeCost(1, to-from) {
			out = append(out, s[from:to]...)
		}
	}
	return out
}
