// Package sqltable makes a database table equal to a stream, inside one transaction and without
// dropping or truncating it: it applies a delta, or else stages every row, migrates the columns and reconciles by key.
// Each database implements Transaction.
package sqltable

import (
	"errors"
	"strconv"
	"strings"

	"edk/internal/column"
)

// ErrUnconvertible is returned by Retype if an existing value cannot be converted.
var ErrUnconvertible = errors.New("the column's values cannot be converted")

// A Transaction is a write transaction on one table. SQL fragments call that table t and the staged rows s.
type Transaction interface {
	Dialect

	// Describe returns the table's definition, or nil if it does not exist.
	Describe() (*Definition, error)
	// Lock excludes other writers, but not readers, until the transaction ends.
	Lock() error
	// Create creates the table with the given column definitions.
	Create(columns string) error
	// CreateKeyIndex creates edk's index on the table, and DropKeyIndex drops any earlier one before a migration.
	// The index is not unique, so that it never rejects the rows of a stream with another key.
	CreateKeyIndex(key []column.Field) error
	DropKeyIndex() error
	// CreateTemp creates a table that ends with the transaction, and returns its qualified name.
	// The definition is a parenthesized column list or, if isQuery is set, a SELECT.
	CreateTemp(name, definition string, isQuery bool) (string, error)
	// Load appends rows to a table that has exactly those fields.
	Load(table string, fields []column.Field, rows column.BatchStream) (rowCount int64, err error)
	// Analyze readies a temporary table for joins on the key columns, and Index for correlated subqueries.
	// Each does nothing in a database whose planner does not need it.
	Analyze(table, key string) error
	Index(table, key string) error
	// Retype changes a column's type and converts its values. After ErrUnconvertible the transaction is still usable.
	Retype(c Column, to column.Type) error
	// Apply runs the statements as one change. It fails if that would cascade to, or orphan, other rows.
	Apply(Statements) error
	// SetMarker records which delivery last wrote the table.
	SetMarker(marker string) error

	Exec(statement string) error
	// QueryValue returns the first value of the first row, or "" if there is no row.
	QueryValue(query string) (string, error)
}

// A Dialect is the SQL syntax and type system of a database.
type Dialect interface {
	Traits() Traits
	// Name returns the table's quoted, qualified name.
	Name() string
	Quote(identifier string) string
	// FoldName returns the form in which two column names compare equal.
	FoldName(name string) string
	// TypeName returns the column type that edk declares for t.
	TypeName(t column.Type) string
	// Fit reports how well column c stores values of type t.
	Fit(c Column, t column.Type) Fit
	// Cast converts a staged value to the type of c.
	Cast(value string, c Column) string
	// IsLossy returns a condition that holds if c would alter a staged value of type t.
	IsLossy(value string, c Column, t column.Type) string
	// KeysEqual returns a joinable condition under which nulls are equal, if hasNulls is set.
	KeysEqual(staged, stored string, c Column, hasNulls bool) string
	// RowsDiffer returns a condition that holds if two value lists are not identical.
	RowsDiffer(staged, stored []string) string
	// IsUniqueViolation reports whether err is the failure of a unique constraint.
	IsUniqueViolation(err error) bool
}

// Traits are the ways in which a database departs from the others.
type Traits struct {
	CommitsDDL     bool // altering a table commits the transaction
	NeedsPrefilter bool // the planner uses the table's index for IN, but not for EXISTS
}

// Fit is how well a column stores a type.
type Fit int

// The values of Fit.
const (
	Incompatible Fit = iota
	FitsSome         // each value must be checked
	FitsAll          // or the database rejects the value
)

// A Definition describes an existing table.
type Definition struct {
	Columns    []Column
	PrimaryKey []string
	// Relation is the name by which to read and modify the table's own rows.
	Relation string
	Marker   string // empty if the table has none
	ID       string // changes when the table is recreated; empty if the database has no such value
	// Revision changes when any client writes the table's rows, possibly after a delay. It is empty if the database has no such value.
	Revision string
	// HasTriggers is set if a trigger, rule or conflict clause may add or suppress rows.
	HasTriggers bool
}

// A Column is a column of an existing table.
type Column struct {
	Name        string
	Type        string // as declared
	StorageType string // the type of a temporary column that stores the same values
	BaseType    string // Type with any domain resolved
	Generated   bool   // computed from other columns
	NotNull     bool
	Immutable   bool // insertable but not updatable
}

// Statements change the table. They run in field order, and an empty one is skipped.
type Statements struct {
	// Deletes are conditions on t that select the rows to delete. Joining them by OR would prevent a hash join.
	Deletes []string
	Update  *Update
	Inserts []Insert
	// Result is a query for the delivered Columns as they will be afterwards.
	Result  string
	Columns []Column
}

// An Update sets columns of each row t that satisfies Condition with a row s of Source.
type Update struct {
	Assignments       []string
	Source, Condition string
}

// Format returns the UPDATE FROM statement for a table.
func (u *Update) Format(relation string) string {
	return "UPDATE " + relation + " AS t SET " + strings.Join(u.Assignments, ", ") + " FROM " + u.Source + " s WHERE " + u.Condition
}

// An Insert adds the rows of Query, which ends in a WHERE clause, to a list of columns.
type Insert struct{ Columns, Query string }

// ListNames returns the quoted names of fields, separated by commas.
func ListNames(d Dialect, fields []column.Field) string {
	return join(fields, ", ", func(_ int, f column.Field) string { return d.Quote(f.Name) })
}

// join formats each item and joins the results.
func join[T any](items []T, separator string, format func(index int, item T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = format(i, item)
	}
	return strings.Join(parts, separator)
}

// stagedName returns the name of a field's column in a temporary table.
func stagedName(index int) string { return "c" + strconv.Itoa(index) }
