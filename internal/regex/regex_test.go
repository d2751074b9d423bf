package regex

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func choose(r *rand.Rand, from []string) string { return from[r.IntN(len(from))] }

// compileFrequent compiles a pattern that uses the DFA and the backtracker from its first search.
func compileFrequent(expression string) (*Pattern, error) {
	p, err := Compile(expression)
	if err == nil {
		p.useCount.Store(frequentUseCount)
	}
	return p, err
}

func TestAgreesWithRegexp(t *testing.T) {
	r, decidedCount := rand.New(rand.NewPCG(3, 3)), 0
	parts := strings.Fields(`a b . ^ $ * + ? | ( ) [^a] \w \b (?i) (?s) (?m) {2} é \n ab (a|b$) (^b)? (a|ab) (a*) (b+?) (|a) \B \pL (?:(a)|b) (a*)+ \Q`)
	var buffer []int
	for range 3000 {
		var expression, s string
		for range 1 + r.IntN(6) {
			expression += choose(r, parts)
		}
		p, err := compileFrequent(expression)
		for i := 0; err == nil && i < 20; i++ {
			s = s[min(r.IntN(2), len(s)):] + choose(r, []string{"a", "a", "a", "b", "b", "ab", "A", "\n", " ", "é", "\xc3", "\u212a"})
			expected := p.FindStringSubmatchIndex(s)
			if got := p.FindFirst(s, &buffer); !slices.Equal(got, expected) || p.Matches(s) != (expected != nil) || expected != nil && !p.MayMatch(s) {
				t.Fatalf("%q in %q: got %v, expected %v", expression, s, got, expected)
			}
			search := p.NewSearch(s, &buffer)
			if _, isDecided := search.Next(0); isDecided {
				decidedCount++
			}
		}
	}
	if decidedCount < 20000 {
		t.Errorf("the backtracker decided only %d searches", decidedCount)
	}
}

func TestBacktrackerStopsAtItsStepBudget(t *testing.T) {
	for expression, s := range map[string]string{`(a|aa)+$`: strings.Repeat("a", 100) + "b", `(.)*`: strings.Repeat("a", 1<<16), `(a*)*b`: "aab"} {
		p, _ := compileFrequent(expression)
		search := p.NewSearch(s, new([]int))
		if found, isDecided := search.Next(0); isDecided && (!found || !slices.Equal(search.Spans, p.FindStringSubmatchIndex(s))) {
			t.Errorf("%q did not fall back to regexp", expression)
		}
	}
}

func BenchmarkAgainstRegexp(b *testing.B) {
	r, texts := rand.New(rand.NewPCG(1, 1)), make([]string, 1024)
	for i := range texts {
		texts[i] = fmt.Sprintf("User-%d@example.org", r.IntN(1e6))
	}
	var buffer []int
	for _, expression := range []string{`^U.*-[0-4]+@`, `([0-9]+)@.*g$`, `[0-9]+`} {
		p, _ := compileFrequent(expression)
		for _, engine := range []struct {
			name   string
			search func(s string)
		}{
			{"match/regex", func(s string) { p.Matches(s) }},
			{"match/regexp", func(s string) { p.MatchString(s) }},
			{"find/regex", func(s string) { p.FindFirst(s, &buffer) }},
			{"find/regexp", func(s string) { p.FindStringSubmatchIndex(s) }},
		} {
			b.Run(expression+"/"+engine.name, func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					engine.search(texts[i%len(texts)])
				}
			})
		}
	}
}
