package source

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/text"
	"edk/source/csv"
	"edk/source/format"
	"edk/source/infer"
	"edk/template"
)

// maxHeaderRows keeps a header within the rows that a reader samples.
const maxHeaderRows = 20

// CheckOptions reports the reader options of a source that are invalid.
func CheckOptions(r template.Reading) error {
	_, err := compileOptions(r)
	return err
}

// compileOptions checks and compiles a source's reader options.
func compileOptions(r template.Reading) (*format.Options, error) {
	var diagnostics diag.List
	check := func(option template.Name, err error) {
		if err != nil && (option.Given() || option.Text != "") {
			diagnostics.Addf(option.Pos, "%w", err)
		}
	}
	layout := func(option template.Name) *text.Layout {
		l, err := text.CompileLayout(option.Text)
		if err == nil {
			err = l.CanParse()
		}
		check(option, err)
		return l
	}
	o := &format.Options{Delimiter: r.Delimiter.Text, Quote: r.Quote, Encoding: r.Encoding.Text, MergedCells: r.MergedCells, Path: r.Path.Text}
	o.Layout = infer.Layout{Header: r.Header, Skip: r.Skip, HeaderRows: r.HeaderRows, SkipFooter: r.SkipFooter}
	o.NullValues, o.DateFormats = r.NullValues, map[string]*text.Layout{}
	for _, sheet := range r.Sheet {
		if sheet.Text != "" {
			o.Sheets = append(o.Sheets, sheet.Text)
		}
	}
	if r.HeaderRows != nil && (*r.HeaderRows > maxHeaderRows || *r.HeaderRows == 0 || !o.HasHeader()) {
		diagnostics.Addf(diag.Pos{}, "header_rows must be from 1 to %d, and cannot be given with header: false", maxHeaderRows)
	}
	var err error
	o.AmbiguousTime, err = text.ParseDisambiguation(r.AmbiguousTime)
	diagnostics.Add(err)
	if r.Decimal != "" {
		o.Decimal = r.Decimal[0]
	}
	if r.DateFormat.All.Given() {
		o.DateFormat = layout(r.DateFormat.All)
	}
	for _, f := range r.DateFormat.ByField {
		o.DateFormats[f.Name.Text] = layout(f.Value)
	}
	_, err = csv.ParseDelimiter(o.Delimiter)
	check(r.Delimiter, err)
	if o.Encoding != "" {
		_, err = format.LookupEncoding(o.Encoding)
		check(r.Encoding, err)
	}
	if zone := r.Timezone.Text; zone != "" && zone != "UTC" {
		o.Zone, err = text.Zone(zone)
		check(r.Timezone, err)
	}
	return o, diagnostics.Err()
}

// selectWriteOptions returns the options that apply to a write: those that say how the source's
// values are formatted, and those that only disable a check. None of the source's applies to the wire form.
func selectWriteOptions(r template.Reading, formatName, encoding string) template.Reading {
	selected := template.Reading{Encoding: template.Name{Text: encoding}}
	if formatName == "json" {
		return selected
	}
	selected.NullValues, selected.Decimal, selected.DateFormat = r.NullValues, r.Decimal, r.DateFormat
	selected.Timezone, selected.AmbiguousTime, selected.MergedCells = r.Timezone, r.AmbiguousTime, r.MergedCells
	if r.SkipFooter != nil && *r.SkipFooter == 0 {
		selected.SkipFooter = r.SkipFooter
	}
	if r.Quote != "none" {
		selected.Quote = r.Quote
	}
	return selected
}

// fileField returns the name of the field to add, if any.
func (r *reader) fileField() string {
	if r.spec.Exact != nil {
		return ""
	}
	return r.source.FileField.Text
}

// expandsStruct reports whether a write to a plain struct comes as a row of its fields.
func (r *reader) expandsStruct() bool {
	stored := r.spec.Exact
	return stored.Plain() && stored.Fields[0].Type.Kind == column.Struct && !isJSON(r.format)
}

