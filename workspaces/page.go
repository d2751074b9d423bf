package workspaces

import (
	"edk/internal/column"
	"edk/internal/text"
)

// A Page is a few rows formatted as text, for display. No JSON parser can round its numbers.
type Page struct {
	Stream  string      `json:"stream"`
	Version int         `json:"version"`
	Total   int         `json:"total"` // rows in the whole stream
	Fields  []FieldInfo `json:"fields"`
	// Keys has each row's key, and is empty for a plain value.
	Keys []string `json:"keys"`
	// Rows holds cells formatted as in CSV, and nil for null.
	Rows [][]*string `json:"rows"`
	// Cut reports that a cell was truncated, and ends in "…", or that rows were omitted.
	Cut bool `json:"cut,omitempty"`
}

// Page formats the rows, truncating each cell to cellBytes. It stops after the row that exceeds pageBytes.
func (r *Rows) Page(cellBytes, pageBytes int) (*Page, error) {
	p := &Page{Stream: r.Stream, Version: r.Version, Total: r.Total, Fields: []FieldInfo{}, Keys: []string{}, Rows: [][]*string{}}
	for _, f := range r.Schema.Fields {
		p.Fields = append(p.Fields, FieldInfo{Name: f.Name, Type: f.Type.String()})
	}
	var buffer []byte
	cell := func(v *column.Vector, i int) *string {
		buffer = text.Append(buffer[:0], v, i)
		s, cut := text.Clip(buffer, cellBytes)
		p.Cut, pageBytes = p.Cut || cut, pageBytes-len(s)-len(`"",`)
		return &s
	}
	for b, err := range r.Batches() {
		if err == nil {
			b, err = b.LoadOn(r.job)
		}
		if err != nil {
			return nil, err
		}
		all, err := column.Vectors(b.All())
		if err != nil {
			return nil, err
		}
		key, fields := all[:len(b.Key)], all[len(b.Key):]
		for i := range b.Len {
			if pageBytes < 0 {
				p.Cut = true
				return p, nil
			}
			if len(key) > 0 {
				p.Keys = append(p.Keys, *cell(text.Tuple(key), i))
			}
			row := make([]*string, len(fields))
			for f, v := range fields {
				if s := cell(v, i); !v.IsNull(i) {
					row[f] = s
				}
			}
			p.Rows = append(p.Rows, row)
		}
	}
	return p, nil
}
