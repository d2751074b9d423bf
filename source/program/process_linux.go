package program

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// configureProcess also makes the kernel kill the process if edk is killed, and enlarges the pipes to save context switches.
func configureProcess(command *exec.Cmd, pipes ...*os.File) {
	const pipeBytes = 1 << 20
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	for _, pipe := range pipes {
		if conn, err := pipe.SyscallConn(); err == nil {
			_ = conn.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, pipeBytes) }) // the default size also works
		}
	}
}
