package source

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/source/arrow"
	"edk/source/csv"
	"edk/source/format"
	"edk/source/json"
	"edk/source/parquet"
	"edk/source/table"
	"edk/source/xlsx"
)

// A fileFormat is one line of the registry.
type fileFormat struct {
	name       string
	extensions []string
	read       format.Reader // nil if it can only be written
	write      format.Writer
	typed      bool // it holds nested values as such, not as JSON
}

var formats = []fileFormat{
	{name: "json", extensions: []string{".json"}, read: json.Read, write: json.Write},
	{name: "jsonl", extensions: []string{".jsonl", ".ndjson"}, read: json.ReadLines, write: json.WriteLines},
	{name: "csv", extensions: []string{".csv", ".txt", ".psv"}, read: csv.Read, write: csv.Write},
	{name: "tsv", extensions: []string{".tsv", ".tab"}, read: csv.ReadTabs, write: csv.WriteTabs},
	{name: "excel-csv", write: csv.WriteExcel},
	{name: "parquet", extensions: []string{".parquet", ".pq"}, read: parquet.Read, write: parquet.Write, typed: true},
	{name: "arrow", extensions: []string{".arrow", ".arrows", ".feather", ".ipc"}, read: arrow.Read, write: arrow.Write, typed: true},
	{name: "xlsx", extensions: []string{".xlsx", ".xlsm"}, read: xlsx.Read, write: xlsx.Write},
	{name: "table", write: table.Write},
}

func isJSON(name string) bool { return name == "json" || name == "jsonl" }

// OutputFormats lists the formats that can be written.
func OutputFormats() (names []string) {
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}

func lookupFormat(name string) (*fileFormat, error) {
	if i := slices.Index(OutputFormats(), name); i >= 0 {
		return &formats[i], nil
	}
	return nil, diag.Errorf(diag.Pos{}, "unknown format %q", name).Suggest(name, OutputFormats())
}

func lookupReader(name string) (format.Reader, error) {
	if name == "" {
		return nil, errNoFormat
	}
	f, err := lookupFormat(name)
	if err != nil {
		return nil, err
	}
	if f.read == nil {
		return nil, fmt.Errorf("the format %s is for output only", name)
	}
	return f.read, nil
}

var errNoFormat = errors.New("the extension names no format; use .csv, .tsv, .json, .jsonl, .parquet, .arrow or .xlsx, or give the format")

// FormatOf returns the format that a path's extension names, with any .gz or .zst left aside.
func FormatOf(path string) (string, error) {
	name := inferFormat(path)
	if name == "" {
		return "", errNoFormat
	}
	return name, nil
}

func compressionOf(path string) string {
	if extension := strings.ToLower(filepath.Ext(path)); extension == ".gz" || extension == ".zst" {
		return extension
	}
	return ""
}

// inferFormat returns the format that a path names, if any.
func inferFormat(path string) (name string) {
	packing := compressionOf(path)
	extension := strings.ToLower(filepath.Ext(path[:len(path)-len(packing)]))
	for _, f := range formats {
		if slices.Contains(f.extensions, extension) {
			name = f.name
		}
	}
	return name
}

// addInputs adds the input for a file or, if several sheets of a workbook are selected, one for each.
func (r *reader) addInputs(in input, file format.File, read format.Reader) error {
	add := func(in input, file format.File, options *format.Options) {
		index := len(r.inputs)
		file.Report = func(message string) { r.addMessage(index, message) }
		in.splits = func(job *parallel.Job) format.Splits { return read(job, &file, options) }
		r.inputs = append(r.inputs, in)
	}
	if sheets := r.options.Sheets; in.format != "xlsx" || len(sheets) < 2 && !slices.Contains(sheets, "*") {
		add(in, file, r.options)
		return nil
	}
	sheets, err := xlsx.ListSheets(&file, r.options.Sheets)
	if err != nil {
		return in.wrapError(err)
	}
	for _, sheet := range sheets {
		options := *r.options
		options.Sheets = []string{sheet}
		in.sheet = "[" + sheet + "]"
		in.name = file.Name + in.sheet
		add(in, file, &options)
	}
	return nil
}
