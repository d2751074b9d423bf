package template

import (
	"path"
	"strings"
	"sync"

	"edk/internal/diag"
)

// sqlExtension marks an included file as one SQL pipeline.
const sqlExtension = ".sql"

// SQL is the text of a query, and where it was written.
type SQL struct {
	Text string

	source   Expr      // locates offsets in Text
	template *Template // nil for an ad hoc query

	parseOnce sync.Once
	parsed    any
	parseErr  error
}

// ReadSQL returns the query that data holds. name is how messages refer to it.
func ReadSQL(name string, data []byte) (*SQL, error) {
	file, err := decodeText(name, data)
	if err != nil {
		return nil, err
	}
	return newFileSQL(file), nil
}

func newFileSQL(file *diag.File) *SQL {
	return &SQL{Text: file.Text, source: Expr{Text: file.Text, Pos: diag.Pos{File: file, Line: 1, Column: 1}}}
}

// At returns the position of the byte at offset in Text.
func (s *SQL) At(offset int) diag.Pos { return s.source.At(offset) }

// ParseOnce returns the result of the first call of parse for s. Every call must use the same T.
func ParseOnce[T any](s *SQL, parse func() (T, error)) (T, error) {
	s.parseOnce.Do(func() { s.parsed, s.parseErr = parse() })
	return s.parsed.(T), s.parseErr
}

// FindStreamName returns the name of the stream that a table name means, since SQL ignores letter case.
func (s *SQL) FindStreamName(table string) string {
	return FindSpelling(table, s.template.streams)
}

// FindSpelling returns the one key of names that differs from name only in letter case,
// with name's @prev suffix. If there is none or several, it returns name.
func FindSpelling[T any](name string, names map[string]T) string {
	bare := strings.TrimSuffix(name, prevSuffix)
	if _, ok := names[bare]; ok {
		return name
	}
	var matches []string
	for candidate := range names {
		if strings.EqualFold(candidate, bare) {
			matches = append(matches, candidate)
		}
	}
	if len(matches) != 1 {
		return name
	}
	return matches[0] + name[len(bare):]
}

func (s *SQL) decode(d *decoder, n *node, what string) {
	if !d.expect(n, scalar, what, "a query") {
		return
	}
	s.Text = strings.TrimSpace(n.text)
	s.source = Expr{Text: s.Text, Pos: n.pos(), Quoted: n.isQuoted(), node: n}
	if comment := n.doc.skip(n.end(), " \t"); n.isPlain() && n.doc.at(comment) == '#' && strings.Count(n.text, "'")%2 == 1 {
		d.failf(n.doc.pos(comment), `YAML reads " #" as the start of a comment, even inside this string`).
			Hintf("write sql: | and put the query on the next lines")
	}
}

func (*SQL) jsonSchema() schema { return schema{"type": "string"} }

func (p *Pipeline) check(d *decoder, n *node, valid bool) {
	switch d.checkExclusive(n, "from", "sql") {
	case "sql":
		d.rejectKeys(n, "with sql", "apply them in another pipeline that reads this one", "stages")
		d.checkDistinctNames(p.Key, "key")
	case "from":
		d.rejectKeys(n, "without sql", "set the key with a stage's output_key", "key")
	default:
		if valid || n.kind == mapping && !n.ambiguous && !hasMisspelledKey(n, "from", "sql") {
			d.failf(n.pos(), "pipeline %s needs from", quoteTruncated(p.Name.Text)).
				Hintf("add from: the stream that the first stage reads, or sql: a query")
		}
	}
}

func hasMisspelledKey(n *node, keys ...string) bool {
	for _, key := range n.keys {
		if _, ok := diag.Nearest(key.text, keys); ok {
			return true
		}
	}
	return false
}

// declareSQLFile declares the pipeline that an included .sql file holds, named after the file.
func (l *loader) declareSQLFile(file *diag.File, streams map[string]Name) {
	base := path.Base(file.Name)
	p := &Pipeline{SQL: newFileSQL(file)}
	name := Name{base[:len(base)-len(sqlExtension)], p.SQL.source.Pos}
	if l.claimName(name, streams) {
		l.initDecl(&p.Decl, name)
		p.Broken = !l.succeeds(func() { l.checkName("pipeline", name) })
		l.addPipeline(p)
	}
}

// NewFileTemplate returns a template with a source for each path or glob, named by its text.
func NewFileTemplate(paths []Name, zone string) *Template {
	t := &Template{streams: map[string]Ref{}}
	for _, name := range paths {
		s := &Source{
			Decl: Decl{Name: name, Dir: ".", DefaultZone: zone},
			File: []Pattern{{strings.ReplaceAll(name.Text, "${", "$${"), name.Pos}},
		}
		s.Timezone.Text = zone
		t.Sources, t.streams[name.Text] = append(t.Sources, s), Ref{Name: name.Text, Source: s}
	}
	return t
}
