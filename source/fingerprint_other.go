//go:build !unix

package source

import "os"

// StatFile returns the fingerprint of a regular file, without its Name and Trusted.
func StatFile(path string) (FileFingerprint, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return FileFingerprint{}, err
	case !info.Mode().IsRegular():
		return FileFingerprint{}, errNotRegular
	}
	return FileFingerprint{Size: info.Size(), Modified: info.ModTime().UnixNano()}, nil
}
