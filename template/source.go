package template

import (
	"edk/internal/column"
	"edk/internal/diag"
)

// A Source is a stream that comes from outside. At most one of Inline, File,
// URL, Postgres, MySQL, SQLite and Workspace is set.
type Source struct {
	Decl
	Value    Value          `key:"value" doc:"Rows or a plain value, written in place."`
	Type     *Type          `key:"type" doc:"The type of a plain value. Without value, the source starts as null."`
	File     []Pattern      `key:"file,filled" doc:"A path or glob, or a list of them."`
	URL      Pattern        `key:"url" doc:"An https://, http:// or s3:// address."`
	Postgres *PostgresQuery `key:"postgres" doc:"A read-only PostgreSQL query, or a replicated table."`
	MySQL    *MySQLQuery    `key:"mysql" doc:"A read-only MySQL query."`
	SQLite   *SQLiteQuery   `key:"sqlite" doc:"A read-only SQLite query."`

	Workspace Pattern `key:"workspace" doc:"Another workspace, whose stream this source copies."`
	Stream    Name    `key:"stream" doc:"The stream of that workspace."`
	At        Pattern `key:"at" doc:"The version or tag of that workspace. Default: the latest."`

	Fields      []Entry[Type] `key:"fields" doc:"Types for some or all fields. T! forbids null."`
	Key         []Expr        `key:"key,filled" doc:"An expression, or a list of them, that identifies a row. Default: its position."`
	OnDuplicate string        `key:"on_duplicate" enum:"error first last" default:"error" doc:"What to do when rows share a key."`

	Mode          string   `key:"mode" enum:"replace append merge" default:"replace" doc:"Whether the stream mirrors its input, accumulates its new rows, or upserts them by key."`
	DeleteWhen    Expr     `key:"delete_when" doc:"With mode merge, the condition under which a row deletes its key."`
	Cursor        *Cursor  `key:"cursor" doc:"With mode merge, fetches only the query's rows at or after the stored maximum of a field."`
	Rejects       *Rejects `key:"rejects" doc:"A stream for the rows that cannot be read."`
	UnknownFields string   `key:"unknown_fields" enum:"keep ignore" default:"keep" doc:"ignore drops the fields and struct members that fields does not declare."`

	Refresh Name `key:"refresh" doc:"How often edk run reads the source: a duration such as 5m, or a five-field cron expression."`

	FileField  Name             `key:"file_field" doc:"Add a field of this name holding each row's file."`
	AllowEmpty bool             `key:"allow_empty" doc:"Accept a glob that matches no file."`
	Headers    []Entry[Pattern] `key:"headers" doc:"HTTP request headers. Keep tokens in ${env.NAME}."`
	Reading

	// Inline holds the rows or plain value of a source that reads nothing: one
	// with `value`, or with only `fields` or `type`.
	Inline *Inline
	// RejectsOf is set for the source that the rejects option of another declares.
	RejectsOf *Source

	home string // the folder of the declaring file, from the root file's
}

// The values of Source.Mode that accumulate rows.
const (
	ModeAppend = "append"
	ModeMerge  = "merge"
)

// Accumulates reports whether the rows outlive their input.
func (s *Source) Accumulates() bool { return s.Mode == ModeAppend || s.Mode == ModeMerge }

// KeepsLastDuplicate reports whether a row replaces an earlier one with its key.
func (s *Source) KeepsLastDuplicate() bool { return s.Mode == ModeMerge || s.OnDuplicate == "last" }

// IsReplicated reports whether the rows come from PostgreSQL logical replication.
func (s *Source) IsReplicated() bool { return s.Postgres != nil && s.Postgres.Replication }

// IsIncremental reports whether a load continues from a checkpoint that is stored with the rows.
func (s *Source) IsIncremental() bool {
	return s.Accumulates() || s.IsReplicated() || s.Workspace.Given()
}

// A Cursor limits a query to the rows that may have changed since the last load.
type Cursor struct {
	Field    Name `key:"field,required" doc:"A field of the query that increases whenever a row changes."`
	Lookback Name `key:"lookback" doc:"How far before the stored maximum to start: a duration such as 10m, or a number."`
}

