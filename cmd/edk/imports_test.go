package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists every package from the top down. A package may import only those of later layers.
var layers = [][]string{
	{"cmd/edk"},
	{"cmd/edk/internal/server", "cmd/edk/internal/mcp"},
	{"cmd/edk/internal/terminal", "cmd/edk/internal/scaffold", "cmd/edk/internal/gctune"},
	{"workspaces", "docs"},
	{"workspaces/internal/transfer", "workspaces/internal/profile", "workspaces/internal/sandbox", "workspaces/internal/templatetest", "workspaces/internal/daemon"},
	{"workspaces/internal/build"},
	{"workspaces/internal/catalog"},
	{"source/sink", "source/program"},
	{"pipeline", "source", "store"},
	{"pipeline/bind", "pipeline/sql", "pipeline/optimize", "pipeline/incremental"},
	{"pipeline/exec"},
	{"pipeline/logical"},
	{"store/internal/pack"},
	{"store/internal/boltfile"},
	{"source/csv", "source/json", "source/parquet", "source/xlsx", "source/table", "source/postgres", "source/mysql", "source/sqlite", "source/remote"},
	{"source/arrow", "source/internal/spool", "source/internal/network", "source/internal/sqltable"},
	{"source/internal/typeconv"},
	{"source/format"},
	{"source/infer"},
	{"template", "internal/expr/cel"},
	{"internal/expr", "internal/window", "internal/spill"},
	{"internal/aggregate", "internal/block", "internal/regex", "internal/jsonlex"},
	{"internal/text"},
	{"internal/column"},
	{"internal/watch", "internal/parallel"},
	{"internal/decimal", "internal/diag", "internal/fsutil", "internal/kernel", "internal/memory"},
}

// requiredLibraries maps each library that edk must use to the only package that imports it.
var requiredLibraries = map[string]string{
	"github.com/sqlc-dev/darkwing": "pipeline/sql",
	"go.etcd.io/bbolt":             "store/internal/boltfile",
	"github.com/google/cel-go":     "internal/expr/cel",
	"gopkg.in/yaml.v3":             "template",
	"github.com/urfave/cli/v2":     "cmd/edk",
}

func isWithin(pkg, root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") }

// listImports returns the imports of each of the module's packages that the command links.
func listImports(t *testing.T) map[string][]string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	imports := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		if pkg, ok := strings.CutPrefix(words[0], "edk/"); ok {
			imports[pkg] = words[1:]
		}
	}
	return imports
}

func findLayer(t *testing.T, pkg string) int {
	t.Helper()
	layer := slices.IndexFunc(layers, func(packages []string) bool { return slices.Contains(packages, pkg) })
	if layer < 0 {
		t.Fatalf("package %s is in no layer", pkg)
	}
	return layer
}

func TestImportsRunOneWay(t *testing.T) {
	for pkg, imports := range listImports(t) {
		for _, path := range imports {
			if imported, ok := strings.CutPrefix(path, "edk/"); ok && findLayer(t, imported) <= findLayer(t, pkg) {
				t.Errorf("%s imports %s, which is not in a lower layer", pkg, imported)
			}
		}
	}
}

func TestEachRequiredLibraryHasOneImporter(t *testing.T) {
	imports := listImports(t)
	for library, expected := range requiredLibraries {
		var importers []string
		for pkg, paths := range imports {
			if slices.ContainsFunc(paths, func(path string) bool { return isWithin(path, library) }) {
				importers = append(importers, pkg)
			}
		}
		if !slices.Equal(importers, []string{expected}) {
			t.Errorf("%s is imported by %q, expected only %q", library, importers, expected)
		}
	}
}
