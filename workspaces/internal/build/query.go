package build

import (
	"edk/internal/column"
	"edk/internal/parallel"
	"edk/template"
)

// ReadFiles reads each path or glob as a source with default options, into a temporary table that lasts until the build is closed.
func ReadFiles(job *parallel.Job, paths []template.Name, zone string) (*Build, []column.Table, error) {
	b := New(job, bindProject(template.NewFileTemplate(paths, zone), nil, nil), Options{})
	b.Schedule(b.sources, b.ReadSource)
	if err := b.Err(); err != nil {
		_ = b.Close() // nothing was kept
		return nil, nil, err
	}
	tables := make([]column.Table, len(paths))
	for i, s := range b.sources {
		table, err := b.Table(s.Rows)
		if err != nil {
			_ = b.Close()
			return nil, nil, err
		}
		tables[i] = table
	}
	return b, tables, nil
}
