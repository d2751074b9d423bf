// Package xlsx reads and writes spreadsheets, one sheet at a time.
//
// It handles the sheet's XML itself. excelize, which the tests check it against,
// does not fit here: its streaming reader gives neither a cell's type nor its
// format and takes corrupt XML for the end of the sheet, and its streaming
// writer cuts numbers to 15 digits.
package xlsx

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/source/format"
)

// Limits on the parts of the archive, once unpacked.
const (
	maxSmallPart = 64 << 20 // what describes the workbook and its styles
	maxStrings   = 1 << 30  // the shared strings, which are held in memory
	maxRatio     = 200      // to the packed size, for any part that is not small
)

func newCorruptionError(what string) error { return fmt.Errorf("the XLSX file is corrupt: %s", what) }

// A workbook is the archive, and what is needed to read the cells of its sheets.
type workbook struct {
	parts   map[string]*zip.File // by lower-case name
	related []relation
	sheets  []sheet
	epoch04 bool // dates count from 1904
	styles  []numberKind
	strings *column.Vector
}

type sheet struct {
	name, part string
	isVisible  bool
}

type relation struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

// openWorkbook lists the sheets. Reading their cells also needs loadCellData.
func openWorkbook(file *format.File) (*workbook, error) {
	data, err := file.Section()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(data, data.Size())
	if err != nil {
		if head := make([]byte, 4); data.Size() > 4 {
			if _, _ = data.ReadAt(head, 0); string(head) == "\xD0\xCF\x11\xE0" {
				return nil, errors.New("this is an old .xls file or a workbook with a password; save it as .xlsx with no password")
			}
		}
		return nil, errors.New("this is not an XLSX file, or it is truncated")
	}
	archive.RegisterDecompressor(zip.Deflate, func(r io.Reader) io.ReadCloser { return flate.NewReader(r) })
	w := &workbook{parts: map[string]*zip.File{}, strings: column.New(column.String.Type(), 0)}
	for _, f := range archive.File {
		w.parts[strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(f.Name, `\`, "/"), "/"))] = f
	}
	top, err := w.readRelations("")
	if err != nil {
		return nil, err
	}
	main := findTarget(top, "/officeDocument")
	if w.related, err = w.readRelations(main); err != nil {
		return nil, err
	}
	return w, w.listSheets(main)
}

// loadCellData reads the styles and the shared strings.
func (w *workbook) loadCellData() error {
	if err := w.readStyles(findTarget(w.related, "/styles")); err != nil {
		return err
	}
	return w.readStrings(findTarget(w.related, "/sharedStrings"))
}

// open starts unpacking a part. archive/zip holds it to its stated size, and checks its sum at the end.
func (w *workbook) open(name string, limit uint64) (io.ReadCloser, error) {
	f := w.parts[strings.ToLower(name)]
	if f == nil {
		return nil, fmt.Errorf("this is not an XLSX workbook: it has no part %q", name)
	}
	if size := f.UncompressedSize64; size > limit {
		return nil, fmt.Errorf("%q decompresses to more than the limit of %d MB", name, limit>>20)
	} else if size > maxSmallPart && size/maxRatio > f.CompressedSize64 {
		return nil, fmt.Errorf("%q decompresses to more than the limit of %d times its size", name, maxRatio)
	}
	r, err := f.Open()
	if err != nil {
		return nil, newCorruptionError(err.Error())
	}
	return r, nil
}

func decode[T any](w *workbook, name string, into *T) error {
	r, err := w.open(name, maxSmallPart)
	if err != nil {
		return err
	}
	defer r.Close()
	if err = xml.NewDecoder(r).Decode(into); err == nil {
		_, err = io.Copy(io.Discard, r)
	}
	if err != nil {
		return newCorruptionError(fmt.Sprintf("%q: %.100q", name, err.Error()))
	}
	return nil
}

// readRelations returns what a part, or with no name the archive, refers to.
func (w *workbook) readRelations(part string) ([]relation, error) {
	var list struct {
		Relations []relation `xml:"Relationship"`
	}
	dir, name := path.Split(part)
	err := decode(w, dir+"_rels/"+name+".rels", &list)
	for i, r := range list.Relations {
		if !path.IsAbs(r.Target) {
			r.Target = path.Join(dir, r.Target)
		}
		list.Relations[i].Target = strings.TrimPrefix(r.Target, "/")
	}
	return list.Relations, err
}

func findTarget(relations []relation, kind string) string {
	if i := slices.IndexFunc(relations, func(r relation) bool { return strings.HasSuffix(r.Type, kind) }); i >= 0 {
		return relations[i].Target
	}
	return ""
}

// listSheets reads the worksheets and the date system from the main part.
func (w *workbook) listSheets(main string) error {
	var book struct {
		Settings struct {
			Epoch04 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := decode(w, main, &book); err != nil {
		return err
	}
	w.epoch04 = book.Settings.Epoch04
	worksheets := map[string]string{} // as against charts
	for _, r := range w.related {
		if strings.HasSuffix(r.Type, "/worksheet") {
			worksheets[r.ID] = r.Target
		}
	}
	for _, s := range book.Sheets {
		if part := worksheets[s.ID]; part != "" {
			w.sheets = append(w.sheets, sheet{s.Name, part, s.State == "" || s.State == "visible"})
		}
	}
	return nil
}

// findSheet returns the first of the selected sheets or, with none selected, the first visible one.
func (w *workbook) findSheet(selected []string) (sheet, error) {
	var names []string
	for _, s := range w.sheets {
		if len(selected) == 0 && s.isVisible || len(selected) > 0 && strings.EqualFold(s.name, selected[0]) {
			return s, nil
		}
		names = append(names, s.name)
	}
	if len(selected) == 0 {
		return sheet{}, fmt.Errorf("the workbook has no visible sheet; name one of %q with sheet", names)
	}
	if near, ok := diag.Nearest(selected[0], names); ok {
		return sheet{}, fmt.Errorf("there is no sheet %q; did you mean %q?", selected[0], near)
	}
	return sheet{}, fmt.Errorf("there is no sheet %q; the sheets are %q", selected[0], names[:min(len(names), 20)])
}

// ListSheets returns the names of the selected sheets, each once. "*" selects every visible sheet that has rows.
func ListSheets(file *format.File, selected []string) (names []string, err error) {
	w, err := openWorkbook(file)
	if err == nil {
		err = w.loadCellData()
	}
	if err != nil {
		return nil, err
	}
	add := func(s sheet) {
		if !slices.Contains(names, s.name) {
			names = append(names, s.name)
		}
	}
	for i, name := range selected {
		if name != "*" {
			s, err := w.findSheet(selected[i:])
			if err != nil {
				return nil, err
			}
			add(s)
			continue
		}
		for _, s := range w.sheets {
			// Reading the sheet reports an error, with its position.
			if c, err := w.readFirstRows(s); s.isVisible && (c != nil || err != nil) {
				add(s)
			}
		}
	}
	if names == nil {
		return nil, errors.New("every visible sheet is empty")
	}
	return names, nil
}

func (w *workbook) readStrings(name string) error {
	if name == "" || w.parts[strings.ToLower(name)] == nil {
		return nil // a cell that needs one will say so
	}
	r, err := w.open(name, maxStrings)
	if err != nil {
		return err
	}
	defer r.Close()
	for fragment, err := range splitXML(r, "si") {
		if err != nil {
			return err
		}
		s := &scanner{data: fragment}
		for s.next() {
			if s.opens("si") {
				w.strings.Bytes = s.appendRich(w.strings.Bytes)
				w.strings.EndText()
			}
		}
		if s.err != nil {
			return s.err
		}
	}
	return nil
}
