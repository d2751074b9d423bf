package workspaces_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"edk/workspaces"
)

// startService returns a running service, and a function that stops it.
func (d *testProject) startService(o workspaces.RunOptions) (*workspaces.Service, func()) {
	d.Helper()
	ctx, cancel := context.WithCancel(background)
	o.Create = true
	s, err := d.w.Run(ctx, d.project, o)
	stop := func() {
		if cancel(); s != nil {
			d.requireNoError(s.Wait())
		}
	}
	d.Cleanup(stop)
	d.requireNoError(err)
	return s, stop
}

func (d *testProject) waitUntil(description string, condition func() bool) {
	d.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			d.Fatalf("timeout waiting until %s", description)
		}
	}
}

func (d *testProject) waitForCSV(stream, expected string) {
	d.Helper()
	d.waitUntil(stream+" is "+expected, func() bool { return d.getCSV(stream) == expected })
}

func newPatch(stream, csv, key string) workspaces.Write {
	return workspaces.Write{Operation: workspaces.OperationPatch, Stream: stream, Body: []byte(csv), Format: "csv", IdempotencyKey: key}
}

// A commitGate pauses a service after a commit, so that the writes submitted meanwhile form one group.
type commitGate struct {
	isArmed         atomic.Bool
	paused, resumed chan struct{}
}

func newCommitGate() *commitGate {
	return &commitGate{paused: make(chan struct{}), resumed: make(chan struct{})}
}

func (g *commitGate) pauseIfArmed(*workspaces.Result, time.Duration) {
	if g.isArmed.Swap(false) {
		g.paused <- struct{}{}
		<-g.resumed
	}
}

// submitGroup queues writes in order behind first, which must change something, and calls whilePaused.
func (d *testProject) submitGroup(
	s *workspaces.Service, gate *commitGate, first workspaces.Write, writes []workspaces.Write, whilePaused func(),
) ([]workspaces.WriteResult, []error) {
	var clients sync.WaitGroup
	results, errs := make([]workspaces.WriteResult, len(writes)), make([]error, len(writes))
	gate.isArmed.Store(true)
	clients.Go(func() {
		if _, err := s.Write(background, first); err != nil {
			d.Error(err)
		}
	})
	<-gate.paused
	for i, write := range writes {
		clients.Go(func() { results[i], errs[i] = s.Write(background, write) })
		d.waitUntil("the write is queued", func() bool { return s.Status().QueueLength == i+1 })
	}
	whilePaused()
	gate.resumed <- struct{}{}
	clients.Wait()
	return results, errs
}

const servicePipelines = `
pipelines:
  joined:
    from: orders
    stages:
      - error: {if: amount < 0}
      - innerJoin: {right_input: shops, using: [shop]}
  totals: {from: joined, stages: [{aggregate: {group_by: [region], aggregations: {total: sum(amount), top: max(amount)}}}]}
`

const serviceTemplate = `
sources:
  orders: {fields: {id: int, shop: int, amount: int}, key: id}
  shops: {value: [{shop: 0, region: a}, {shop: 1, region: b}, {shop: 2, region: a}], key: shop}
  log: {fields: {n: int}}
` + servicePipelines

