//go:build !unix

package program

import (
	"os"
	"os/exec"
	"strconv"
)

func configureProcess(*exec.Cmd, ...*os.File) {}

// killProcessGroup kills the process tree of leader, which Windows can list only while leader is running.
func killProcessGroup(leader *os.Process) {
	// After Wait, WithHandle fails, so a reused process id is never killed.
	_ = leader.WithHandle(func(uintptr) {
		_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run()
	})
	_ = leader.Kill()
}
