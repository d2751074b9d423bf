//go:build !linux && !darwin

package boltfile

import "os"

// mappingHeadroom is 0 because on Windows a mapping extends the file.
const mappingHeadroom = 0

// unlockFile returns false, so that bbolt is closed: on Windows a mapped file cannot be resized by another process.
func unlockFile(*os.File) bool { return false }
