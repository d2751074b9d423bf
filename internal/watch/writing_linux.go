package watch

import (
	"errors"

	"golang.org/x/sys/unix"
)

// isOpenForWriting reports whether some process has the file open for writing, in
// which case the kernel denies a read lease. It cannot tell for another user's file.
func isOpenForWriting(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd) // releases the lease
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
