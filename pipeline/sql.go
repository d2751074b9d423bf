package pipeline

import "edk/pipeline/sql"

// The types of the SQL front end.
type (
	SQLSource    = sql.Source
	SQLTable     = sql.Table
	SQLEnv       = sql.Env
	SQLKeyColumn = sql.KeyColumn
	Statement    = sql.Statement
)

// ParseSQL parses one query in DuckDB's dialect.
func ParseSQL(source SQLSource) (*Statement, error) { return sql.Parse(source) }

// CompileSQL checks statement against the schemas of its tables. The plan reads each table by its ID.
func CompileSQL(statement *Statement, env SQLEnv) (*Plan, error) {
	return newPlan(sql.Bind(statement, env))
}