func TestServiceVersionsEqualRebuilds(t *testing.T) {
	t.Parallel()
	d, gate := newTestProject(t, serviceTemplate), newCommitGate()
	s, stop := d.startService(workspaces.RunOptions{OnCommit: gate.pauseIfArmed})
	random, model := rand.New(rand.NewPCG(1, 2)), map[int]string{}
	for round := range 10 {
		writes, isInvalid := make([]workspaces.Write, 8), make([]bool, 8)
		for i := range writes {
			id := random.IntN(10)
			row := fmt.Sprintf("%d,%d,%d", id, random.IntN(3), random.IntN(100))
			writes[i] = newPatch("orders", "id,shop,amount\n"+row, "")
			switch random.IntN(12) {
			case 0:
				writes[i], isInvalid[i] = newPatch("orders", fmt.Sprintf("id,shop,amount\n%d,0,-1", id), ""), true
			case 1:
				writes[i].Operation, model = workspaces.OperationReplace, map[int]string{id: row}
			case 2:
				writes[i].Operation = workspaces.OperationDelete
				delete(model, id)
			case 3:
				writes[i].Operation, writes[i].Body = workspaces.OperationDelete, fmt.Appendf(nil, "id\n%d", id)
				delete(model, id)
			case 4:
				writes[i] = workspaces.Write{Operation: workspaces.OperationDelete, Stream: "orders", Keys: []string{strconv.Itoa(id)}}
				delete(model, id)
			case 5:
				writes[i] = newPatch("shops", fmt.Sprintf("shop,region\n%d,%c", id%3, 'a'+id%4), "")
			default:
				model[id] = row
			}
		}
		_, errs := d.submitGroup(s, gate, newPatch("log", "n\n1", ""), writes, func() {})
		for i, err := range errs {
			if err != nil && (!isInvalid[i] || !errors.Is(err, workspaces.ErrRejected)) || err == nil && isInvalid[i] {
				t.Fatalf("round %d, write %d (invalid: %t): %v", round, i, isInvalid[i], err)
			}
		}
		expected := []string{"id,shop,amount"}
		for id := range 10 {
			if row, ok := model[id]; ok {
				expected = append(expected, row)
			}
		}
		d.requireEqual(d.getCSV("orders"), strings.Join(expected, " "))
	}
	stop()
	for version := 1; version <= s.Status().Version; version++ {
		getAt := func(stream string) string {
			return d.formatCSV(d.w.Get(background, stream, workspaces.Query{At: strconv.Itoa(version)}))
		}
		reference := newTestProject(t, "sources:\n  orders: {file: o.csv, fields: {id: int, shop: int, amount: int}, key: id}\n  shops: {file: s.csv, key: shop}"+servicePipelines,
			"o.csv", strings.ReplaceAll(getAt("orders"), " ", "\n"), "s.csv", strings.ReplaceAll(getAt("shops"), " ", "\n"))
		for _, stream := range []string{"joined", "totals"} {
			d.requireEqual(getAt(stream), d.formatCSV(reference.project.Preview(background, nil, stream, workspaces.PreviewOptions{})))
		}
	}
}

func TestGroupedLinesEqualSeparatePatches(t *testing.T) {
	t.Parallel()
	const template = "timezone: Asia/Tokyo\nsources:\n  keyed: {fields: &f {id: int, x: double, s: string, at: timestamp}, key: id, on_duplicate: first}\n  log: {fields: *f}\n"
	d, reference, gate := newTestProject(t, template), newTestProject(t, template), newCommitGate()
	reference.deploy()
	s, _ := d.startService(workspaces.RunOptions{OnCommit: gate.pauseIfArmed})
	random := rand.New(rand.NewPCG(3, 4))
	pickValue := func(values ...string) string { return values[random.IntN(len(values))] }
	for round := range 8 {
		stream, writes := []string{"keyed", "log"}[round%2], make([]workspaces.Write, 8)
		for i := range writes {
			line := fmt.Sprintf(`{"id":%d,"x":%s,"s":%s,"at":%s}`, random.IntN(30), pickValue("1", "2.5", "null", "1e3"),
				pickValue(`"a"`, `""`, `"007"`, "7.50", "null"), pickValue(`"2026-01-02T03:04:05Z"`, `"2026-01-02 03:04"`, `"2026-01-02"`, "null"))
			if round >= 4 && random.IntN(4) == 0 {
				line = pickValue(`{"id":1}`, `{"id":1.5,"x":1,"s":"","at":null}`, `{"id":2,"x":1,"s":"","at":"01/02/2026"}`, `{"id":3,`)
			}
			writes[i] = workspaces.Write{Operation: workspaces.OperationPatch, Stream: stream, Body: []byte(line), Format: "jsonl"}
		}
		const first = "id,x,s,at\n1,1,a,\n"
		_, errs := d.submitGroup(s, gate, newPatch("log", first, ""), writes, func() {})
		reference.formatResult(reference.patch("log", first))
		for i, write := range writes {
			if _, err := reference.w.Patch(background, stream, newInput("jsonl", string(write.Body)), defaultCommit); (err == nil) != (errs[i] == nil) {
				t.Fatalf("%s: in a group: %v; alone: %v", write.Body, errs[i], err)
			}
		}
		d.requireEqual(d.getCSV(stream), reference.getCSV(stream))
	}
}

