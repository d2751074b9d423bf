package format

import (
	"fmt"

	"edk/source/infer"
)

// An Error is an error at one line, or row, of a file.
type Error = infer.LineError

// Errorf returns an error at line. It wraps as fmt.Errorf does.
func Errorf(line int64, format string, args ...any) error {
	return &Error{Line: line, Err: fmt.Errorf(format, args...)}
}

// NewRowLimitError reports that the row starting at line exceeds MaxRow.
func NewRowLimitError(line int64, hint string) error {
	return Errorf(line, "this row is longer than the limit of %d MB; %s", MaxRow>>20, hint)
}
