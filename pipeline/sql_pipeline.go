package pipeline

import (
	"edk/internal/diag"
	"edk/template"
)

// ParseStatement parses query, once however often it is called.
func ParseStatement(query *template.SQL) (*Statement, error) {
	return template.ParseOnce(query, func() (*Statement, error) {
		return ParseSQL(SQLSource{Text: query.Text, Locate: query.At})
	})
}

// listSQLInputs returns the streams that query names. Compile reports a query that does not parse.
func listSQLInputs(query *template.SQL) (names []template.Name) {
	statement, err := ParseStatement(query)
	if err != nil {
		return nil
	}
	for _, table := range statement.Tables() {
		if !table.IsFile && table.Version == "" {
			names = append(names, template.Name{Text: query.FindStreamName(table.Name), Pos: table.Pos})
		}
	}
	return names
}

func compileSQLPipeline(p *template.Pipeline, env Env) (*Plan, error) {
	statement, err := ParseStatement(p.SQL)
	if err != nil {
		return nil, err
	}
	var diagnostics diag.List
	for _, table := range statement.Tables() {
		switch {
		case table.IsFile:
			diagnostics.Addf(table.Pos, "a pipeline reads streams, not files").Hintf("declare a source with file: %s, and name it here", table.Name)
		case table.Version != "":
			diagnostics.Addf(table.Pos, "a pipeline cannot read a table at a version").Hintf(`read the previous rows as "%s@prev", or use edk query`, table.Name)
		}
	}
	if err := diagnostics.Err(); err != nil {
		return nil, err
	}
	sqlEnv := SQLEnv{Schemas: env.Schemas, StreamName: p.SQL.FindStreamName, Vars: env.Vars, Zone: p.DefaultZone, Now: env.Now, Pipeline: p.Name.Text}
	for _, name := range p.Key {
		sqlEnv.Key = append(sqlEnv.Key, SQLKeyColumn{Name: name.Text, Pos: name.Pos})
	}
	return CompileSQL(statement, sqlEnv)
}