func TestServiceQueueAndIdempotency(t *testing.T) {
	t.Parallel()
	d, gate := newTestProject(t, serviceTemplate), newCommitGate()
	s, stop := d.startService(workspaces.RunOptions{OnCommit: gate.pauseIfArmed, QueueLength: 6})
	requireIs := func(s *workspaces.Service, write workspaces.Write, expected error) {
		t.Helper()
		if _, err := s.Write(background, write); !errors.Is(err, expected) {
			t.Errorf("got %v, expected %v", err, expected)
		}
	}
	keyed := newPatch("log", "n\n2", "k")
	results, errs := d.submitGroup(s, gate, newPatch("log", "n\n1", ""),
		[]workspaces.Write{keyed, keyed, newPatch("log", "n\n3", ""), newPatch("log", "n\n4", "k"), newPatch("nope", "n\n4", ""), newPatch("totals", "n\n4", "")},
		func() { requireIs(s, keyed, workspaces.ErrQueueFull) })
	d.requireEqual(fmt.Sprint(results[:3]), "[{3 true false} {3 true true} {3 true false}]")
	for i, expected := range []error{nil, nil, nil, workspaces.ErrKeyReused, workspaces.ErrNotFound, workspaces.ErrRejected} {
		if !errors.Is(errs[i], expected) {
			t.Errorf("write %d: got %v, expected %v", i, errs[i], expected)
		}
	}
	_, err := d.patch("log", "n\n5") // beside the service
	d.requireNoError(err)
	stop()
	requireIs(s, keyed, workspaces.ErrStopped)

	s, _ = d.startService(workspaces.RunOptions{})
	result, err := s.Write(background, keyed)
	d.requireEqual(fmt.Sprint(result, err), "{3 true true} <nil>")
	requireIs(s, workspaces.Write{Operation: workspaces.OperationDelete, Stream: "log", Body: []byte("n\n1"), Format: "csv"}, workspaces.ErrRejected)
	requireIs(s, workspaces.Write{Operation: workspaces.OperationDelete, Stream: "log", Body: []byte(`{"key":0}`), Format: "jsonl"}, nil)
	d.requireEqual(d.getCSV("log"), "key,n 1,2 2,3 3,5")
}

func TestServiceTriggers(t *testing.T) {
	t.Parallel()
	var value atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if value.Load() < 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintf(w, "n\n%d\n", value.Load())
	}))
	t.Cleanup(server.Close)
	d := newTestProject(t, `
sources:
  file: {file: a.csv, key: n}
  url: {url: "`+server.URL+`/a.csv", key: n, refresh: 100ms}
  copy: {workspace: upstream, stream: s}
pipelines:
  doubled: {from: file, stages: [{withFields: {m: n * 2}}]}
`, "a.csv", "n\n1\n", "upstream.yaml", "sources:\n  s: {value: [{n: 1}], key: n}\n")
	upstream := d.openWorkspace("upstream")
	_, err := upstream.Deploy(background, d.root.Project(filepath.Join(d.dir, "upstream.yaml")), workspaces.DeployOptions{Create: true})
	d.requireNoError(err)
	s, _ := d.startService(workspaces.RunOptions{})

	value.Store(-1)
	d.waitUntil("the URL fails", func() bool {
		return slices.ContainsFunc(s.Status().Streams, func(h workspaces.Health) bool { return strings.Contains(h.Error, "503") })
	})
	d.requireEqual(d.getCSV("url"), "n 0")
	value.Store(7)
	d.waitForCSV("url", "n 7")
	_, err = upstream.Patch(background, "s", newInput("csv", "n\n2"), defaultCommit)
	d.requireNoError(err)
	d.waitForCSV("copy", "n 1 2")

	d.editTemplate("n * 2", "nope * 3")
	d.waitUntil("the edit fails", func() bool { return strings.Contains(s.Status().Template.Error, "nope") })
	d.writeFile("a.csv", "n\n2\n")
	d.waitForCSV("doubled", "n,m 2,4")
	d.editTemplate("nope", "n")
	d.waitForCSV("doubled", "n,m 2,6")
	d.waitUntil("the template recovers", func() bool { return s.Status().Template.Error == "" })
}

