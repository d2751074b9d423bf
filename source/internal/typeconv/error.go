package typeconv

import (
	"errors"
	"fmt"
	"slices"

	"edk/internal/column"
)

// NewRowError returns an error at a row.
func NewRowError(row int, format string, args ...any) error {
	return &column.RowError{Row: row, Err: fmt.Errorf(format, args...)}
}

// WrapRowError adds the position of a failure in a vector that starts after that many rows.
func WrapRowError(before int64, field string, err error) error {
	if failed, ok := errors.AsType[*column.RowError](err); ok {
		return fmt.Errorf("row %d, field %q: %w", before+int64(failed.Row)+1, field, failed.Err)
	}
	return fmt.Errorf("field %q: %w", field, err)
}

// WrapFieldError says which field an error is about, keeping its row.
func WrapFieldError(field string, err error) error {
	if failed, ok := errors.AsType[*column.RowError](err); ok {
		return NewRowError(failed.Row, "field %q: %w", field, failed.Err)
	}
	return err
}

// MapErrorToParentRow moves an error at a row of a list's or map's child to the row of v that holds it.
func MapErrorToParentRow(v *column.Vector, err error) error {
	if failed, ok := errors.AsType[*column.RowError](err); ok && v.Offsets != nil {
		next, _ := slices.BinarySearch(v.Offsets, uint32(failed.Row)+1)
		failed.Row = max(next-1, 0)
	}
	return err
}
