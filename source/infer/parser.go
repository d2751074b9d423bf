package infer

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"edk/internal/column"
	"edk/internal/diag"
)

// A FieldParser says how to read a row, a field or a list's items.
type FieldParser struct {
	column.Field
	// Fields follow Type.Fields.
	Fields []*FieldParser
	// Required says that null is rejected.
	Required bool
	// Complete says, of a row or a plain struct, that every field must be there.
	Complete bool
	// Stable says, of a row, that any further rows either match this parser or
	// fail: none could be parsed and yet imply another parser.
	Stable bool

	fieldOptions
	format     valueFormat
	index      map[string]int
	delimiters string // of the files that a row was inferred from
	currency   string // the only sign that a declared number may have
	isUnified  bool   // the type is that of typed files, and not the template's
}

// Resolve returns the parser that the state of a row implies.
func (e *State) Resolve() (*FieldParser, error) {
	row := &FieldParser{fieldOptions: e.fieldOptions, Stable: len(e.Delimiters) < 2, Complete: e.Stored != nil, delimiters: e.Delimiters}
	if err := e.checkDensity("the rows"); err != nil {
		return nil, err
	}
	e.row.layoutFields, e.row.hasInferredLayoutField = nil, false
	fields := e.Fields
	if e.Stored != nil || len(fields) == 0 {
		fields = nil
		for _, d := range e.row.declared {
			if f := e.index[d.Name]; f != nil || !d.Optional {
				fields = append(fields, cmp.Or(f, e.newChild(d.Name)))
			}
		}
		row.Stable = e.Stored != nil
	}
	e.row.commas = slices.ContainsFunc(fields, func(f *State) bool {
		return f.Seen&seenCommaOutsideSemicolonFile != 0 && f.RuledOut&pointFormats == pointFormats && f.RuledOut&commaFormats != commaFormats
	})
	for _, f := range fields {
		if f.isIgnored {
			continue
		}
		r, err := f.resolve(f.Name, &row.Stable)
		if err != nil {
			return nil, err
		}
		r.Complete = e.Stored != nil && e.Stored.Plain()
		row.Fields = append(row.Fields, r)
	}
	row.setStruct()
	for _, f := range fields {
		if f.isIgnored {
			row.index[f.Name] = Ignored
		}
	}
	for alias, name := range e.Aliases {
		row.index[alias] = row.index[name]
	}
	return row, e.checkDigitLayout()
}

// checkDigitLayout rejects a source-wide date_format of digits alone that matches several fields, since ids match it too.
func (e *State) checkDigitLayout() error {
	if len(e.row.layoutFields) < 2 || !e.row.hasInferredLayoutField {
		return nil
	}
	sample := e.DateFormat.Append(nil, time.Date(2021, 11, 25, 12, 30, 45, 0, time.UTC))
	if countLeadingDigits(sample) < len(sample) {
		return nil
	}
	return fmt.Errorf("the date_format %q matches the fields %q, but its digits could also be ids; name each date field, as in date_format: {%s: %[1]q}",
		e.DateFormat, e.row.layoutFields, e.row.layoutFields[0])
}

// checkDensity rejects JSON objects whose member names are data: each name would be a column, nearly all null.
func (e *State) checkDensity(subject string) error {
	const maxSparseNames, minDensity = 1000, 0.01
	if e.IgnoreUnknown || len(e.Fields) <= maxSparseNames || float64(e.memberCount) >= minDensity*float64(len(e.Fields))*float64(e.objectCount) {
		return nil
	}
	advice := "declare the field as a map under fields, such as map<string,int>, or as string to keep its JSON text"
	if e.isRoot {
		advice = "nest them in one object and declare that as a map under fields"
	}
	return fmt.Errorf("the objects of %s have %d different names, which exceeds the limit of %d for objects that have under 1%% of them on average; if the names are data, %s",
		subject, len(e.Fields), maxSparseNames, advice)
}

// checkFormat rejects cells that match format, the field's resolved one, but may mean something else.
func (e *State) checkFormat(format valueFormat, path string) error {
	switch other := e.currencies[1]; {
	case other.cell != "":
		return fmt.Errorf("%s: field %q: %s has another currency sign than the %s of earlier rows; declare the field as string and convert it in a pipeline",
			other, path, other.cell, e.Currency)
	case format&doubleFormats != 0 && e.exponentCode.cell != "":
		return fmt.Errorf("%s: field %q: %s could be a code or a number with an exponent; declare the field under fields as string or double",
			e.exponentCode, path, e.exponentCode.cell)
	case format&numberFormats != 0:
		return e.checkMarks(format, path)
	case format == 0:
		return e.checkMixedMarks(path)
	case format == byLayout && !e.isLayoutForced:
		e.row.layoutFields = append(e.row.layoutFields, path)
		e.row.hasInferredLayoutField = e.row.hasInferredLayoutField || e.declared == nil
	}
	return nil
}

func (r *FieldParser) setStruct() {
	r.Type, r.index = column.StructOf(), make(map[string]int, len(r.Fields))
	for i, f := range r.Fields {
		r.Type.Fields, r.index[f.Name] = append(r.Type.Fields, f.Field), i
	}
}

