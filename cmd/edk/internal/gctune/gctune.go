// Package gctune fits Go's memory management to a process that churns through
// large vectors. It changes the whole process, so it is for a main package to call.
package gctune

import "runtime/debug"

// gcPercent is how much garbage may gather, as a percentage of what is live. Vectors hold no
// pointers, so a collection costs less than having the system supply fresh memory does.
const gcPercent = 25

// ballast is never touched, so it takes no memory. But it counts as live, which
// spaces out collections while the real heap is small.
var ballast []byte

// Tune prepares the heap for a command whose live rows stay within budget bytes.
func Tune(budget int64) {
	debug.SetGCPercent(-1)
	go func() { // a brief command need not wait for this
		ballast = make([]byte, min(budget/4, 100<<20))
		// The collector needs room above the live rows, or it would never rest.
		debug.SetMemoryLimit(max(budget+budget/4, 64<<20) + int64(len(ballast)))
		preferHugePages(min(budget/2, 768<<20))
		debug.SetGCPercent(gcPercent)
	}()
}
