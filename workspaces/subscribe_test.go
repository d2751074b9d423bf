package workspaces_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"

	"edk/workspaces"
)

const subscribedTemplate = `
sources:
  stock: {key: id, value: [{id: 0, n: 0, note: ""}]}
  other: {key: id, value: [{id: 0, n: 0, note: ""}]}
`

func (d *testProject) subscribe(stream, from string) *workspaces.Subscription {
	d.Helper()
	s, err := d.w.Subscribe(d.Context(), stream, from)
	d.requireNoError(err)
	d.Cleanup(func() { d.requireNoError(s.Close()) })
	return s
}

// readChanges returns the JSON lines of the versions up to until.
func readChanges(s *workspaces.Subscription, until int) (string, error) {
	var lines []byte
	for changes, err := range s.All() {
		if err != nil {
			return string(lines), err
		}
		for i := range changes.Rows {
			lines = append(changes.AppendJSON(lines, i), '\n')
			clear(changes.Rows[i].After) // no other subscriber may see this
		}
		if changes.IsLast && changes.Version == until {
			break
		}
	}
	return string(lines), nil
}

// formatDiffs is the reference for readChanges.
func (d *testProject) formatDiffs(stream string, from, until int) string {
	var lines []byte
	for version := from + 1; version <= until; version++ {
		diff, err := d.w.Diff(background, stream, "", strconv.Itoa(version))
		d.requireNoError(err)
		for row, err := range diff.All() {
			d.requireNoError(err)
			lines = fmt.Appendf(lines, "{\"version\":%d,%s\n", version, row.AppendJSON(nil)[1:])
		}
		d.requireNoError(diff.Close())
	}
	return string(lines)
}

func TestSubscribersMatchDiffs(t *testing.T) {
	const lastVersion = 30
	d := newTestProject(t, subscribedTemplate)
	d.deploy()
	var readers sync.WaitGroup
	results := map[int]*string{}
	random := rand.New(rand.NewPCG(1, 0))
	for version := 2; version <= lastVersion; version++ {
		if from := random.IntN(version); results[from] == nil {
			s, result := d.subscribe("stock", strconv.Itoa(from)), new(string)
			results[from] = result
			readers.Go(func() {
				var err error
				if *result, err = readChanges(s, lastVersion); err != nil {
					t.Error(err)
				}
			})
		}
		rows, rowCount := []byte("id,n,note\n"), 1+random.IntN(5)
		if version == 10 { // several pages
			rowCount = 3000
		}
		for _, id := range random.Perm(rowCount * 2)[:rowCount] {
			rows = fmt.Appendf(rows, "%d,%d,\"a\nb%s\"\n", id, version, strings.Repeat("x", 400))
		}
		_, err := d.patch([]string{"stock", "stock", "other"}[version%3], string(rows))
		d.requireNoError(err)
	}
	readers.Wait()
	for from, result := range results {
		if *result != d.formatDiffs("stock", from, lastVersion) {
			t.Errorf("the subscriber from version %d differs from the diffs", from)
		}
	}
}

func TestSubscriptionFollowsSchemaChangeAndDrop(t *testing.T) {
	d := newTestProject(t, subscribedTemplate)
	d.deploy()
	s := d.subscribe("Writable.stock", "")
	d.editTemplate(`n: 0, note: ""`, "n: 1")
	d.deploy()
	d.editTemplate("stock:", "renamed:")
	d.deploy()
	d.editTemplate("renamed:", "again:")
	d.deploy()
	lines, err := readChanges(s, 4)
	d.requireNoError(err)
	d.requireEqual(lines, `{"version":2,"change":"changed","key":0,"before":{"id":0,"n":0,"note":""},"after":{"id":0,"n":1}}
{"version":3,"change":"removed","key":0,"before":{"id":0,"n":1},"after":null}
`)
}

func TestStalledSubscriberBlocksNothingAndExpires(t *testing.T) {
	d := newTestProject(t, subscribedTemplate)
	d.deploy()
	var lastErr error
	for changes, err := range d.subscribe("stock", "0").All() {
		if lastErr = err; changes.Version != 1 {
			break
		}
		for n := range 3 {
			_, err := d.patch("stock", fmt.Sprintf("id,n,note\n1,%d,x\n", n))
			d.requireNoError(err)
		}
		_, err = d.w.GC(background, 1, nil)
		d.requireNoError(err)
	}
	if !errors.Is(lastErr, workspaces.ErrExpired) {
		t.Errorf("got %v, expected ErrExpired", lastErr)
	}
	d.requireEqual(fmt.Sprint(d.subscribe("stock", "").From), "4")
}

func TestSubscriptionEndsWhenWorkspaceIsReplaced(t *testing.T) {
	d := newTestProject(t, subscribedTemplate)
	d.deploy()
	s := d.subscribe("stock", "")
	d.requireNoError(d.w.Delete(background))
	d.deploy()
	_, err := d.patch("stock", "id,n,note\n1,1,x\n")
	d.requireNoError(err)
	if lines, err := readChanges(s, 2); !errors.Is(err, workspaces.ErrExpired) && !errors.Is(err, workspaces.ErrNotFound) {
		t.Errorf("got %q and %v, expected the subscription to end", lines, err)
	}
}

func TestSubscriptionEndsWithItsContext(t *testing.T) {
	d := newTestProject(t, subscribedTemplate)
	d.deploy()
	ctx, cancel := context.WithCancel(background)
	s, err := d.w.Subscribe(ctx, "stock", "")
	d.requireNoError(err)
	defer s.Close()
	go cancel()
	if _, err := readChanges(s, 2); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, expected context.Canceled", err)
	}
}
