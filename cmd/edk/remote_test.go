package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"edk/source/remote"
	"edk/workspaces"
)

const remoteTemplate = `
sources:
  t: {fields: {id: int, s: string}, key: id}
pipelines:
  lengths: {from: t, stages: [{withFields: {n: size(s)}}]}
`

// A remoteTest is a project whose workspace demo has been deployed, and the address of an empty remote.
type remoteTest struct {
	crashTest

	address string
}

func newRemoteTest(t *testing.T, kind string) *remoteTest {
	c := &remoteTest{crashTest: crashTest{testProject: newProject(t), random: rand.New(rand.NewPCG(*seed, 2))}}
	if c.address = c.path("remote"); kind == "s3" {
		c.address = useTestBucket(t)
		t.Setenv("AWS_REGION", "us-east-1")
	}
	c.write("template.yaml", remoteTemplate)
	c.mustRun("template", "deploy", "-c")
	return c
}

func forEachRemote(t *testing.T, test func(*remoteTest)) {
	for _, kind := range []string{"directory", "s3"} {
		t.Run(kind, func(t *testing.T) { test(newRemoteTest(t, kind)) })
	}
}

// patch writes rowCount rows of about 32 incompressible bytes.
func (c *remoteTest) patch(workspace string, rowCount int) {
	var rows strings.Builder
	rows.WriteString("id,s\n")
	for i, first := 0, c.random.IntN(1000); i < rowCount; i++ {
		fmt.Fprintf(&rows, "%d,x%x%x\n", first+3*i, c.random.Uint64(), c.random.Uint64())
	}
	c.write("change.csv", rows.String())
	c.mustRun("stream", "patch", "t", "--file", "change.csv", "-w", workspace)
}

func (c *remoteTest) transfer(verb, workspace string, flags ...string) (r workspaces.TransferResult) {
	c.t.Helper()
	if err := json.Unmarshal([]byte(c.mustRun(append([]string{"workspace", verb, c.address, "--json", "-w", workspace}, flags...)...)), &r); err != nil {
		c.t.Fatal(err)
	}
	return r
}

// requireEqualCopies verifies the workspace other, and compares its latest rows with those of expected.
func (c *remoteTest) requireEqualCopies(expected, other string) {
	c.t.Helper()
	c.mustRun("workspace", "verify", "-w", other)
	if diff := c.mustRun("stream", "diff", "lengths", "-w", other, "--from-workspace", expected); diff != "" {
		c.t.Fatalf("%s differs from %s: %.200s", other, expected, diff)
	}
}

func (c *remoteTest) requireFailure(message string, args ...string) {
	c.t.Helper()
	if result := c.run(args...); result.code != 1 || !strings.Contains(result.stderr, message) {
		c.t.Fatalf("%v: exit %d, expected %q: %s", args, result.code, message, result.stderr)
	}
}

// Two copies take turns, with rollbacks and gc between, so that pushes refer to blocks of much earlier ones.
func TestRemoteFollowsRandomHistory(t *testing.T) {
	forEachRemote(t, func(c *remoteTest) {
		c.patch("demo", 2000)
		c.transfer("push", "demo")
		c.transfer("pull", "other", "-c", "--depth", "1")
		current, next := "demo", "other"
		for range 12 {
			for range 1 + c.random.IntN(3) {
				switch c.random.IntN(6) {
				case 0:
					c.run("workspace", "rollback", "HEAD~"+strconv.Itoa(1+c.random.IntN(4)), "-w", current) // that version may be gone
				case 1:
					c.mustRun("workspace", "gc", "--keep", "1", "-y", "-w", current)
				default:
					c.patch(current, []int{1, 20, 900}[c.random.IntN(3)])
				}
			}
			c.transfer("push", current)
			c.transfer("pull", next, [][]string{nil, {"--depth", "1"}}[c.random.IntN(2)]...)
			c.requireEqualCopies(current, next)
			if c.random.IntN(2) == 0 {
				current, next = next, current
			}
		}
		for _, flags := range [][]string{{"-c"}, {"-c", "--depth", "2"}} {
			name := "fresh" + strconv.Itoa(len(flags))
			c.transfer("pull", name, flags...)
			c.requireEqualCopies(current, name)
		}
	})
}

