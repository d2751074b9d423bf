//go:build unix && !linux

package program

import (
	"os"
	"os/exec"
	"syscall"
)

func configureProcess(command *exec.Cmd, _ ...*os.File) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
}
