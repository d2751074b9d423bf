package infer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A markState is what the files with one delimiter show about the decimal mark of one field.
// The delimiter suggests the locale, so files with another delimiter decide nothing for them.
type markState struct {
	delimiter string
	ruledOut  valueFormat
	first     sampleValue // only its position
	ambiguous sampleValue // such as 2,125
	point     sampleValue // such as 1.234, which has a decimal point by default
}

func (m markState) allows(formats valueFormat) bool { return formats&^m.ruledOut != 0 }

// SetDelimiter records the delimiter of the split whose rows the state describes.
func (e *State) SetDelimiter(delimiter byte) {
	if e.Decimal == 0 {
		e.Delimiters = string(delimiter)
	}
}

var errOtherDelimiter = errors.New("the field types were inferred from files with another delimiter")

// CheckDelimiter fails if no split with this delimiter took part in inference, which must then cover all rows.
func (r *FieldParser) CheckDelimiter(delimiter byte) error {
	if r.Decimal == 0 && strings.IndexByte(r.delimiters, delimiter) < 0 {
		return errOtherDelimiter
	}
	return nil
}

// mergeMark adds what one split of the named file shows about this field.
func (e *State) mergeMark(later *State, delimiter, file string) {
	if later.Seen&seenValue == 0 {
		return
	}
	i := slices.IndexFunc(e.marks, func(m markState) bool { return m.delimiter == delimiter })
	if i < 0 {
		i, e.marks = len(e.marks), append(e.marks, markState{delimiter: delimiter})
	}
	m := &e.marks[i]
	m.ruledOut |= later.RuledOut
	m.first.setIfEmpty(later.first[0], file)
	m.ambiguous.setIfEmpty(later.ambiguous, file)
	m.point.setIfEmpty(later.pointSample, file)
}

// checkMarks rejects a number whose reading in format only files with another delimiter decide.
func (e *State) checkMarks(format valueFormat, path string) error {
	for _, m := range e.marks {
		sample := m.ambiguous
		if format&commaFormats != 0 {
			sample = cmp.Or(sample, m.point)
		}
		if m.allows(pointFormats) && m.allows(commaFormats) && sample.cell != "" {
			return fmt.Errorf(`%s: field %q: %s could have a decimal point or a decimal comma, and files with another delimiter do not decide it; `+
				`add decimal: "." or decimal: "," if all the files have that mark, or else read them as two sources`, sample, path, sample.cell)
		}
	}
	return nil
}

// checkMixedMarks rejects a field that is a string only because files with different delimiters have different decimal marks.
func (e *State) checkMixedMarks(path string) error {
	point := slices.IndexFunc(e.marks, func(m markState) bool { return !m.allows(commaFormats) })
	comma := slices.IndexFunc(e.marks, func(m markState) bool { return !m.allows(pointFormats) })
	if point < 0 || comma < 0 || slices.ContainsFunc(e.marks, func(m markState) bool { return !m.allows(numberFormats) }) {
		return nil
	}
	return fmt.Errorf("%s: field %q has decimal commas in files with this delimiter, but decimal points in those like %s; "+
		"read the files as two sources, or declare the field as string under fields", e.marks[comma].first, path, e.marks[point].first.file)
}
