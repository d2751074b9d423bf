package gctune

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// preferHugePages has the heap's first bytes use huge pages, which save most page faults and
// many TLB misses, and which Go never asks for. The advice stays on a range after it is freed,
// and the heap grows into it. Call it before anything is collected: Go would clear, and so
// touch, all of a range that began on used memory.
func preferHugePages(size int64) {
	_ = unix.Madvise(make([]byte, size), unix.MADV_HUGEPAGE) // the advice is optional
	runtime.GC()
}
