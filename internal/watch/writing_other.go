//go:build !linux

package watch

// isOpenForWriting is always false on this system, which has no such query.
func isOpenForWriting(string) bool { return false }