func TestKilledTransfersLoseNoVersion(t *testing.T) {
	forEachRemote(t, func(c *remoteTest) {
		c.patch("demo", 5000)
		start := time.Now()
		c.transfer("push", "demo")
		c.duration = time.Since(start)
		c.transfer("pull", "other", "-c")
		for killed, round := 0, 0; killed < *kills && round < 3**kills; round++ {
			c.patch("demo", 1000)
			killed += c.runAndKill("workspace", "push", c.address)
			flags := []string{"--depth", "100000"}
			switch c.random.IntN(4) {
			case 0:
				c.mustRun("workspace", "delete", "other", "-y")
				flags = []string{"-c"}
			case 1:
				c.patch("other", 1)
				flags = []string{"--overwrite"}
			}
			killed += c.runAndKill(append([]string{"workspace", "pull", c.address, "-w", "other"}, flags...)...)
			if _, err := os.Stat(c.path(".edk/other.db")); err == nil {
				c.mustRun("workspace", "verify", "-w", "other")
			}
			pushed := c.transfer("push", "demo")
			if pulled := c.transfer("pull", "other", flags...); pulled.Version != pushed.Version {
				c.t.Fatalf("pulled version %d, expected %d", pulled.Version, pushed.Version)
			}
			c.requireEqualCopies("demo", "other")
		}
		if actual, expected := c.mustRun("workspace", "log", "-w", "other"), c.mustRun("workspace", "log"); actual != expected {
			c.t.Errorf("the pulled log is\n%s\nexpected\n%s", actual, expected)
		}
	})
}

func TestOneOfTwoRacingPushesWins(t *testing.T) {
	forEachRemote(t, func(c *remoteTest) {
		names := []string{"demo", "other"}
		c.mustRun("workspace", "clone", "other") // the first round races to create the head
		for range 4 {
			var results [2]processResult
			var pushes sync.WaitGroup
			for _, name := range names {
				c.patch(name, 10)
			}
			for i, name := range names {
				pushes.Go(func() { results[i] = c.run("workspace", "push", c.address, "-w", name) })
			}
			pushes.Wait()
			winner := min(results[0].code, 1)
			if results[winner].code != 0 || !strings.Contains(results[1-winner].stderr, "the histories part after version") {
				c.t.Fatalf("the pushes gave %+v", results)
			}
			c.transfer("pull", names[1-winner], "--overwrite")
			c.requireEqualCopies(names[winner], names[1-winner])
		}
	})
}

// editRemoteFiles calls use for each of the remote's files, with its contents and a function that replaces them.
func (c *remoteTest) editRemoteFiles(use func(content []byte, replace func([]byte))) {
	check := func(err error) {
		if err != nil {
			c.t.Fatal(err)
		}
	}
	if root, err := remote.ParseObject(c.address); err == nil {
		entries, err := root.List(c.t.Context(), root.Key+"/", true)
		check(err)
		for _, entry := range entries {
			var content []byte
			_, err := root.WithKey(entry.Key).Read(c.t.Context(), func(body io.Reader) (err error) {
				content, err = io.ReadAll(body)
				return err
			})
			check(err)
			use(content, func(data []byte) {
				_, err := root.WithKey(entry.Key).UploadBytes(c.t.Context(), data, remote.UploadOptions{})
				check(err)
			})
		}
		return
	}
	paths, err := filepath.Glob(filepath.Join(c.address, "objects/*/*"))
	check(err)
	for _, path := range append(paths, filepath.Join(c.address, "head")) {
		content, err := os.ReadFile(path)
		check(err)
		use(content, func(data []byte) { check(os.WriteFile(path, data, 0o666)) })
	}
}

func TestCorruptRemoteChangesNoWorkspace(t *testing.T) {
	forEachRemote(t, func(c *remoteTest) {
		c.mustRun("workspace", "clone", "other")
		c.patch("demo", 500)
		c.transfer("push", "demo")
		fileCount := 0
		c.editRemoteFiles(func(content []byte, replace func([]byte)) {
			fileCount++
			flipped := []byte(string(content))
			flipped[len(content)/2] ^= 1
			for _, corrupt := range [][]byte{flipped, content[:len(content)-1]} {
				replace(corrupt)
				c.requireFailure("the remote is damaged", "workspace", "pull", c.address, "-cw", "fresh")
				c.requireFailure("the remote is damaged", "workspace", "pull", c.address, "-w", "other")
			}
			replace(content)
			if err := os.RemoveAll(c.path(".edk/.downloads")); err != nil { // which may hold an intact copy of the next file
				c.t.Fatal(err)
			}
		})
		if list := c.mustRun("workspace", "list"); fileCount < 4 || strings.Contains(list, "fresh") || c.transfer("pull", "other").Versions != 1 {
			c.t.Fatalf("%d corrupt files left the workspaces\n%s", fileCount, list)
		}
		c.requireEqualCopies("demo", "other")
	})
}

