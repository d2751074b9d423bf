package spool

import (
	"errors"
	"fmt"
	"regexp"
	"sync"

	"edk/internal/column"
	"edk/internal/text"
)

// A Query is a statement, and the options that decide the types of its rows.
type Query struct {
	SQL    string
	Cursor *Cursor // nil fetches every row

	Declared []column.Field // the source's fields option
	Previous []column.Field // the types of the last load
	// ResolveLocalTime appends a timestamp that has no time zone. If it is nil, such a time is in UTC.
	ResolveLocalTime func(into *column.Vector, local text.Moment) error
}

// ErrNoFields is the error for a statement that is not a query.
var ErrNoFields = errors.New("the query returns no fields; write a SELECT")

// A Cursor limits a query to the rows in which Field is null or at least From.
// Its times are as the database shows them, whatever the source's time zone.
type Cursor struct {
	Field string
	From  *column.Vector // one value, or nil for no limit
	// FindMax is set by the database's package. It returns the greatest value fetched, or nil if there is none.
	FindMax func() (*column.Vector, error)
}

// IsBounded reports whether c, which may be nil, limits the rows.
func (c *Cursor) IsBounded() bool { return c != nil && c.From != nil }

// Wrap returns query limited by condition. quotedField is Field as an SQL identifier.
func (c *Cursor) Wrap(query, quotedField, condition string) string {
	return fmt.Sprintf("SELECT * FROM (%s\n) edk_query WHERE %s OR %s IS NULL", TrimTerminator(query), condition, quotedField)
}

var terminator = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`;(\s|;|--[^\n]*\n|--[^\n']*$|/\*[^*]*\*/)*$`) })

// TrimTerminator removes the final semicolon of query, and the comments after it, so that it can be a subquery.
func TrimTerminator(query string) string { return terminator().ReplaceAllString(query, "") }

// FindScalarType returns the type of a field or of its list items, or the null type if there is no such field.
func FindScalarType(fields []column.Field, name string) column.Type {
	index := column.Lookup(fields, name)
	switch {
	case index < 0:
		return column.Null.Type()
	case fields[index].Type.Kind == column.List:
		return fields[index].Type.Item()
	}
	return fields[index].Type
}
