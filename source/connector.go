package source

import (
	"edk/template"
)

// A Connector finds the inputs of one kind of source. Each read has its own.
type Connector interface {
	// Open adds the inputs to r, through addObjects or addQuery. An incremental connector
	// continues from r.spec.Previous and fills in r.load.
	Open(r *reader) error
	// LocalFiles returns the paths and globs that it reads on this machine.
	LocalFiles() []template.Pattern
}

// connectors is the registry. Each function returns nil for a spec of another kind.
var connectors = []func(Spec) Connector{newInputConnector, newURLConnector, newPostgresConnector, newMySQLConnector, newSQLiteConnector}

// newConnector returns the first registered connector that accepts spec. Any other spec names zero or more files.
func newConnector(spec Spec) Connector {
	for _, create := range connectors {
		if connector := create(spec); connector != nil {
			return connector
		}
	}
	return fileConnector{spec}
}

// Paths returns the real paths and globs of the files that a source reads, a SQLite database included.
func Paths(spec Spec) (paths []string, err error) {
	for _, pattern := range newConnector(spec).LocalFiles() {
		path, err := spec.variables().Expand(pattern)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path.ResolvePath(spec.Source.Dir))
	}
	return paths, nil
}
