package main

import (
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"edk/source/remote"
)

// useTestBucket directs S3 requests to the test server, and returns the address of a new prefix.
func useTestBucket(t *testing.T) string {
	store, err := url.Parse(requireServer(t, "EDK_TEST_S3"))
	if err != nil {
		t.Fatal(err)
	}
	secret, _ := store.User.Password()
	t.Setenv("AWS_ENDPOINT_URL_S3", store.Scheme+"://"+store.Host)
	t.Setenv("AWS_ACCESS_KEY_ID", store.User.Username())
	t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
	t.Setenv("AWS_SESSION_TOKEN", "")
	return "s3:/" + store.Path + "/" + cryptorand.Text()
}

const sinkCrashTemplate = `
sources:
  t: {fields: {id: int, k: int, n: int, at: timestamp}, key: id}
  gate: {file: gate.csv}
pipelines:
  checked: {from: gate, stages: [{error: {if: fails}}]}
  out: {from: t, stages: [{withFields: {%s: n * 2}}]}
sinks:
  out: {from: out, %s}
`

// A sinkCrashTest interleaves writes, column changes, failed checks, failed deliveries, rollbacks, gc and kills.
type sinkCrashTest struct {
	crashTest

	sink string
}

func (c *sinkCrashTest) writeTemplate() {
	c.write("template.yaml", fmt.Sprintf(sinkCrashTemplate, []string{"x", "y"}[c.random.IntN(2)], c.sink))
}

// prepareWrite returns a command that changes a few rows or, rarely, too many for a delta.
func (c *sinkCrashTest) prepareWrite() []string {
	if c.random.IntN(4) == 0 {
		return []string{"stream", "delete", "t", "--where", fmt.Sprintf("id %% 7 == %d && k == %d || k == 4", c.random.IntN(7), c.random.IntN(4))}
	}
	rows := "id,k,n,at\n"
	for _, id := range c.random.Perm(300)[:[]int{250, 1, 3, 9}[c.random.IntN(4)]] {
		rows += fmt.Sprintf("%d,%d,%d,\n", id, c.random.IntN(5), c.random.IntN(1000))
	}
	c.write("change.csv", rows)
	return []string{"stream", "patch", "t", "--file", "change.csv"}
}

// failDelivery commits versions that cannot be delivered, so that the next delivery has missed several.
func (c *sinkCrashTest) failDelivery() {
	if strings.HasPrefix(c.sink, "sqlite") { // which stores any value
		if err := errors.Join(os.Rename(c.path("out.db"), c.path("moved.db")), os.Mkdir(c.path("out.db"), 0o777)); err != nil {
			c.t.Fatal(err)
		}
	}
	c.write("invalid.csv", "id,k,n,at\n1000,0,0,3000-01-01T00:00:00.000000001Z\n")
	for _, args := range [][]string{{"stream", "patch", "t", "--file", "invalid.csv"}, c.prepareWrite()} {
		if result := c.run(args...); result.code != 3 && args[1] == "patch" {
			c.t.Fatalf("%v: exit %d, expected a failed delivery: %s", args, result.code, result.stderr)
		}
	}
	if c.random.IntN(2) == 0 {
		c.mustRun("workspace", "gc", "--keep", "1", "-y")
	}
	if strings.HasPrefix(c.sink, "sqlite") {
		if err := errors.Join(os.Remove(c.path("out.db")), os.Rename(c.path("moved.db"), c.path("out.db"))); err != nil {
			c.t.Fatal(err)
		}
	}
	c.runAndCompare("stream", "delete", "t", "--where", "id == 1000")
	c.oldestVersion = c.getVersion()
}

// runAndCompare runs a command that delivers, and compares the destination with the stream.
func (c *sinkCrashTest) runAndCompare(args ...string) {
	start := time.Now()
	c.mustRun(args...)
	c.duration = time.Since(start)
	expected := strings.Fields(c.mustRun("stream", "get", "out", "--fields", "id,k,n", "--format", "csv"))[1:]
	c.requireRows(expected, "template", "preview", "compared", "-t", "read.yaml", "-w", "none", "--limit", "10000")
}

