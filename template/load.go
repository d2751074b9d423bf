package template

import (
	"errors"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"edk/internal/diag"
)

// topLevel is the grammar of a template file.
type topLevel struct {
	Sources      []Entry[Source]   `key:"sources" doc:"Streams that come from outside, by name."`
	Pipelines    []Entry[Pipeline] `key:"pipelines" doc:"Streams computed from others, by name."`
	Sinks        []Entry[Sink]     `key:"sinks" doc:"Places to deliver streams after each version, by name."`
	Tests        []Entry[Test]     `key:"tests" doc:"Examples for edk template test, by name."`
	Functions    []Entry[Function] `key:"functions" doc:"CEL functions that any expression may call, by name."`
	Macros       []Entry[macro]    `key:"macros" doc:"Lists of stages that use splices into pipelines, by name."`
	Vars         []Entry[Value]    `key:"vars" doc:"Variables and their defaults, which also give their types."`
	RequiredVars []Name            `key:"required_vars" doc:"Variables that --var must set. One that is not under vars is a string."`
	Include      []Name            `key:"include" doc:"Paths or globs of more template files. A .sql file is a pipeline named after the file."`
	Timezone     Name              `key:"timezone" doc:"The default time zone of sources, inline values and calendar functions. Default: UTC."`
	Notify       *Notify           `key:"notify" doc:"A webhook for when a stream or sink starts failing, and when it recovers."`
	Retention    *Retention        `key:"retention" doc:"Which untagged versions to keep. Default: all."`
}

// Load reads a template and its includes. The error is a diag.List of every
// diagnostic. The template is never nil: it holds whatever could be understood.
func Load(path string, read FileReader) (*Template, error) {
	l := loader{read: read, t: &Template{streams: map[string]Ref{}}, seen: map[string]bool{}, sections: map[string][]*node{}}
	l.loadFile(filepath.Clean(path), diag.Pos{})
	l.t.partial = l.partial
	l.declare(filepath.Dir(path))
	if len(l.errs) > maxDiagnostics {
		l.errs = l.errs[:maxDiagnostics]
		l.errs.Addf(diag.Pos{}, "only the first %d errors are shown", maxDiagnostics)
	}
	return l.t, l.errs.Err()
}

// A loader gathers the sections of all files before it decodes any, since
// order does not matter.
type loader struct {
	decoder
	read         FileReader
	t            *Template
	sections     map[string][]*node
	sqlFiles     []*diag.File
	seen         map[string]bool
	includeStack []string // the chain of includes being read

	bytes, delimiters, aliased int // spent so far
}

// loadFile reads the file that is named at pos.
func (l *loader) loadFile(path string, pos diag.Pos) {
	l.seen[path] = true
	file, err := l.readText(path, pos)
	if err != nil {
		l.fail(err)
		l.partial = true
		return
	}
	l.t.Files = append(l.t.Files, file)
	if len(l.includeStack) > 0 && strings.EqualFold(filepath.Ext(path), sqlExtension) {
		l.sqlFiles = append(l.sqlFiles, file)
		return
	}
	roots := newDocument(file).parseNodes(&l.errs, &l.aliased)
	if len(roots) == 0 && len(l.includeStack) == 0 {
		l.failf(diag.Pos{File: file, Line: 1, Column: 1}, "the template is empty").Hintf("declare sources and pipelines; edk init writes an example")
	}
	l.includeStack = append(l.includeStack, path)
	for _, root := range roots {
		l.loadRoot(root, filepath.Dir(path))
	}
	l.includeStack = l.includeStack[:len(l.includeStack)-1]
}

func (l *loader) readText(path string, pos diag.Pos) (*diag.File, error) {
	if len(l.seen) > maxFiles {
		return nil, diag.Errorf(pos, "a template can have %d files at most", maxFiles).Hintf("merge some of them")
	}
	data, err := l.read.ReadFile(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		failure := diag.Errorf(pos, "cannot read the template %s: %w", path, err).Hintf("paths start from the file that names them")
		if len(l.includeStack) == 0 {
			failure.Hintf("name a template file with -t, or start a project with edk init")
		}
		return nil, failure
	}
	l.bytes += len(data)
	for _, b := range data {
		if strings.IndexByte(",:?[{\n", b) >= 0 {
			l.delimiters++
		}
	}
	if l.bytes > maxBytes || l.delimiters > maxDelimiters {
		return nil, diag.Errorf(pos, "%s takes the template past its limit of %d MB and about %d values", path, maxBytes>>20, maxDelimiters).
			Hintf("move inline data to files")
	}
	return decodeText(filepath.ToSlash(path), data)
}

func (l *loader) loadRoot(n *node, dir string) {
	if !l.expect(n, mapping, "a template", "a mapping") {
		l.partial = true
		return
	}
	l.partial = l.partial || n.ambiguous
	keys := keysOf(optionsOf(reflect.TypeFor[topLevel]()))
	for i, key := range n.keys {
		switch section := n.items[i]; {
		case !slices.Contains(keys, key.text):
			l.reportUnknownKey(key, "the template", keys)
			l.partial = l.partial || section.kind != scalar
		case section.isNull() && !section.ambiguous:
		case key.text == "timezone":
			l.setTimezone(section)
		case key.text == "notify":
			decodeOnce(l, &l.t.Notify, key, section)
		case key.text == "retention":
			decodeOnce(l, &l.t.Retention, key, section)
		case key.text == "required_vars":
			var names []Name
			l.into(&names, section, key.text)
			l.t.RequiredVars = append(l.t.RequiredVars, slices.DeleteFunc(names, func(n Name) bool { return !n.Given() })...)
		case key.text == "include":
			var names []Name
			if !l.succeeds(func() { l.into(&names, section, key.text) }) {
				l.partial = true
			}
			for _, name := range names {
				if name.Given() {
					l.include(name, dir)
				}
			}
		default:
			if !l.succeeds(func() { l.expect(section, mapping, key.text, "a mapping of names") }) {
				l.partial = true
			}
			l.sections[key.text] = append(l.sections[key.text], section)
		}
	}
}

// include reads the files that name matches, each once however often it is included.
func (l *loader) include(name Name, dir string) {
	from := func(path string) string {
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(dir, path)
	}
	paths := []string{from(name.Text)}
	if strings.ContainsAny(name.Text, "*?[{") {
		base, pattern := doublestar.SplitPattern(filepath.ToSlash(name.Text))
		var err error
		if paths, err = l.read.Glob(from(base), pattern); err == nil && len(paths) == 0 {
			err = errors.New("no file matches")
		}
		if err != nil {
			l.failf(name.Pos, "cannot include %s: %w", quoteTruncated(name.Text), err).Hintf("paths start from the file that names them, and variables do not expand here")
			l.partial = true
		}
		slices.Sort(paths)
	} else if at := slices.Index(l.includeStack, paths[0]); at >= 0 {
		l.failf(name.Pos, "files include each other in a cycle: %s -> %s", strings.Join(l.includeStack[at:], " -> "), paths[0]).
			Hintf("remove this include; every file already sees the names of all")
	}
	for _, path := range paths {
		if path = filepath.Clean(path); !l.seen[path] && len(l.seen) <= maxFiles && l.bytes <= maxBytes {
			l.loadFile(path, name.Pos)
		}
	}
}