// startS3Proxy forwards S3 requests to the test server, except those that intercept handles.
func startS3Proxy(t *testing.T, intercept func(w http.ResponseWriter, r *http.Request, store http.Handler) (isHandled bool)) {
	target, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL_S3"))
	if err != nil {
		t.Fatal(err)
	}
	store := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r, store) {
			store.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	t.Setenv("AWS_ENDPOINT_URL_S3", proxy.URL)
}

func TestS3TransfersResumeAndSendOnlyTheChange(t *testing.T) {
	c := newRemoteTest(t, "s3")
	var requestCount atomic.Int64
	var rejectsHead, losesReply atomic.Bool
	startS3Proxy(t, func(w http.ResponseWriter, r *http.Request, store http.Handler) bool {
		requestCount.Add(1)
		switch isHeadWrite := r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/head"); {
		case isHeadWrite && rejectsHead.Swap(false):
			w.WriteHeader(http.StatusForbidden)
		case isHeadWrite && losesReply.Swap(false):
			store.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			return false
		}
		return true
	})
	c.patch("demo", 40_000)
	rejectsHead.Store(true)
	c.requireFailure("writing head", "workspace", "push", c.address)
	losesReply.Store(true)
	if r := c.transfer("push", "demo"); r.Bytes > 50_000 || r.Versions != 2 {
		t.Errorf("the resumed push did %+v", r)
	}

	c.transfer("pull", "other", "-c")

	for range 6 {
		c.patch("demo", 1000)
		for _, step := range [][2]string{{"push", "demo"}, {"pull", "other"}} {
			requestCount.Store(0)
			if r := c.transfer(step[0], step[1]); r.Requests != requestCount.Load() || r.Requests > 6 || r.Bytes > 300_000 {
				t.Errorf("a %s made %d requests and reported %+v", step[0], requestCount.Load(), r)
			}
		}
	}
	c.requireEqualCopies("demo", "other")
}

func TestInterruptedPullKeepsItsDownloads(t *testing.T) {
	c := newRemoteTest(t, "directory")
	for range 2 {
		c.patch("demo", 20_000)
		c.transfer("push", "demo")
	}
	whole := c.transfer("pull", "whole", "-c")
	resumedCount := 0
	c.editRemoteFiles(func(content []byte, replace func([]byte)) {
		if len(content) < 100_000 {
			return
		}
		replace(nil)
		c.requireFailure("the remote is damaged", "workspace", "pull", c.address, "-cw", "other")
		replace(content)
		if c.transfer("pull", "other", "-c").Bytes < whole.Bytes*3/4 {
			resumedCount++
		}
		c.requireEqualCopies("demo", "other")
		c.mustRun("workspace", "delete", "other", "-y")
	})
	if resumedCount == 0 {
		t.Error("every pull downloaded everything again")
	}
}

func TestFreshRunnerDeliversToS3AndStaleCopyDoesNot(t *testing.T) {
	c := newRemoteTest(t, "s3")
	c.write("template.yaml", remoteTemplate+"sinks: {out: {from: t, url: '"+c.address+"-out/t.csv'}}")
	c.mustRun("template", "deploy")
	c.transfer("push", "demo")
	c.transfer("pull", "runner", "-c", "--depth", "1")
	c.patch("runner", 1)
	if result := c.run("stream", "patch", "t", "--file", "change.csv"); result.code != 3 || !strings.Contains(result.stderr, "changed outside") {
		t.Errorf("the stale copy gave %+v", result)
	}
}

func TestFreshRunnerContinuesReplication(t *testing.T) {
	t.Parallel()
	p := newPostgresProject(t)
	p.exec("CREATE TABLE t (id int PRIMARY KEY, n int)")
	p.write("template.yaml", "sources: {t: {"+p.origin+"table: t, replication: true}}}")
	p.mustRun("template", "deploy", "-c")
	p.mustRun("workspace", "push", "remote")
	for id := range 2 {
		p.exec("INSERT INTO t VALUES (%d, 0)", id)
		p.mustRun("workspace", "pull", "remote", "-cw", "runner", "--depth", "1")
		if result := p.run("template", "deploy", "-w", "runner"); result.code != 0 || strings.Contains(result.stderr, "whole table") {
			t.Fatalf("the deploy gave %+v", result)
		}
		p.mustRun("workspace", "push", "remote", "-w", "runner")
		p.mustRun("workspace", "delete", "runner", "-y")
		p.requireSlotCount(1)
	}
	p.mustRun("workspace", "pull", "remote")
	p.requireRows([]string{"0,0", "1,0"}, "stream", "get", "t")
	p.write("template.yaml", "sources: {}")
	p.mustRun("template", "deploy", "-y", "--overwrite", "t")
	p.requireSlotCount(0)
}
