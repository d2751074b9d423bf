package source

import (
	"errors"
	"fmt"
	"time"
)

// A FileFingerprint is a file's metadata. A program such as cp -p can set
// the size and modification time, but not the change time.
type FileFingerprint struct {
	Name     string `json:"name"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	Changed  int64  `json:"changed"` // 0 where the system has no such time
	Inode    uint64 `json:"inode"`
	Device   uint64 `json:"device"`
	// Trusted is set if any later write must change the fingerprint.
	Trusted bool `json:"trusted"`
}

var errNotRegular = errors.New("it is not a regular file")

func fingerprintFile(m match) (FileFingerprint, error) {
	f, err := FingerprintFile(m.path)
	f.Name = m.shown
	return f, err
}

// FingerprintFile returns the fingerprint of a regular file, without its Name.
func FingerprintFile(path string) (FileFingerprint, error) {
	now := time.Now().UnixNano()
	f, err := StatFile(path)
	// A second write within the resolution of the file system's clock leaves the times as they were.
	resolution := 20 * time.Millisecond
	if f.Changed%int64(time.Millisecond) == 0 {
		resolution = 3 * time.Second
	}
	f.Trusted = f.Changed != 0 && now-f.Changed > int64(resolution)
	return f, err
}

// Equal compares all but Trusted.
func (f FileFingerprint) Equal(other FileFingerprint) bool {
	other.Trusted = f.Trusted
	return f == other
}

// formatVersion returns the object version of the file, which is empty unless f is Trusted.
func (f FileFingerprint) formatVersion() string {
	if !f.Trusted {
		return ""
	}
	return fmt.Sprintf("%x.%x.%x.%x.%x", f.Size, f.Modified, f.Changed, f.Inode, f.Device)
}
