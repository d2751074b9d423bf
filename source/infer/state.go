package infer

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"edk/internal/column"
	"edk/internal/text"
)

// State is what the values seen so far imply about the type of a row, a field or
// the items of a list. Merging the states of splits in order gives the same result
// wherever the splits end. It marshals as JSON, which Merge accepts again.
type State struct {
	Name       string      `json:"name,omitempty"`
	RuledOut   valueFormat `json:"ruledOut,omitempty"`
	Seen       seenFlags   `json:"seen,omitempty"`
	Typed      column.Type `json:"typed,omitzero"`       // from files that store types
	Fields     []*State    `json:"fields,omitempty"`     // of objects
	Items      *State      `json:"items,omitempty"`      // of arrays
	Currency   string      `json:"currency,omitempty"`   // the sign in a declared number
	Delimiters string      `json:"delimiters,omitempty"` // of the files, in the root state

	fieldOptions
	row       *rowState
	isIgnored bool // an undeclared field under IgnoreUnknown
	isRoot    bool // the state describes the row itself
	index     map[string]*State

	first          [3]sampleValue // of each shape
	ambiguous      sampleValue    // a cell that has two readings
	pointSample    sampleValue    // such as 1.234, which has a decimal point unless its file has decimal commas
	exportConflict sampleValue    // a cell of a write to which the options and stream get give different values
	typeConflict   sampleValue    // a stored type that does not unify with Typed
	exponentCode   sampleValue    // such as 12E3
	currencies     [2]sampleValue // the first cell with Currency, and the first with another sign
	typedFile      string         // the first file that gave Typed
	marks          []markState

	objectCount, memberCount int // of JSON objects

	group    *nameGroup // set by Merge, for a top-level field
	lastFile string     // the latest file that has the field
}

// seenFlags are properties that at least one value had.
type seenFlags uint16

const (
	seenScalar seenFlags = 1 << iota
	seenArray
	seenObject
	seenValue                     // a scalar that no column takes for null
	seenTimeOfDay                 // a time of day
	seenDecimalComma              // an unambiguous decimal comma
	seenSemicolonFile             // a cell of a semicolon file
	seenCommaOutsideSemicolonFile // such a decimal comma in a file without semicolons

	shapeFlags = seenScalar | seenArray | seenObject
)

// A sampleValue is a value to show in a message.
type sampleValue struct {
	file, cell string
	line       int64
}

func (w sampleValue) String() string {
	if w.line == 0 {
		return w.file
	}
	return fmt.Sprintf("%s:%d", w.file, w.line)
}

// setIfEmpty sets an empty sample to a later one, which is from the named file unless it names another.
func (w *sampleValue) setIfEmpty(later sampleValue, file string) {
	if *w == (sampleValue{}) && later != *w {
		later.file = cmp.Or(later.file, file)
		*w = later
	}
}

// rowState is shared by all the state for a row.
type rowState struct {
	declared               []Declared
	byName                 map[string]*Declared
	fields                 int
	groups                 map[string]*nameGroup // by FoldName
	layoutFields           []string              // the fields that resolved to the source-wide date_format
	hasInferredLayoutField bool                  // the type of one of them is not declared
	hasMisfit              bool                  // some cell fits no format of its declared type
	commas                 bool                  // some field has decimal commas in a file without semicolons
}

// NewState returns the state for a row, before any has been seen.
func NewState(options *Options, declared []Declared) *State {
	row := &rowState{declared: declared, byName: make(map[string]*Declared, len(declared))}
	for i, d := range declared {
		row.byName[d.Name] = &declared[i]
	}
	return &State{fieldOptions: fieldOptions{Options: options}, row: row, isRoot: true}
}

func (e *State) newChild(name string) *State {
	c := &State{Name: name, fieldOptions: fieldOptions{Options: e.Options, layout: e.DateFormat}, row: e.row}
	if e.isRoot {
		if layout := e.DateFormats[name]; layout != nil {
			c.layout, c.isLayoutForced = layout, true
		}
		c.declared = e.row.byName[name]
		c.isIgnored = e.IgnoreUnknown && c.declared == nil
	}
	c.RuledOut = anyFormat &^ (c.candidateFormats() | c.exportFormat())
	return c
}

