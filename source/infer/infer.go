// Package infer determines the header, the field types and the number and date formats of
// untyped data, and parses its cells into vectors.
//
// A reader adds cells to a State. States merge in file order and resolve to a FieldParser,
// from which a Builder converts cells.
package infer

import (
	"errors"
	"fmt"
	"time"

	"edk/internal/column"
	"edk/internal/text"
)

// MaxFields is the maximum number of fields in a row, nested fields included.
const MaxFields = 16384

// Options are the source options that control inference and parsing.
type Options struct {
	Layout

	NullValues    []string
	Decimal       byte                    // '.', ',' or 0 to infer it
	DateFormat    *text.Layout            // for any field that matches it
	DateFormats   map[string]*text.Layout // by field name
	Zone          *time.Location          // of times with no offset; nil is UTC
	AmbiguousTime text.Disambiguation
	// IgnoreUnknown drops the fields and struct members that are not declared.
	IgnoreUnknown bool
	// Aliases maps a top-level field name in some files to the name that the field takes.
	Aliases map[string]string
	// Stored is the schema that a write must match. No undeclared field is then allowed.
	Stored *column.Schema
}

// A LineError is an error at one line, or row, of a file.
type LineError struct {
	Line int64
	Err  error
}

func (e *LineError) Error() string { return e.Err.Error() }
func (e *LineError) Unwrap() error { return e.Err }

func newLineError(line int64, format string, args ...any) *LineError {
	return &LineError{line, fmt.Errorf(format, args...)}
}

// ResolveTime returns the instant of m under the options timezone and ambiguous_time.
func (o *Options) ResolveTime(m text.Moment) (micros int64, nanos int16, err error) {
	micros, nanos, err = m.Resolve(o.Zone, o.AmbiguousTime)
	if err != nil && !errors.Is(err, text.ErrTimeRange) {
		err = fmt.Errorf("%w; set ambiguous_time: earlier or ambiguous_time: later", err)
	}
	return micros, nanos, err
}
