//go:build unix

package program

import (
	"os"
	"syscall"
)

func killProcessGroup(leader *os.Process) {
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL) // the group may be empty already
}
