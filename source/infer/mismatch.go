package infer

import "math/bits"

// A MismatchFinder finds the cell that made a string of a field whose other cells are numbers, bools or dates.
type MismatchFinder struct {
	cellCount int
	formats   [32]struct {
		matchCount int
		firstMiss  *Mismatch
	}
	best int // index in formats of the most matches
}

// A Mismatch is a cell, and the position that was given with it.
type Mismatch struct {
	Cell     string
	Position int64
}

// mismatchSampleSize is the number of cells after which only the best format is tried.
const mismatchSampleSize = 1000

// Add examines the next cell, and reports whether further cells can change the result.
func (f *MismatchFinder) Add(cell []byte, position int64) bool {
	s, candidates := trimSpace(cell), anyFormat&^byLayout
	if isNullToken(s, Cell) {
		return true
	}
	if f.cellCount >= mismatchSampleSize {
		if !f.hasMajority() || f.formats[f.best].firstMiss != nil {
			return false
		}
		candidates &= 1 << f.best
	}
	f.cellCount++
	matches, _ := defaultOptions.matchFormats(s, Cell, candidates)
	for ; candidates != 0; candidates &= candidates - 1 {
		i := bits.TrailingZeros32(uint32(candidates))
		if format := &f.formats[i]; matches&(1<<i) != 0 {
			format.matchCount++
		} else if format.firstMiss == nil {
			format.firstMiss = &Mismatch{string(cell), position}
		}
		if f.formats[i].matchCount > f.formats[f.best].matchCount {
			f.best = i
		}
	}
	return true
}

func (f *MismatchFinder) hasMajority() bool { return 2*f.formats[f.best].matchCount >= f.cellCount }

// GetResult returns the first cell that is not in the format of at least half the cells, or nil.
func (f *MismatchFinder) GetResult() *Mismatch {
	if !f.hasMajority() {
		return nil
	}
	return f.formats[f.best].firstMiss
}