func runSinkCrashTest(t *testing.T, sink, source string) {
	c := &sinkCrashTest{crashTest{testProject: newProject(t), random: rand.New(rand.NewPCG(*seed, 1))}, sink}
	c.writeTemplate()
	c.write("read.yaml", "sources: {delivered: {"+source+"}}\npipelines: {compared: {from: delivered, stages: [{select: {selections: [id, k, n]}}]}}")
	c.write("gate.csv", "fails\nfalse\n")
	c.mustRun("template", "deploy", "-c")
	rows := "id,k,n,at\n"
	for i := range 1000 { // which no write deletes, so that the table is large enough for deltas
		rows += fmt.Sprintf("%d,-1,0,\n", -1-i)
	}
	c.write("change.csv", rows)
	c.runAndCompare("stream", "patch", "t", "--file", "change.csv")
	c.oldestVersion = c.getVersion()
	c.failDelivery()
	for killed := 0; killed < *kills; {
		var args []string
		switch step := c.random.IntN(16); step {
		case 0:
			c.failCheck()
			continue
		case 1:
			c.runAndCompare("template", "deploy", "-y")
			c.failDelivery()
			continue
		case 2:
			c.mustRun("workspace", "gc", "--keep", "2", "-y")
			c.oldestVersion = max(c.oldestVersion, c.getVersion()-1)
			continue
		case 3, 4:
			c.writeTemplate()
			args = []string{"template", "deploy", "-y"}
		case 5, 6:
			args = []string{"workspace", "rollback", strconv.Itoa(max(c.oldestVersion, c.getVersion()-c.random.IntN(4))), "-y"}
		default:
			args = c.prepareWrite()
		}
		if c.random.IntN(3) == 0 {
			c.runAndCompare(args...)
		} else {
			killed += c.runAndKill(args...)
		}
		if args[0] != "stream" { // a write cannot confirm the column change that a killed command left undelivered
			c.runAndCompare(args...)
		}
	}
	c.runAndCompare("template", "deploy", "-y")
}

func TestCrashSinks(t *testing.T) {
	t.Parallel()
	for name, declarations := range map[string][2]string{
		"file":       {"file: out.parquet", "file: out.parquet"},
		"partitions": {"file: out, partition_by: [k]", "file: 'out/**/*.parquet'"},
		"sqlite":     {"sqlite: {file: out.db, table: out}", "sqlite: {file: out.db, query: select * from out}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runSinkCrashTest(t, declarations[0], declarations[1])
		})
	}
	for _, database := range []string{"postgres", "mysql"} {
		t.Run(database, func(t *testing.T) {
			t.Parallel()
			variable, table := "EDK_TEST_"+strings.ToUpper(database), "t"+strings.ToLower(cryptorand.Text())
			requireServer(t, variable)
			prefix := fmt.Sprintf("%s: {dsn: '${env.%s}', ", database, variable)
			runSinkCrashTest(t, prefix+"table: "+table+"}", prefix+"query: select * from "+table+"}")
		})
	}
}

func TestCrashS3Sinks(t *testing.T) {
	prefix := useTestBucket(t)
	t.Run("object", func(t *testing.T) { runSinkCrashTest(t, "url: "+prefix+"/a.parquet", "url: "+prefix+"/a.parquet") })
	t.Run("partitions", func(t *testing.T) {
		runSinkCrashTest(t, "url: "+prefix+"/out, partition_by: [k]", "url: '"+prefix+"/out/**/*.parquet'")
	})
}

// A landingPrefix is S3 objects of one row each. The directory of each gives the row's id.
type landingPrefix struct {
	testProject

	address  string
	mode     string
	rows     map[int]string
	nextID   int
	uploaded []int // the ids whose objects exist
}

func (l *landingPrefix) findObject(id int) *remote.Object {
	object, err := remote.ParseObject(fmt.Sprintf("%s/id=%d/data.csv", l.address, id))
	if err != nil {
		l.t.Fatal(err)
	}
	return object
}

func (l *landingPrefix) removeOldest() {
	if len(l.uploaded) == 0 || len(l.uploaded) == 1 && l.mode == "replace" {
		return
	}
	if err := l.findObject(l.uploaded[0]).Remove(l.t.Context()); err != nil {
		l.t.Fatal(err)
	}
	if l.mode == "replace" {
		delete(l.rows, l.uploaded[0])
	}
	l.uploaded = l.uploaded[1:]
}

func (l *landingPrefix) mutate(random *rand.Rand) {
	id, n := l.nextID, random.IntN(1000)
	if l.mode != "append" && len(l.uploaded) > 0 && random.IntN(2) == 0 {
		id = l.uploaded[random.IntN(len(l.uploaded))]
	} else {
		l.uploaded, l.nextID = append(l.uploaded, id), id+1
	}
	l.write("upload", fmt.Sprintf("n\n%d\n", n))
	file, err := os.Open(l.path("upload"))
	if err == nil {
		_, err = l.findObject(id).Upload(l.t.Context(), file, remote.UploadOptions{})
		file.Close()
	}
	if err != nil {
		l.t.Fatal(err)
	}
	l.rows[id] = fmt.Sprintf("%d,%d", id, n)
	if l.mode == "replace" && len(l.uploaded) > 12 {
		l.removeOldest()
	}
}

func TestCrashS3Source(t *testing.T) {
	for mode, options := range map[string]string{"replace": "", "append": "", "merge": ", key: id"} {
		t.Run(mode, func(t *testing.T) {
			l := &landingPrefix{testProject: newProject(t), address: useTestBucket(t), mode: mode, rows: map[int]string{}}
			runCrashTest(l.testProject, crashScenario{
				source: "{url: '" + l.address + "/**/*.csv', mode: " + mode + options + "}",
				mutate: l.mutate, listRows: func() []string { return slices.Collect(maps.Values(l.rows)) }, purge: l.removeOldest,
			})
		})
	}
}