func (e *State) resolve(path string, stable *bool) (*FieldParser, error) {
	r := &FieldParser{Field: column.Field{Name: e.Name}, fieldOptions: e.fieldOptions, currency: e.Currency}
	var err error
	switch shape := e.Seen & shapeFlags; {
	case e.isTypeFixed() || shape == seenScalar:
		err = e.resolveScalar(r, path, stable)
	case bits.OnesCount8(uint8(shape)) > 1:
		return nil, e.newMixedShapesError(path)
	case shape == seenArray:
		r.Fields = make([]*FieldParser, 1)
		if r.Fields[0], err = e.Items.resolve(path+"[]", stable); err == nil {
			r.Type = column.ListOf(r.Fields[0].Type)
		}
	case shape == seenObject:
		if err := e.checkDensity(fmt.Sprintf("field %q", path)); err != nil {
			return nil, fmt.Errorf("%s: %w", e.first[seenObject>>1], err)
		}
		for _, f := range e.Fields {
			field, err := f.resolve(path+"."+f.Name, stable)
			if err != nil {
				return nil, err
			}
			r.Fields = append(r.Fields, field)
		}
		r.setStruct()
	}
	switch {
	case err != nil:
		return nil, err
	case e.declared != nil:
		r.Required = e.declared.Required
		r.overrideType(e.declared.Type)
		return r, nil
	case e.typeConflict.cell != "":
		return nil, newTypeConflictError(path, e.typeConflict.file, e.typeConflict.cell, e.Typed, e.typedFile)
	case e.Typed.Kind == column.Null:
		return r, nil
	case e.Seen == seenScalar && e.Typed.Kind != column.String: // only NA and its like
		r.Type = column.Type{}
	}
	unified, ok := column.Unify(e.Typed, r.Type)
	if !ok {
		return nil, newTypeConflictError(path, cmp.Or(e.first[:]...).file, r.Type.String(), e.Typed, e.typedFile)
	}
	r.overrideType(unified)
	r.isUnified = true
	return r, nil
}

func newTypeConflictError(path, file, t string, other column.Type, otherFile string) error {
	return fmt.Errorf("field %q is %s in %s but %s in %s; declare one type for it under fields", path, t, file, other, otherFile)
}

func (e *State) newMixedShapesError(path string) error {
	var seen []int
	for i := range e.first {
		if e.Seen&(1<<i) != 0 {
			seen = append(seen, i)
		}
	}
	slices.SortStableFunc(seen, func(a, b int) int { return cmp.Compare(e.first[a].line, e.first[b].line) })
	names := [...]string{"a single value", "an array", "an object"}
	return fmt.Errorf("%s: field %q is %s here but %s at %s; declare it as string under fields to keep its JSON text",
		e.first[seen[1]], path, names[seen[1]], names[seen[0]], e.first[seen[0]])
}

func (e *State) resolveScalar(r *FieldParser, path string, stable *bool) error {
	fits := anyFormat &^ e.RuledOut
	open := fits
	if e.Seen&seenDecimalComma == 0 && e.Decimal != ',' && fits&pointFormats == 0 {
		fits &^= commaFormats
	}
	if e.Seen&seenValue == 0 && !e.isTypeFixed() {
		fits = 0
	}
	if exported := e.exportFormat(); exported != 0 {
		// Dates that match neither format throughout are read cell by cell, so they are ambiguous too.
		if e.exportConflict.cell != "" && (fits&exported != 0 && fits != exported || fits == 0 && exported == iso) {
			return e.newExportConflictError(path)
		}
		fits, *stable = cmp.Or(fits&^exported, fits), false
	}
	if fits == 0 && e.isTypeFixed() {
		fits = e.candidateFormats().lowest()
	}
	r.format = fits.lowest()
	if r.format&pointFormats != 0 && fits&commaFormats != 0 {
		ambiguous := e.ambiguous
		if e.row.commas {
			ambiguous = cmp.Or(ambiguous, e.pointSample)
		}
		if ambiguous.cell != "" {
			return fmt.Errorf(`%s: field %q: %s could have a decimal point or a decimal comma, and no other row decides it; add decimal: "." or decimal: ","`,
				ambiguous, path, ambiguous.cell)
		}
		*stable = *stable && !e.row.commas && e.Seen&seenSemicolonFile == 0 && e.Seen&seenValue != 0
	}
	if err := e.checkFormat(r.format, path); err != nil {
		return err
	}
	if r.format&dayFirst != 0 && fits&(r.format<<1) != 0 && e.ambiguous.cell != "" {
		mark := map[valueFormat]string{dmySlash: "/", dmyDot: ".", dmyDash: "-"}[r.format]
		return fmt.Errorf(`%s: field %q: %s could have the day or the month first, and no other row decides it; add date_format: "%%d%[4]s%%m%[4]s%%Y" or date_format: "%%m%[4]s%%d%[4]s%%Y"`,
			e.ambiguous, path, e.ambiguous.cell, mark)
	}
	switch {
	case r.format == 0:
		r.Type.Kind, *stable = column.String, *stable && (open == 0 && e.Seen&seenValue != 0 || e.isTypeFixed())
	case r.format == boolean:
		r.Type.Kind = column.Bool
	case r.format&intFormats != 0:
		r.Type.Kind = column.Int
	case r.format&doubleFormats != 0:
		r.Type.Kind = column.Double
	case e.Seen&seenTimeOfDay != 0 || e.isLayoutForced && e.layout.HasClock():
		r.Type.Kind = column.Timestamp
	default:
		r.Type.Kind = column.Date
	}
	return nil
}

