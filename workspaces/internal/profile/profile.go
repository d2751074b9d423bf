// Package profile summarizes the fields of a stream and downsamples its rows for charts, in bounded memory.
package profile

import (
	"edk/internal/column"
	"edk/internal/parallel"
)

// Input is the rows to profile. Rows is iterated more than once.
type Input struct {
	Job    *parallel.Job
	Stream string // the qualified name, for error messages
	Schema column.Schema
	Rows   column.BatchStream
}
