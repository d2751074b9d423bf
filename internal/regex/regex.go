// Package regex speeds up package regexp for a pattern that is applied to many short strings, with the
// same results. A DFA decides whether ASCII text matches, and an allocation-free backtracker finds
// groups; both fall back to regexp for what they do not handle.
//
// On 23-byte strings, BenchmarkAgainstRegexp shows the DFA about 10 times as fast as regexp and the
// backtracker about 4 times. That saves about 0.8 s of CPU time for each million rows.
package regex

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"sync/atomic"
)

// A Pattern is a compiled regular expression. It is safe for concurrent use.
type Pattern struct {
	*regexp.Regexp
	// InstructionCount bounds the steps that matching takes for one byte.
	InstructionCount int

	requiredLiteral string // a substring of every match
	useCount        atomic.Int32
	getDFA          func() *dfa
	getBacktracker  func() *backtracker
}

// Compile parses a regular expression in RE2 syntax. A syntax error is a *syntax.Error.
func Compile(expression string) (*Pattern, error) {
	re, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	tree = tree.Simplify()
	program, err := syntax.Compile(tree)
	if err != nil {
		return nil, err
	}
	return &Pattern{
		Regexp: re, InstructionCount: len(program.Inst), requiredLiteral: findRequiredLiteral(tree),
		getDFA:         sync.OnceValue(func() *dfa { return newDFA(program) }),
		getBacktracker: sync.OnceValue(func() *backtracker { return newBacktracker(program) }),
	}, nil
}

// findRequiredLiteral returns the longest literal that re cannot match without.
func findRequiredLiteral(re *syntax.Regexp) (longest string) {
	switch re.Op {
	case syntax.OpLiteral:
		// A malformed byte matches U+FFFD without being it.
		if s := string(re.Rune); re.Flags&syntax.FoldCase == 0 && !strings.ContainsRune(s, '\uFFFD') {
			return s
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			if s := findRequiredLiteral(sub); len(s) > len(longest) {
				longest = s
			}
		}
	}
	return longest
}

// MayMatch is a prefilter: if it returns false, s contains no match.
func (p *Pattern) MayMatch(s string) bool {
	return len(p.requiredLiteral) < 2 || strings.Contains(s, p.requiredLiteral)
}

// frequentUseCount is the number of uses after which building a DFA or a backtracker is worth its cost.
const frequentUseCount = 64

// countUse records a use, and reports whether there have been frequentUseCount.
func (p *Pattern) countUse() bool {
	return p.useCount.Load() >= frequentUseCount || p.useCount.Add(1) >= frequentUseCount
}

// Matches reports whether s contains a match.
func (p *Pattern) Matches(s string) bool {
	if p.countUse() {
		if matched, isDecided := p.getDFA().match(s); isDecided {
			return matched
		}
	}
	return p.MatchString(s)
}

// NewSearch starts a search of s. Its Spans use *buffer, which is allocated if it has the wrong length.
func (p *Pattern) NewSearch(s string, buffer *[]int) Search {
	if !p.countUse() {
		return Search{}
	}
	if n := 2 * (p.NumSubexp() + 1); len(*buffer) != n {
		*buffer = make([]int, n)
	}
	return Search{p.getBacktracker(), s, *buffer, 32 * (len(s) + 8)} // about the steps that regexp would take
}

// FindFirst is FindStringSubmatchIndex, except that the result may be *buffer, as in NewSearch.
func (p *Pattern) FindFirst(s string, buffer *[]int) []int {
	search := p.NewSearch(s, buffer)
	switch found, isDecided := search.Next(0); {
	case !isDecided:
		return p.FindStringSubmatchIndex(s)
	case found:
		return search.Spans
	}
	return nil
}
