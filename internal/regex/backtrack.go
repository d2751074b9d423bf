package regex

import (
	"regexp/syntax"
	"unicode/utf8"
)

// A backtracker finds matches and their groups by trying a program's alternatives in order, with one
// byte of lookahead. Unlike regexp's backtracker it allocates nothing and keeps no visited set, so it
// abandons a search that exceeds a step budget linear in the length of the text.
type backtracker struct {
	instructions []instruction
	start        uint32
	anchored     bool
}

// An instruction is a syntax.Inst, and the bytes at which it may succeed.
type instruction struct {
	syntax.Inst
	firstBytes [endOfText + 1]bool
	loopBytes  [endOfText]bool // the bytes that a repetition consumes without a backtracking point
}

const endOfText = 256

// newBacktracker returns nil for a program too large to be worth the tables.
func newBacktracker(program *syntax.Prog) *backtracker {
	if len(program.Inst) > maxInstructions {
		return nil
	}
	l := &backtracker{make([]instruction, len(program.Inst)), uint32(program.Start), program.StartCond()&syntax.EmptyBeginText != 0}
	for pc, in := range program.Inst {
		l.instructions[pc].Inst = in
		l.instructions[pc].addFirstBytes(program, uint32(pc), new([maxInstructions]bool))
	}
	for pc := range l.instructions {
		l.markRepetition(uint32(pc))
	}
	return l
}

// markRepetition fills in loopBytes, if pc chooses between one more character and going on.
func (l *backtracker) markRepetition(pc uint32) {
	loop := &l.instructions[pc]
	if loop.Op != syntax.InstAlt {
		return
	}
	body, rest := &l.instructions[loop.Out], &l.instructions[loop.Arg]
	if body.Op < syntax.InstRune || body.Out != pc {
		return
	}
	for rest.Op == syntax.InstCapture {
		rest = &l.instructions[rest.Out]
	}
	for b := range utf8.RuneSelf {
		loop.loopBytes[b] = body.firstBytes[b] && (!rest.firstBytes[b] || rest.Op == syntax.InstMatch)
	}
}

// addFirstBytes adds the bytes that the program may read first from pc on.
func (s *instruction) addFirstBytes(program *syntax.Prog, pc uint32, seen *[maxInstructions]bool) {
	if seen[pc] {
		return
	}
	seen[pc] = true
	switch in := &program.Inst[pc]; in.Op {
	case syntax.InstFail:
	case syntax.InstAlt, syntax.InstAltMatch:
		s.addFirstBytes(program, in.Out, seen)
		s.addFirstBytes(program, in.Arg, seen)
	case syntax.InstCapture, syntax.InstNop, syntax.InstEmptyWidth:
		s.addFirstBytes(program, in.Out, seen)
	default:
		for b := range s.firstBytes {
			s.firstBytes[b] = s.firstBytes[b] || in.Op == syntax.InstMatch || b != endOfText && (b >= utf8.RuneSelf || in.MatchRune(rune(b)))
		}
	}
}

// A Search finds the matches in one text by backtracking. The zero Search decides nothing.
type Search struct {
	*backtracker
	text       string
	Spans      []int // of the last match and its groups, as regexp gives them
	stepBudget int   // the steps left; negative once the search is abandoned
}

// Next finds the first match that starts at from or later. If isDecided is false, the caller must use regexp.
func (s *Search) Next(from int) (found, isDecided bool) {
	if s.backtracker == nil {
		return false, false
	}
	for i := range s.Spans {
		s.Spans[i] = -1
	}
	text, firstBytes := s.text, &s.instructions[s.start].firstBytes
	for from <= len(text) {
		for !s.anchored && from < len(text) && !firstBytes[text[from]] {
			from++
		}
		if s.Spans[0] = from; s.evalOrNull(s.start, from, 0) {
			return true, s.stepBudget >= 0
		}
		if s.anchored || s.stepBudget < 0 {
			break
		}
		_, size := utf8.DecodeRuneInString(text[from:])
		from += max(size, 1)
	}
	return false, s.stepBudget >= 0
}

// evalOrNull reports whether the program gets from pc, at that offset, to a match.
func (s *Search) evalOrNull(pc uint32, at, depth int) bool {
	const maxDepth = 1000
	if depth > maxDepth {
		s.stepBudget = -1
	}
	instructions, text := s.instructions, s.text
	for s.stepBudget--; s.stepBudget >= 0; s.stepBudget-- {
		instruction, b, from := &instructions[pc], endOfText, at
		for ; at < len(text); at++ {
			if c := text[at]; !instruction.loopBytes[c] {
				b = int(c)
				break
			}
		}
		s.stepBudget -= at - from
		if !instruction.firstBytes[b] {
			return false
		}
		switch pc = instruction.Out; instruction.Op {
		case syntax.InstMatch:
			s.Spans[1] = at
			return true
		case syntax.InstAlt, syntax.InstAltMatch:
			if !instructions[pc].firstBytes[b] {
				pc = instruction.Arg
			} else if instructions[instruction.Arg].firstBytes[b] {
				if s.evalOrNull(pc, at, depth+1) {
					return true
				}
				pc = instruction.Arg
			}
		case syntax.InstCapture:
			before := s.Spans[instruction.Arg]
			if s.Spans[instruction.Arg] = at; s.evalOrNull(pc, at, depth+1) {
				return true
			}
			s.Spans[instruction.Arg] = before
			return false
		case syntax.InstEmptyWidth:
			if !instruction.MatchEmptyWidth(byteAt(text, at-1), byteAt(text, at)) {
				return false
			}
		case syntax.InstNop:
		default:
			size := 1
			if b >= utf8.RuneSelf {
				var r rune
				if r, size = utf8.DecodeRuneInString(text[at:]); !instruction.MatchRune(r) {
					return false
				}
			}
			at += size
		}
	}
	return false
}

// byteAt is -1 outside s. A byte suffices for an assertion, since lines and words are defined in ASCII.
func byteAt(s string, i int) rune {
	if i < 0 || i >= len(s) {
		return -1
	}
	return rune(s[i])
}
