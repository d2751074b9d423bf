package workspaces_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edk/workspaces"
)

const withSink = "sources: {s: {key: n, value: [{n: 1}]}}\nsinks: {out: {from: s, file: out/s.csv}}"

func TestSinksOwnOnlyWhatTheyWrote(t *testing.T) {
	d := newTestProject(t, withSink, "out/s.csv", "foreign")
	_, err := d.tryDeploy(workspaces.DeployOptions{})
	d.requireError(err, "--adopt")
	d.requireEqual(d.readFile("out/s.csv"), "foreign")
	d.formatResult(d.tryDeploy(workspaces.DeployOptions{CommitOptions: workspaces.CommitOptions{Adopt: true}}))
	d.formatResult(d.patch("s", "n\n2\n"))
	d.requireEqual(d.readFile("out/s.csv"), "n\n1\n2\n")

	clone := d.openWorkspace("clone")
	d.requireNoError(d.w.Clone(background, clone))
	_, err = clone.Patch(background, "s", newInput("csv", "n\n3\n"), defaultCommit)
	d.requireError(err, "version 3 is committed", "--adopt")
	d.requireEqual(d.readFile("out/s.csv"), "n\n1\n2\n")

	d.formatResult(d.w.Rollback(background, "1", defaultCommit))
	d.requireEqual(d.readFile("out/s.csv"), "n\n1\n")
}

func TestFailedSinkIsDeliveredLater(t *testing.T) {
	d := newTestProject(t, withSink, "out", "a file where the directory should be")
	r, err := d.tryDeploy(workspaces.DeployOptions{})
	if failure, ok := errors.AsType[*workspaces.SinkError](err); !ok || failure.Version != 1 || r.Version != 1 {
		t.Fatal(r, err)
	}
	d.requireNoError(os.Remove(filepath.Join(d.dir, "out")))
	for _, expected := range []string{"out", ""} {
		r, err = d.tryDeploy(workspaces.DeployOptions{})
		d.requireNoError(err)
		d.requireEqual(strings.Join(r.Sinks, ""), expected)
	}
}

func TestSinksInspectTheirDestinations(t *testing.T) {
	d := newTestProject(t, `
sources: {s: {key: n, value: [{n: 1}]}}
sinks: {file: {from: s, file: s.csv}, table: {from: s, sqlite: {file: s.db, table: t}}}`)
	requireDelivered := func(expected string) {
		t.Helper()
		r, err := d.tryDeploy(workspaces.DeployOptions{})
		d.requireNoError(err)
		d.requireEqual(fmt.Sprint(r.Sinks, r.Overwritten), expected)
		d.requireEqual(d.readFile("s.csv"), "n\n1\n")
	}
	rewriteFile := func(text string, at int64) {
		d.writeFile("s.csv", text)
		d.requireNoError(os.Chtimes(filepath.Join(d.dir, "s.csv"), time.Time{}, time.Unix(at, 0)))
	}
	requireDelivered("[file table] []")
	requireDelivered("[] []")
	rewriteFile("n\n1\n", 1)
	requireDelivered("[] []")
	rewriteFile("n\n2\n", 2)
	for range 2 {
		_, err := d.tryDeploy(workspaces.DeployOptions{})
		d.requireError(err, "version 1 is committed", "changed outside", "--adopt")
	}
	d.requireEqual(d.readFile("s.csv"), "n\n2\n")
	d.requireNoError(os.Remove(filepath.Join(d.dir, "s.csv")))
	requireDelivered("[file] []")
	d.writeFile("s.db", "") // a database with no tables
	requireDelivered("[table] []")
	requireDelivered("[] []")

	d.writeFile("s.csv", "foreign")
	r, err := d.patch("s", "n\n2\n")
	d.requireError(err, "version 2 is committed", "changed outside")
	d.requireEqual(fmt.Sprint(r.Sinks, d.readFile("s.csv")), "[table]foreign")
	r, err = d.tryDeploy(workspaces.DeployOptions{CommitOptions: workspaces.CommitOptions{Adopt: true}})
	d.requireNoError(err)
	d.requireEqual(fmt.Sprint(r.Sinks, r.Overwritten), "[file table] [file]")
}

func TestCopiedProjectIsNoticedByATable(t *testing.T) {
	d := newTestProject(t, fmt.Sprintf("sources: {s: {key: n, value: [{n: 1}]}}\nsinks: {out: {from: s, sqlite: {file: %q, table: t}}}", filepath.Join(t.TempDir(), "s.db")))
	d.deploy()
	copied := newTestProject(t, "", ".edk/w.db", d.readFile(".edk/w.db"))
	d.formatResult(d.patch("s", "n\n2\n"))
	_, err := copied.patch("s", "n\n3\n")
	d.requireError(err, `written by workspace "w", version 2`, "--adopt")
}

func TestSinksMoveWithTheProject(t *testing.T) {
	d := newTestProject(t, withSink)
	d.deploy()
	moved := filepath.Join(t.TempDir(), "moved")
	d.requireNoError(os.Rename(d.dir, moved))
	d.dir, d.root.Dir = moved, filepath.Join(moved, ".edk")
	d.w = d.openWorkspace("w")
	d.formatResult(d.patch("s", "n\n2\n"))
	d.requireEqual(d.readFile("out/s.csv"), "n\n1\n2\n")
}

func TestSinkRejectsWhatASourceReads(t *testing.T) {
	d := newTestProject(t, "sources: {s: {file: '*.csv'}}\nsinks: {out: {from: s, file: b.csv}}", "a.csv", "n\n1\n")
	_, err := d.tryDeploy(workspaces.DeployOptions{CommitOptions: workspaces.CommitOptions{Adopt: true}})
	d.requireError(err, `which the source "s" reads`)
}

func TestEnvironmentStaysSecret(t *testing.T) {
	const secret = "hunter2hunter2"
	t.Setenv("EDK_TEST_SECRET", secret)
	d := newTestProject(t, `
sources: {s: {file: '${env.EDK_TEST_SECRET}/*.csv', file_field: from}}
sinks: {out: {from: s, file: '${env.EDK_TEST_SECRET}.csv'}}`, secret+"/a.csv", "n\n1\n")
	d.deploy()
	d.writeFile(secret+"/b.csv", "n\n1,2,3\n")
	_, err := d.tryDeploy(workspaces.DeployOptions{})
	if d.requireError(err, "${env.EDK_TEST_SECRET}/b.csv"); strings.Contains(err.Error()+d.readFile(".edk/w.db"), secret) {
		t.Fatal("the secret was printed or stored:", err)
	}
}
