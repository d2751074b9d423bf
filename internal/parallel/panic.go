package parallel

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// panicSite names the innermost frames of the panic being recovered: enough
// for a bug report, without a stack dump.
func panicSite() string {
	var pcs [32]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(3, pcs[:])])
	var sites []string
	for more := true; more && len(sites) < 4; {
		var f runtime.Frame
		if f, more = frames.Next(); !strings.HasPrefix(f.Function, "runtime.") {
			sites = append(sites, fmt.Sprintf("%s:%d", path.Base(f.File), f.Line))
		}
	}
	return strings.Join(sites, " < ")
}
