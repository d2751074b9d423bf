package server

import (
	"bytes"
	"encoding/json"
	"slices"

	"edk/internal/text"
	"edk/workspaces"
)

// A diffPage is some of the rows that differ between two versions, formatted as in a workspaces.Page.
type diffPage struct {
	workspaces.DiffStat
	Fields []string    `json:"fields"`
	Rows   []rowChange `json:"rows"`
	Cut    bool        `json:"cut,omitempty"`

	size int
}

// Before and After map fields to cells. They are nil where there is no row.
type rowChange struct {
	Change string             `json:"change"`
	Key    *string            `json:"key"`
	Before map[string]*string `json:"before"`
	After  map[string]*string `json:"after"`
	// Differ names the fields that changed, which cells that were truncated might hide.
	Differ []string `json:"differ,omitempty"`
}

func getDiff(r *request) (*diffPage, error) {
	offset, limit, err := r.parsePage()
	if err != nil {
		return nil, err
	}
	done, err := r.acquireScanSlot()
	if err != nil {
		return nil, err
	}
	defer done()
	d, err := r.workspace.Diff(r, r.params.Get("stream"), r.params.Get("from"), r.params.Get("to"))
	if err != nil {
		return nil, err
	}
	defer d.Close()
	page := &diffPage{Fields: []string{}, Rows: []rowChange{}}
	if page.DiffStat, err = d.Stat(); err != nil {
		return nil, err
	}
	for change, err := range d.All() {
		switch {
		case err != nil:
			return nil, err
		case offset > 0:
			offset--
		case len(page.Rows) == limit || page.size > pageBytes:
			page.Cut = page.Cut || len(page.Rows) < limit
			return page, nil
		default:
			page.add(change)
		}
	}
	return page, nil
}

func (p *diffPage) add(c workspaces.RowChange) {
	row := rowChange{Change: c.Change, Key: p.cell(c.Key)}
	var before, after map[string]json.RawMessage
	if c.Change != "removed" {
		after, row.After = p.cells(c.After)
	}
	if c.Change != "added" {
		before, row.Before = p.cells(c.Before)
	}
	for _, name := range p.Fields {
		if c.Change == "changed" && !bytes.Equal(before[name], after[name]) {
			row.Differ = append(row.Differ, name)
		}
	}
	p.Rows = append(p.Rows, row)
}

// cells takes a JSON object apart, noting its fields in order. Anything else is the one field "value".
func (p *diffPage) cells(row json.RawMessage) (raw map[string]json.RawMessage, cells map[string]*string) {
	raw, cells = map[string]json.RawMessage{}, map[string]*string{}
	put := func(name string, value json.RawMessage) {
		if raw[name], cells[name] = value, p.cell(value); !slices.Contains(p.Fields, name) {
			p.Fields = append(p.Fields, name)
		}
		p.size += len(name)
	}
	decoder := json.NewDecoder(bytes.NewReader(row))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		put("value", row)
		return raw, cells
	}
	for decoder.More() {
		var value json.RawMessage
		name, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil {
			break // edk wrote this JSON itself
		}
		put(name.(string), value)
	}
	return raw, cells
}

// cell formats a JSON value as text, with every digit of a number.
func (p *diffPage) cell(value json.RawMessage) *string {
	s := string(value)
	if s == "" || s == "null" {
		return nil
	}
	if s[0] == '"' {
		_ = json.Unmarshal(value, &s) // edk wrote this JSON itself
	}
	s, cut := text.Clip(s, longestCell)
	p.Cut, p.size = p.Cut || cut, p.size+len(s)
	return &s
}