// startWebhook sets HOOK to a server's address, and returns a function that lists its events in sorted order.
func startWebhook(t *testing.T) func() string {
	var mu sync.Mutex
	var events []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var e struct{ Event, Kind, Name string }
		if json.NewDecoder(r.Body).Decode(&e) != nil || r.Header.Get("X-Team") != "data" || r.URL.Path != "/secret-path" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		events = append(events, e.Event+" "+e.Kind+" "+e.Name)
	}))
	t.Cleanup(server.Close)
	t.Setenv("HOOK", server.URL+"/secret-path")
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(slices.Sorted(slices.Values(events)), ", ")
	}
}

const notifyTemplate = `
notify: {url: "${env.HOOK}", headers: {X-Team: data}}
sources:
  file: {file: a.csv, fields: {n: int}, key: n}
  log: {fields: {n: int}}
sinks:
  bad: {from: log, file: out/bad.csv}
  good: {from: log, file: good.csv}
`

func TestServiceRetriesAndNotifies(t *testing.T) {
	listEvents := startWebhook(t)
	d := newTestProject(t, notifyTemplate, "a.csv", "n\n1\n", "out", "a file where the sink needs a directory")
	s, stop := d.startService(workspaces.RunOptions{})
	d.writeFile("a.csv", "n\nx\n")
	d.waitUntil("both fail", func() bool { return listEvents() == "failing sink bad, failing stream file" })
	d.requireEqual(d.getCSV("file"), "n 1")
	_, err := s.Write(background, newPatch("log", "n\n5", ""))
	d.requireNoError(err)
	d.waitUntil("the other sink is delivered", func() bool { return d.readFile("good.csv") == "n\n5\n" })

	d.requireNoError(os.Remove(filepath.Join(d.dir, "out")))
	d.writeFile("a.csv", "n\n2\n")
	d.waitUntil("both recover", func() bool {
		return listEvents() == "failing sink bad, failing stream file, recovered sink bad, recovered stream file"
	})
	_, err = s.Write(background, newPatch("log", "n\n6", ""))
	d.requireNoError(err)
	stop()
	d.requireEqual(d.readFile("out/bad.csv"), "n\n5\n6\n")
}

func TestDeployNotifies(t *testing.T) {
	listEvents := startWebhook(t)
	d := newTestProject(t, notifyTemplate, "a.csv", "n\nx\n")
	for range 2 {
		_, err := d.tryDeploy(workspaces.DeployOptions{})
		d.requireError(err, "a.csv")
	}
	d.requireEqual(listEvents(), "failing stream file")

	d.writeFile("a.csv", "n\n1\n")
	d.editTemplate("X-Team: data", "X-Team: other")
	r, err := d.tryDeploy(workspaces.DeployOptions{})
	d.requireNoError(err)
	d.requireEqual(fmt.Sprint(r.Warnings), "[notify: the event for Writable.file was not delivered: the server answered 400 Bad Request]")
	d.editTemplate("X-Team: other", "X-Team: data")
	d.requireEqual(d.deploy(), "v2 reused reused")
	d.deploy()
	d.requireEqual(listEvents(), "failing stream file, recovered stream file")
}
