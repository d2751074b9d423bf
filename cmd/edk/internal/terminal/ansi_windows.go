package terminal

import (
	"os"

	"golang.org/x/sys/windows"
)

// enableANSI asks the console to obey escape sequences, which it does not by default.
func enableANSI(f *os.File) bool {
	var mode uint32
	handle := windows.Handle(f.Fd())
	return windows.GetConsoleMode(handle, &mode) == nil &&
		windows.SetConsoleMode(handle, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
