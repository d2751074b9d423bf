//go:build !unix

package sink

// tryLock takes no lock, because Windows does not remove a file that is open.
func tryLock(string) (unlock func(), err error) { return func() {}, nil }
