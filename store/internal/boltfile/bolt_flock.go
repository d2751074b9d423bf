//go:build linux || darwin

package boltfile

import (
	"os"
	"syscall"
)

// mappingHeadroom is address space for the file to grow into before bbolt must be reopened.
const mappingHeadroom = 64 << 20

// unlockFile releases the lock that bbolt took on its descriptor, and reports whether it could.
func unlockFile(file *os.File) bool { return syscall.Flock(int(file.Fd()), syscall.LOCK_UN) == nil }