// listDeclaredFields lists the fields whose types are given.
func (r *reader) listDeclaredFields() (declared []infer.Declared) {
	required := map[string]bool{"value": r.source.Type != nil && r.source.Type.Required}
	for _, f := range r.source.Fields {
		if required[f.Name.Text] = f.Value.Required; f.Name.Text != r.fileField() {
			declared = append(declared, infer.Declared{Field: column.Field{Name: f.Name.Text, Type: f.Value.Type}, Required: f.Value.Required})
		}
	}
	stored := r.spec.Exact
	if stored == nil {
		return declared
	}
	fields := stored.Fields
	if r.expandsStruct() {
		fields = fields[0].Type.Fields
	}
	declared = nil
	for _, f := range fields {
		declared = append(declared, infer.Declared{Field: f, Required: required[f.Name]})
	}
	if !stored.Plain() {
		for _, name := range []string{infer.WireKey, keyName(fields)} {
			declared = append(declared, infer.Declared{Field: column.Field{Name: name, Type: text.TupleType(stored.Key)}, Required: true, Optional: true})
		}
	}
	return declared
}

func (r *reader) newState() *infer.State { return infer.NewState(&r.options.Options, r.declared) }

// withKeyFields adds to the declared fields, with the null type, those that the key
// names. Where there is no file or row to show any field, the key still has its own.
func (r *reader) withKeyFields() []infer.Declared {
	declared := slices.Clone(r.declared)
	for _, part := range r.source.Key {
		name := strings.TrimPrefix(strings.TrimSpace(part.Text), "fields.")
		isName := !strings.ContainsFunc(name, func(c rune) bool { return c != '_' && !unicode.IsLetter(c) && !unicode.IsDigit(c) })
		if isName && name != r.fileField() && !slices.ContainsFunc(declared, func(d infer.Declared) bool { return d.Name == name }) {
			declared = append(declared, infer.Declared{Field: column.Field{Name: name}})
		}
	}
	return declared
}

// resolve determines the types, and checks that the fields which the source names are there.
func (r *reader) resolve(e *infer.State) (*infer.FieldParser, error) {
	if r.spec.Exact != nil {
		return e.Resolve()
	}
	if len(e.Fields) == 0 {
		return infer.NewState(&r.options.Options, r.withKeyFields()).Resolve()
	}
	names := make([]string, len(e.Fields))
	for i, f := range e.Fields {
		names[i] = f.Name
	}
	where, somewhere := fmt.Sprintf("any of the %d files", len(r.inputs)), fmt.Sprintf("one of the %d files", len(r.inputs))
	if len(r.inputs) == 1 {
		where, somewhere = r.inputs[0].name, r.inputs[0].name
	}
	for _, in := range r.inputs {
		for _, p := range in.partitions {
			if !slices.Contains(names, p.name) {
				names = append(names, p.name)
			}
		}
	}
	var diagnostics diag.List
	need := func(name template.Name) {
		if name.Text == r.fileField() || slices.Contains(names, name.Text) || column.Lookup(r.storedType.Fields, name.Text) >= 0 {
			return
		}
		diagnostic := diagnostics.Addf(name.Pos, "there is no field %q in %s", name.Text, where).Suggest(name.Text, names)
		if i := slices.IndexFunc(names, func(s string) bool { return strings.EqualFold(s, name.Text) }); i >= 0 {
			diagnostic.Hintf("%q differs from it only by letter case", names[i])
		}
	}
	for _, f := range r.source.Fields {
		need(f.Name)
	}
	for _, f := range r.source.DateFormat.ByField {
		need(f.Name)
	}
	if name := r.source.FileField; name.Given() && slices.Contains(names, name.Text) && !r.options.IgnoreUnknown {
		diagnostics.Addf(name.Pos, "there is already a field %q in %s", name.Text, somewhere).Hintf("give file_field another name")
	}
	if err := diagnostics.Err(); err != nil {
		return nil, err
	}
	return e.Resolve()
}