func (e *State) newExportConflictError(path string) error {
	option, otherwise := "date_format", ""
	if e.exportFormat() == plainDouble {
		option, otherwise = `decimal: ","`, ", or leave out the points between thousands"
	}
	return fmt.Errorf("%s: field %q: %s is one value as stream get prints it and another by the source's %s, and no other row decides it; "+
		"write the rows as json or parquet, which keep their values%s", e.exportConflict, path, e.exportConflict.cell, option, otherwise)
}

// overrideType makes r read values of a type that was declared, or that other files gave.
func (r *FieldParser) overrideType(t column.Type) {
	if r.Type.Equal(t) && r.declared == nil {
		return
	}
	inferred, index := r.Fields, r.index
	r.declared, r.Fields = &Declared{Field: column.Field{Name: r.Name, Type: t}}, nil
	for _, f := range t.Fields {
		child := &FieldParser{Field: column.Field{Name: f.Name}, fieldOptions: fieldOptions{Options: r.Options, layout: r.DateFormat, declared: &Declared{}}}
		if i, ok := index[f.Name]; ok {
			child = inferred[i]
		} else if t.Kind == column.List && len(inferred) > 0 {
			child = inferred[0]
		}
		child.overrideType(f.Type)
		r.Fields = append(r.Fields, child)
	}
	if t.Kind == column.Struct {
		r.setStruct()
	}
	if r.Type = t; r.format == 0 {
		r.format = r.candidateFormats().lowest()
	}
}

// IsDeclared reports whether the type was given, not inferred.
func (r *FieldParser) IsDeclared() bool { return r.declared != nil }

// Ignored is the position of a field that IgnoreUnknown drops.
const Ignored = -1

// FindField returns the position of a field of a row or struct.
func (r *FieldParser) FindField(name []byte) (int, error) {
	if i, ok := r.index[string(name)]; ok {
		return i, nil
	}
	// Only inference can tell whether a variant in letter case is another file's name for a top-level field.
	isVariant := func(f *FieldParser) bool { return r.Name == "" && strings.EqualFold(f.Name, string(name)) }
	if r.IgnoreUnknown && !slices.ContainsFunc(r.Fields, isVariant) {
		return Ignored, nil
	}
	known := column.Names(r.Type.Fields)
	if near, ok := diag.Nearest(string(name), known); ok && (r.Complete || r.IsDeclared()) {
		return 0, fmt.Errorf("unknown field %q; did you mean %q?", name, near)
	}
	return 0, fmt.Errorf("unknown field %q; the fields are %q", name, known[:min(len(known), 20)])
}

// MapHeader returns the position of each of a file's fields in a row.
func (r *FieldParser) MapHeader(names []string) (at []int, err error) {
	at = make([]int, len(names))
	found := make([]bool, len(r.Fields))
	for i, name := range names {
		if at[i], err = r.FindField([]byte(name)); err != nil {
			return nil, err
		}
		if at[i] == Ignored {
			continue
		}
		if found[at[i]] {
			return nil, fmt.Errorf("the field name %q is repeated", name)
		}
		found[at[i]] = true
	}
	if i := slices.Index(found, false); i >= 0 && r.Complete {
		return nil, r.Fields[i].NewMissingError()
	}
	return at, nil
}

// NewMissingError is the error for a row that lacks the field.
func (r *FieldParser) NewMissingError() error {
	if r.Stored == nil {
		return fmt.Errorf("field %q is missing", r.Name)
	}
	return fmt.Errorf("field %q is missing; a write gives whole rows", r.Name)
}

// FindRejectedNull finds the first null in a field that may have none.
func (r *FieldParser) FindRejectedNull(v *column.Vector) (int, error) {
	if r.Required {
		for row := range v.Nulls.All() {
			return row, r.NewNullError()
		}
	}
	return 0, nil
}

// NewNullError is the error for a null in a required field.
func (r *FieldParser) NewNullError() error {
	return fmt.Errorf("field %q is null, but is declared %s!", r.Name, r.Type) //nolint:revive,staticcheck // the mark is part of the type
}

// Equal reports whether r and s read every value alike.
func (r *FieldParser) Equal(s *FieldParser) bool {
	return r.Field.Equal(s.Field) && r.format == s.format && r.currency == s.currency &&
		r.delimiters == s.delimiters && len(r.index) == len(s.index) &&
		slices.EqualFunc(r.Fields, s.Fields, (*FieldParser).Equal)
}
