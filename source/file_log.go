package source

import (
	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
)

// A FileStatus is the part of a loadedFile that can change while its content does not.
type FileStatus struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"` // absentVersion if the file no longer exists
	FileID  string `json:"file_id,omitempty"`
}

// A digest identifies some decompressed bytes.
type digest struct{ size, hash int64 }

const absentVersion = "absent"

// A loadedFile is an entry of the file log, which says how much of each file an accumulating source has loaded.
type loadedFile struct {
	FileStatus
	digest

	id      int64 // ascends from 1 in load order; a file gets a new one each time it is loaded
	format  string
	end     format.Position // of the terminated rows; the offset is -1 if the format cannot grow
	warning string          // why an unterminated last line was not loaded
}

func (f *loadedFile) listStrings() []*string {
	return []*string{&f.Name, &f.Version, &f.FileID, &f.format, &f.warning}
}

func (f *loadedFile) listInts() []*int64 {
	return []*int64{&f.size, &f.hash, &f.end.Offset, &f.end.Line}
}

// FileLogSchema returns the schema of the file log. Its fields follow listStrings and listInts.
func FileLogSchema() column.Schema {
	schema := column.Schema{Key: []column.Field{{Type: column.Int.Type()}}}
	for _, name := range []string{"name", "version", "file_id", "format", "warning"} {
		schema.Fields = append(schema.Fields, column.Field{Name: name, Type: column.String.Type()})
	}
	for _, name := range []string{"size", "hash", "end_offset", "end_line"} {
		schema.Fields = append(schema.Fields, column.Field{Name: name, Type: column.Int.Type()})
	}
	return schema
}

// decodeFileLog returns the entries of table, which may be nil.
func decodeFileLog(job *parallel.Job, table column.Table) (files []*loadedFile, err error) {
	if table == nil {
		return nil, nil
	}
	err = parallel.Each(job, table.Scan(), func(b *column.Batch) error {
		vectors, err := column.Vectors(b.All())
		for row := 0; row < b.Len && err == nil; row++ {
			f := &loadedFile{id: vectors[0].Ints[row]}
			strings := f.listStrings()
			for i, s := range strings {
				*s = vectors[1+i].Str(row)
			}
			for i, n := range f.listInts() {
				*n = vectors[1+len(strings)+i].Ints[row]
			}
			files = append(files, f)
		}
		return err
	})
	return files, err
}

func encodeFileLog(files []*loadedFile) *column.Batch {
	ids := column.New(column.Int.Type(), len(files))
	var vectors []*column.Vector
	for _, field := range FileLogSchema().Fields {
		vectors = append(vectors, column.New(field.Type, len(files)))
	}
	for _, f := range files {
		ids.AppendInt(f.id)
		strings := f.listStrings()
		for i, s := range strings {
			vectors[i].AppendString(*s)
		}
		for i, n := range f.listInts() {
			vectors[len(strings)+i].AppendInt(*n)
		}
	}
	return &column.Batch{Len: len(files), Key: column.Columns(ids), Fields: column.Columns(vectors...)}
}