// GetField returns the state for a field of a row or object.
func (e *State) GetField(name []byte) (*State, error) {
	if f := e.index[string(name)]; f != nil {
		return f, nil
	}
	if canonical, ok := e.Aliases[string(name)]; ok && e.isRoot {
		return e.GetField([]byte(canonical))
	}
	if e.row.fields++; e.row.fields > MaxFields {
		return nil, ErrTooManyFields
	}
	if e.index == nil {
		e.index = map[string]*State{}
	}
	f := e.newChild(string(name))
	e.Fields, e.index[f.Name] = append(e.Fields, f), f
	return f, nil
}

// ErrTooManyFields rejects a row with more than MaxFields.
var ErrTooManyFields = fmt.Errorf("there are more than the limit of %d fields", MaxFields)

// GetFields returns the state for each of a file's fields.
func (e *State) GetFields(names []string) (fields []*State, err error) {
	fields = make([]*State, len(names))
	for i, name := range names {
		if fields[i], err = e.GetField([]byte(name)); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// IsDeclared reports whether the template gives the type, or ignores the field.
func (e *State) IsDeclared() bool { return e.declared != nil || e.isIgnored }

// HasMisfit reports whether some cell of the row's state cannot have its declared type.
func (e *State) HasMisfit() bool { return e.row.hasMisfit }

// IsDeclaredNumber reports whether the template declares a numeric type.
func (e *State) IsDeclaredNumber() bool { return e.isDeclaredNumber() }

// IsText reports whether no further scalar can matter.
func (e *State) IsText() bool {
	return e.isIgnored || e.RuledOut == anyFormat && (e.Seen&seenValue != 0 || e.declared != nil) && e.exportFormat() == 0
}

func (e *State) recordShape(shape seenFlags, line int64) {
	if e.Seen&shape == 0 {
		e.Seen |= shape
		e.first[shape>>1].line = line
	}
}

// AddObject records an object, whose members go to Field.
func (e *State) AddObject(line int64) { e.recordShape(seenObject, line) }

// CountObject records the number of members of one JSON object.
func (e *State) CountObject(memberCount int) {
	e.objectCount++
	e.memberCount += memberCount
}

// addCurrency records a cell that has a currency sign.
func (e *State) addCurrency(currency string, sample sampleValue, file string) {
	if e.Currency = cmp.Or(e.Currency, currency); currency == e.Currency {
		e.currencies[0].setIfEmpty(sample, file)
	} else {
		e.currencies[1].setIfEmpty(sample, file)
	}
}

// AddArray records an array, and returns the state for its items.
func (e *State) AddArray(line int64) *State {
	if e.recordShape(seenArray, line); e.Items == nil {
		e.Items = e.newChild(e.Name)
	}
	return e.Items
}

// AddType records a type that a file gives.
func (e *State) AddType(t column.Type, file string) {
	if unified, ok := column.Unify(e.Typed, t); !ok {
		e.typeConflict = cmp.Or(e.typeConflict, sampleValue{file: file, cell: t.String()})
	} else if e.Typed = unified; t.Kind != column.Null {
		e.typedFile = cmp.Or(e.typedFile, file)
	}
}

// Add records a scalar that is not null. An empty one is the empty string.
func (e *State) Add(s []byte, style Style, line int64) {
	if e.IsText() || e.isNullValue(s) {
		return
	}
	e.recordShape(seenScalar, line)
	if style != JSONString {
		s = trimSpace(s)
	}
	if isNullToken(s, style) {
		return
	}
	if e.isStoredAsText(style) && isNonFinite(s) { // a double only among numbers
		e.RuledOut |= anyFormat &^ doubleFormats
		return
	}
	cell := s
	s, currency := e.stripDeclared(s, style)
	if currency != nil && string(currency) != e.Currency && e.currencies[1].cell == "" {
		e.addCurrency(string(currency), sampleValue{cell: text.Quote(cell), line: line}, "")
	}
	open, exported := anyFormat&^e.RuledOut, e.exportFormat()
	if exported == plainDouble && style == SemicolonCell { // stream get prints no such file
		open &^= exported
	}
	fits, clock := e.matchFormats(s, style, open)
	if fits == 0 && e.isTypeFixed() {
		if other, _ := e.matchFormats(s, style, e.candidateFormats()|exported); other == 0 {
			e.row.hasMisfit = true
			return // parsing reports the error and its position
		}
	}
	e.RuledOut, e.Seen = anyFormat&^fits, e.Seen|seenValue
	if clock {
		e.Seen |= seenTimeOfDay
	}
	if style == SemicolonCell {
		e.Seen |= seenSemicolonFile
	}
	if exported != 0 && e.exportConflict.cell == "" && e.conflictsWithExport(s, style) {
		e.exportConflict = sampleValue{cell: text.Quote(s), line: line}
	}
	if style == Value || fits&plainInt != 0 {
		return
	}
	if fits&doubleFormats != 0 && e.declared == nil && e.exponentCode.cell == "" && isExponentCode(s) {
		e.exponentCode = sampleValue{cell: text.Quote(s), line: line}
	}
	isAmbiguous := fits&dayFirst<<1&fits != 0
	if fits&commaFormats != 0 {
		comma, point := bytes.IndexByte(s, ',') >= 0, bytes.IndexByte(s, '.') >= 0
		switch {
		case style == SemicolonCell:
			if e.Seen&seenDecimalComma == 0 && (e.declared != nil || !isIPAddress(s)) {
				e.Seen |= seenDecimalComma
			}
		case comma && (point || style != CommaCell || e.declared != nil):
			e.Seen |= seenDecimalComma | seenCommaOutsideSemicolonFile
		case point && fits&pointFormats != 0 && e.pointSample.cell == "":
			e.pointSample = sampleValue{cell: text.Quote(s), line: line}
		}
		isAmbiguous = fits&pointFormats != 0 && (comma || point && style == SemicolonCell)
	}
	if isAmbiguous && e.ambiguous.cell == "" {
		e.ambiguous = sampleValue{cell: text.Quote(s), line: line}
	}
}

// Merge adds the state of later rows, which are from the named file.
func (e *State) Merge(later *State, file string) error {
	e.RuledOut |= later.RuledOut
	e.Seen |= later.Seen
	e.objectCount += later.objectCount
	e.memberCount += later.memberCount
	e.AddType(later.Typed, cmp.Or(later.typedFile, file))
	e.ambiguous.setIfEmpty(later.ambiguous, file)
	e.pointSample.setIfEmpty(later.pointSample, file)
	e.exportConflict.setIfEmpty(later.exportConflict, file)
	e.typeConflict.setIfEmpty(later.typeConflict, file)
	e.exponentCode.setIfEmpty(later.exponentCode, file)
	for i, sample := range later.first {
		e.first[i].setIfEmpty(sample, file)
	}
	if later.Currency != "" {
		e.addCurrency(later.Currency, later.currencies[0], file)
		e.currencies[1].setIfEmpty(later.currencies[1], file)
	}
	if !strings.Contains(e.Delimiters, later.Delimiters) {
		e.Delimiters += later.Delimiters
	}
	for _, f := range later.Fields {
		own, err := e.GetField([]byte(f.Name))
		if err != nil {
			return err
		}
		if err := own.Merge(f, file); err != nil {
			return err
		}
		if e.isRoot {
			own.mergeMark(f, later.Delimiters, file)
			e.row.recordName(own, file)
		}
	}
	if later.Items != nil {
		return e.AddArray(0).Merge(later.Items, file)
	}
	return nil
}

// HasEmptyField reports whether some field has shown no value yet.
func (e *State) HasEmptyField() bool {
	if !e.isRoot && e.Seen == 0 && e.Typed.Kind == column.Null && !e.IsDeclared() {
		return true
	}
	return slices.ContainsFunc(e.Fields, (*State).HasEmptyField) || e.Items != nil && e.Items.HasEmptyField()
}
