package regex

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// A dfa runs a regular expression over ASCII text with one table lookup
// a byte, which is many times faster than regexp. It is nil for an expression
// that it cannot handle, and it leaves other text to regexp too.
type dfa struct {
	next    [][utf8.RuneSelf]uint8 // by state and byte
	matched []bool                 // whether a match ends on entering that state
	atEnd   []bool                 // whether one would if the text ended there
}

const (
	stateDead = iota
	stateStart
)

// maxInstructions is the size past which a program is left to regexp.
const maxInstructions = 256

// threads are the instructions that wait for the next byte or for the end, in priority order.
type threads struct {
	program *syntax.Prog
	waiting []byte
	seen    [maxInstructions]bool
	matched bool
}

// add follows an instruction as far as it goes without input. Threads of lower priority than a match are dropped.
func (t *threads) add(pc uint32, assertions syntax.EmptyOp) {
	if t.seen[pc] || t.matched {
		return
	}
	t.seen[pc] = true
	switch in := &t.program.Inst[pc]; in.Op {
	case syntax.InstMatch:
		t.matched = true
	case syntax.InstAlt, syntax.InstAltMatch:
		t.add(in.Out, assertions)
		t.add(in.Arg, assertions)
	case syntax.InstCapture, syntax.InstNop:
		t.add(in.Out, assertions)
	case syntax.InstEmptyWidth:
		if required := syntax.EmptyOp(in.Arg); required&^assertions == 0 {
			t.add(in.Out, assertions)
		} else if required&syntax.EmptyBeginText == 0 {
			t.waiting = append(t.waiting, byte(pc))
		}
	case syntax.InstFail:
	default:
		t.waiting = append(t.waiting, byte(pc))
	}
}

func newDFA(program *syntax.Prog) *dfa {
	const supportedAssertions = syntax.EmptyBeginText | syntax.EmptyEndText
	if len(program.Inst) > maxInstructions || slices.ContainsFunc(program.Inst, func(in syntax.Inst) bool {
		return in.Op == syntax.InstEmptyWidth && syntax.EmptyOp(in.Arg)&^supportedAssertions != 0
	}) {
		return nil
	}
	type state struct {
		waiting string
		matched bool
	}
	first := threads{program: program}
	if first.add(uint32(program.Start), syntax.EmptyBeginText); first.matched {
		return nil // regexp handles empty matches
	}
	a, states := &dfa{}, []state{stateDead: {}, stateStart: {waiting: string(first.waiting)}}
	stateIDs := map[state]int{{}: stateDead}
	for i := 0; i < len(states); i++ {
		if len(states) > 256 {
			return nil
		}
		end := threads{program: program, matched: states[i].matched}
		for _, pc := range []byte(states[i].waiting) {
			end.add(uint32(pc), syntax.EmptyEndText)
		}
		var row [utf8.RuneSelf]uint8
		for b := 0; b < len(row) && i != stateDead && !states[i].matched; b++ {
			t := threads{program: program}
			for _, pc := range []byte(states[i].waiting) {
				if in := &program.Inst[pc]; in.Op != syntax.InstEmptyWidth && in.MatchRune(rune(b)) {
					t.add(in.Out, 0)
				}
			}
			t.add(uint32(program.Start), 0)
			next := state{string(t.waiting), t.matched}
			if _, exists := stateIDs[next]; !exists {
				stateIDs[next], states = len(states), append(states, next)
			}
			row[b] = uint8(stateIDs[next])
		}
		a.next, a.matched, a.atEnd = append(a.next, row), append(a.matched, states[i].matched), append(a.atEnd, end.matched)
	}
	return a
}

// match reports whether s holds a match, if the DFA can decide.
func (a *dfa) match(s string) (matched, isDecided bool) {
	if a == nil || s == "" {
		return false, false
	}
	state := uint8(stateStart)
	for i := 0; i < len(s) && state != stateDead && !a.matched[state]; i++ {
		if s[i] >= utf8.RuneSelf {
			return false, false
		}
		state = a.next[state][s[i]]
	}
	return a.atEnd[state], true
}
