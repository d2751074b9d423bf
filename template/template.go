// Package template reads template files into declarations that know where
// they were written.
//
// The declaration structs are the grammar. A field's `key` tag names its YAML
// key and says whether it is required; `enum`, `default` and `doc` say the rest.
// The parser, the JSON Schema and the canonical definitions all follow them.
package template

import (
	"time"

	"edk/internal/column"
	"edk/internal/diag"
)

// A Template is everything that a template file and its includes declare, in
// the order written.
type Template struct {
	Sources   []*Source
	Pipelines []*Pipeline
	Sinks     []*Sink
	Tests     []*Test
	Vars      []*Var
	Functions *Functions // nil if there are none
	// RequiredVars names the variables that have no usable default.
	RequiredVars []Name
	// Timezone is the top-level timezone, which each source and pipeline also holds as DefaultZone.
	Timezone  Name
	Notify    *Notify    // nil if there is no webhook
	Retention *Retention // nil keeps every version
	// HasAmbiguousZones says that some source has an AmbiguousZone.
	HasAmbiguousZones bool
	// Files holds the root file and then the included ones. Restore rebuilds
	// the template from them.
	Files []*diag.File

	zone    *time.Location // of Timezone; nil is UTC
	streams map[string]Ref
	// partial says that a file could not be read, so an unknown name may be declared there.
	partial bool
}

// A Name is a piece of text and where it was written. The zero Name was not written.
type Name struct {
	Text string
	Pos  diag.Pos
}

// Given reports whether the name was written, even as "".
func (n Name) Given() bool { return n != Name{} }

// Texts returns the text of each name.
func Texts(names []Name) []string {
	texts := make([]string, len(names))
	for i, n := range names {
		texts[i] = n.Text
	}
	return texts
}

// A Decl is what sources, pipelines, sinks and tests have in common.
type Decl struct {
	Name        Name
	Description string `key:"description" doc:"Free text for readers. Changing it rebuilds nothing."`
	// Dir is the directory that the declaration's relative paths start from: that
	// of its file, as seen from the working directory of Load.
	Dir string
	// DefaultZone is the template's top-level timezone, or empty if it has none.
	DefaultZone string
	// Broken says that an error in the declaration has been reported. Whatever
	// depends on it should be passed over in silence.
	Broken bool
}

// A Pipeline is a stream computed from others. If it is Broken, Stages holds
// those before the first error, and both From and SQL may be missing.
type Pipeline struct {
	Decl
	From   Name   `key:"from,stream" doc:"The stream that the first stage reads."`
	Stages Stages `key:"stages" doc:"The steps, each applied to the result of the one before."`
	SQL    *SQL   `key:"sql" doc:"A SELECT statement over other streams, in place of from and stages."`
	Key    []Name `key:"key,filled" doc:"The columns that identify a row of the sql result. Default: derived from the query."`
}

// A Sink delivers a stream to one of File, URL, Postgres and SQLite.
type Sink struct {
	Decl
	From        Name         `key:"from,required" doc:"The stream to deliver."`
	File        Pattern      `key:"file" doc:"A file to replace."`
	URL         Pattern      `key:"url" doc:"An s3:// object to replace."`
	Postgres    *ServerTable `key:"postgres" doc:"A PostgreSQL table to replace."`
	MySQL       *ServerTable `key:"mysql" doc:"A MySQL table to replace."`
	SQLite      *SQLiteTable `key:"sqlite" doc:"A SQLite table to replace."`
	Format      string       `key:"format" enum:"csv tsv excel-csv json jsonl parquet arrow xlsx" doc:"The format, when the extension does not tell it."`
	WithKey     bool         `key:"with_key" doc:"Put each row's key first, as a field named key."`
	PartitionBy []Name       `key:"partition_by,filled" doc:"Write a Hive-style directory, with a file for each combination of these fields."`

	home string // the directory of the declaring file, from the root file's
}

// A ServerTable is a sink's destination in PostgreSQL or MySQL.
type ServerTable struct {
	DSN   Pattern `key:"dsn,required" doc:"The connection string. Keep passwords in ${env.NAME}."`
	Table Name    `key:"table,required" doc:"The table's name."`
}

// A SQLiteTable is a sink's destination.
type SQLiteTable struct {
	File  Pattern `key:"file,required" doc:"The database file."`
	Table Name    `key:"table,required" doc:"The table's name."`
}

// A Test replaces some streams and says what others must then hold.
type Test struct {
	Decl
	Given       []Entry[Value] `key:"given" doc:"Streams to replace, each with its rows or value."`
	Expect      []Entry[Value] `key:"expect" doc:"Streams to compare, each with its rows in order. Only the fields named are compared."`
	Now         Value          `key:"now" doc:"The timestamp that now() returns. Default: the current time."`
	ExpectError Name           `key:"expect_error" doc:"Text that the failure must contain."`
}

// ParseNow returns the test's now, or the zero Time if it has none.
func (t *Test) ParseNow() (time.Time, error) {
	if t.Now.node == nil || t.Now.node.isNull() {
		return time.Time{}, nil
	}
	v, err := t.Now.Vector(column.Timestamp.Type())
	if err != nil {
		return time.Time{}, err
	}
	return time.UnixMicro(v.Ints[0]).Add(time.Duration(v.Nano(0))).UTC(), nil
}

// An Entry is one pair of a mapping whose keys the author chooses.
type Entry[T any] struct {
	Name  Name
	Value T
}
