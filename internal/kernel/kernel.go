// Package kernel holds the loops over plain slices that expressions, encodings and accumulators spend their
// time in. It knows nothing of types, nulls or errors. A function with an out parameter writes len(out)
// results; out may be an input, but must not otherwise overlap one.
//
// On amd64 with AVX2, generated assembly processes a prefix of the input, and the Go loop that defines the
// function does the rest. The results have the same bits either way. The build tag purego omits the assembly.
package kernel

//go:generate go run ./generate -out vector_amd64.s

import (
	"strings"
	"unsafe"
)

// Allocate returns n elements with arbitrary values, all of which the caller must overwrite.
// It saves the pass in which make clears them.
func Allocate[T ~byte | ~int16 | ~int32 | ~uint32 | ~int64 | ~float64](n int) []T {
	size := n * int(unsafe.Sizeof(T(0)))
	if size < 1024 {
		return make([]T, n)
	}
	var uncleared strings.Builder // the standard library's only allocator that does not clear
	uncleared.Grow(size)
	uncleared.WriteByte(0)
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.StringData(uncleared.String()))), n)
}

// reinterpret returns the memory of s as elements of another type of the same size.
func reinterpret[To, From any](s []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), len(s))
}