// Rejects says where the rows that cannot be read go.
type Rejects struct {
	Stream  Name `key:"stream,required" doc:"The name of the stream of rejected rows."`
	MaxRows *int `key:"max_rows" doc:"The most rows that the stream may hold before a deploy fails. Default: no limit."`
}

// newRejectsSource returns the source that holds the rows that s rejects.
func (s *Source) newRejectsSource() *Source {
	rejects := &Source{Decl: s.Decl, RejectsOf: s}
	rejects.Name, rejects.Description = s.Rejects.Stream, "The rows that "+s.Name.Text+" has rejected."
	for _, name := range []string{"file", "line", "reason", "text"} {
		t := column.String.Type()
		if name == "line" {
			t = column.Int.Type()
		}
		rejects.Fields = append(rejects.Fields, Entry[Type]{Name{Text: name}, Type{Type: t}})
	}
	if s.IsIncremental() && s.File == nil && !s.URL.Given() { // a query may return a row again
		rejects.Key, rejects.OnDuplicate = []Expr{{Text: "text"}}, "first"
	}
	return rejects
}

// Reading is the options that say how to read a file or URL. Zero means not given.
type Reading struct {
	Format        string      `key:"format" enum:"csv tsv json jsonl parquet arrow xlsx" doc:"The format, when the extension does not tell it."`
	Delimiter     Name        `key:"delimiter" doc:"The character between cells. Default: found from the file."`
	Header        *bool       `key:"header" doc:"Whether the first row holds names. If not, fields are column1, column2 and so on."`
	Skip          *int        `key:"skip" doc:"How many lines to pass over before the header."`
	HeaderRows    *int        `key:"header_rows" doc:"How many lines the header takes. The first gives the names."`
	SkipFooter    *int        `key:"skip_footer" doc:"How many lines to leave out at the end, not counting blank lines after them."`
	Quote         string      `key:"quote" enum:"none \"" doc:"none when quotes are ordinary text, or a double quote when they enclose cells."`
	NullValues    []string    `key:"null_values" doc:"Cell texts that mean null."`
	Decimal       string      `key:"decimal" enum:". ," doc:"The decimal mark."`
	DateFormat    DateFormats `key:"date_format" doc:"A strftime layout for every date field, or a mapping from field to layout."`
	Timezone      Name        `key:"timezone" doc:"The zone of times written with no offset. Default: the top-level timezone, or UTC."`
	AmbiguousTime string      `key:"ambiguous_time" enum:"error earlier later" doc:"Which instant a local time that occurs twice or never means. Default: error."`
	Encoding      Name        `key:"encoding" doc:"The text encoding, such as windows-1252. Default: UTF-8."`
	Sheet         SheetNames  `key:"sheet,filled" doc:"The XLSX sheet, a list of them, or * for all. Default: the first."`
	MergedCells   string      `key:"merged_cells" enum:"repeat first" doc:"Whether XLSX cells merged down data rows give their value to each row or to the first."`
	Path          Name        `key:"path" doc:"The dotted path to the array of rows in a JSON document."`
}

// SheetNames selects the sheets of a workbook.
type SheetNames []Name

// DateFormats is one strftime layout for all fields, or one for each of some.
type DateFormats struct {
	All     Name
	ByField []Entry[Name]
}

// A PostgresQuery is where a source's rows come from.
type PostgresQuery struct {
	DSN         Pattern `key:"dsn,required" doc:"The connection string. Keep passwords in ${env.NAME}."`
	Query       Name    `key:"query" doc:"The SQL, sent as written."`
	Table       Name    `key:"table" doc:"The table to replicate."`
	Replication bool    `key:"replication" doc:"Follow the table through logical replication."`
}

// A MySQLQuery is where a source's rows come from.
type MySQLQuery struct {
	DSN   Pattern `key:"dsn,required" doc:"The connection string. Keep passwords in ${env.NAME}."`
	Query Name    `key:"query,required" doc:"The SQL, sent as written."`
}

// A SQLiteQuery is where a source's rows come from.
type SQLiteQuery struct {
	File  Pattern `key:"file,required" doc:"The database file."`
	Query Name    `key:"query,required" doc:"The SQL, run as written."`
}

// A Type is a declared type.
type Type struct {
	column.Type
	Required bool // written T!: null is refused
	Pos      diag.Pos
}
