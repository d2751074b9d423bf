//go:build unix

package source

import "golang.org/x/sys/unix"

// StatFile returns the fingerprint of a regular file, without its Name and Trusted.
func StatFile(path string) (FileFingerprint, error) {
	var s unix.Stat_t
	switch err := unix.Stat(path, &s); {
	case err != nil:
		return FileFingerprint{}, err
	case s.Mode&unix.S_IFMT != unix.S_IFREG:
		return FileFingerprint{}, errNotRegular
	}
	//nolint:unconvert // the types differ between systems
	return FileFingerprint{Size: s.Size, Modified: s.Mtim.Nano(), Changed: s.Ctim.Nano(), Inode: s.Ino, Device: uint64(s.Dev)}, nil
}
