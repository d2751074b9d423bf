package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/store/internal/boltfile"
)

// withStore calls use with a Store that open returns, and closes it.
func withStore[T any](open func() (*Store, error), use func(*Store) (T, error)) T {
	s := must(open())
	defer s.Close()
	return must(use(s))
}

func newOpener(job *parallel.Job, path string) func() (*Store, error) {
	return func() (*Store, error) { return Open(job, path, Options{}) }
}

func newResidentOpener(t *testing.T, job *parallel.Job, path string, cacheBytes int64) func() (*Store, error) {
	r := NewResident(path, cacheBytes)
	t.Cleanup(func() { check(r.Close()) })
	return func() (*Store, error) { return r.Open(job, Options{}) }
}

func prune(job *parallel.Job, open func() (*Store, error), r Retention) []int {
	return withStore(open, func(s *Store) ([]int, error) { return s.Prune(job, r) })
}

func measurePackBytes(open func() (*Store, error)) int {
	return boltfile.TotalSize(withStore(open, func(s *Store) ([]boltfile.Pack, error) { return s.file.ListCommittedPacks(0) }))
}

// patchItems commits a version in which some random rows of the table "t", which holds expected, have changed.
func patchItems(job *parallel.Job, s *Store, r *rand.Rand, expected *column.Batch) (*column.Batch, error) {
	w := must(s.Writer(job))
	defer w.Close()
	table := must(w.Table(must(s.Contents(w.latest)).Tables["t"]))
	from := r.IntN(expected.Len - 40)
	after := generateItems(r.Int(), from+40).Slice(from, from+1+r.IntN(40))
	change := column.Change{Before: must(table.Seek(job, must(column.Vectors(after.Key)))), After: after}
	if difference := describeDifference(change.Before, expected.Slice(from, from+after.Len)); difference != "" {
		return nil, errors.New(difference)
	}
	expected, _, err := must(change.Apply(expected)).Load()
	must(w.Commit("", computeDigest(expected), Contents{Tables: map[string]Ref{"t": must(w.Patch(job, table, change)).Ref()}}))
	return expected, err
}

func checkDigest(job *parallel.Job, s *Store, v Version) error {
	if actual := computeDigest(collect(job, must(s.Table(must(s.Contents(v)).Tables["t"])))); v.Number > 1 && !slices.Equal(actual, v.Summary) {
		return fmt.Errorf("version %d: %w", v.Number, errWrongRows)
	}
	return nil
}

func TestPruneKeepsLatestAndTaggedVersions(t *testing.T) {
	job, path := newSmallJob(t), newPath(t)
	open := newOpener(job, path)
	for range 6 {
		withStore(open, func(s *Store) (Version, error) {
			v := must(commitItems(job, s, 500))
			return v, s.Save(Record{Key: fmt.Sprintf("run/%d/a", v.Number), Value: []byte("x")})
		})
	}
	withStore(open, func(s *Store) (any, error) {
		w := must(s.Writer(job))
		return nil, errors.Join(w.Tag("good", 2), w.Close())
	})
	getPrefix := func(number int) string { return fmt.Sprintf("run/%d/", number) }
	for _, c := range []struct {
		retention Retention
		expected  []int
	}{
		{Retention{}, nil},
		{Retention{Versions: 3, Oldest: time.Now().Add(-time.Hour), RecordPrefix: getPrefix}, []int{1, 3}},
		{Retention{Versions: 3, Oldest: time.Now().Add(time.Hour), RecordPrefix: getPrefix}, []int{4, 5}},
		{Retention{Versions: 1}, nil},
	} {
		if dropped := prune(job, open, c.retention); !slices.Equal(dropped, c.expected) {
			t.Errorf("%+v dropped %v, expected %v", c.retention, dropped, c.expected)
		}
	}
	s := must(open())
	defer s.Close()
	check(readItems(job, s, must(s.Version(2)), 500))
	if records := fmt.Sprintf("%s", must(s.Records(""))); must(s.Verify(job)).Versions != 2 || records != "[{latest 6} {run/2/a x} {run/6/a x}]" {
		t.Errorf("the records are %s", records)
	}
}

func TestOpenStoreKeepsDroppedVersionReadable(t *testing.T) {
	job, path := newSmallJob(t), newPath(t)
	open := newOpener(job, path)
	commitAndPrune := func() {
		withStore(open, func(s *Store) (Version, error) { return commitItems(job, s, 3000) })
		prune(job, open, Retention{Versions: 1})
	}
	commitAndPrune()
	oneVersionBytes, reader := measurePackBytes(open), must(open())
	v := must(reader.Latest())
	for range 4 {
		commitAndPrune()
	}
	assertErrorIs(t, errorOf(reader.Version(1)), ErrNoVersion)
	check(errors.Join(readItems(job, reader, v, 3000), reader.Close()))
	prune(job, open, Retention{Versions: 1})
	if size := measurePackBytes(open); size > oneVersionBytes*3/2 {
		t.Errorf("the packs have %d bytes after the reader closed, and one version has %d", size, oneVersionBytes)
	}
}

func TestReaderFindsBlockThatSweepMoved(t *testing.T) {
	job, path := parallel.NewJob(t.Context()), newPath(t)
	open := newOpener(job, path)
	kept := withStore(open, func(s *Store) (Ref, error) {
		w := must(s.Writer(job))
		defer w.Close()
		small := must(w.Put(job, itemSchema, column.NewStream(generateItems(1, 500))))
		commit(w, small, must(w.Put(job, itemSchema, column.NewStream(generateItems(2, 9000)))))
		commit(w, small)
		return small.Ref(), nil
	})
	reader := must(open())
	defer reader.Close()
	table := must(reader.Table(kept))
	check(reader.pin.Close()) // as if it had been opened after the drop
	before := measurePackBytes(open)
	if prune(job, open, Retention{Versions: 1}); measurePackBytes(open) > before/4 {
		t.Fatal("the pack was not compacted")
	}
	withStore(open, func(s *Store) (Version, error) { return commitItems(job, s, 7000) }) // reuses the pages
	assertRows(t, "a moved table", collect(job, table), generateItems(1, 500))
}

func TestFileSizeLevelsOffBesideReadersAndWriters(t *testing.T) {
	job, path, r := newSmallJob(t), newPath(t), rand.New(rand.NewPCG(1, 2))
	openResident, openOther := newResidentOpener(t, job, path, 256<<10), newOpener(job, path)
	withStore(openResident, func(s *Store) (Version, error) { return commitItems(job, s, 2000) })
	expected := generateItems(1, 2000)
	patchAndPrune := func(count int) (maxPageCount int) {
		for i := range count {
			open := openResident
			if i%7 == 0 {
				open = openOther
			}
			expected = withStore(open, func(s *Store) (*column.Batch, error) { return patchItems(job, s, r, expected) })
			if i%5 == 0 {
				prune(job, open, Retention{Versions: 5})
			}
			if i%7 == 0 { // that writer truncates the preallocated space
				maxPageCount = max(maxPageCount, int(must(getFileSize(path))/pageSize))
			}
		}
		return maxPageCount
	}
	if early, late := patchAndPrune(150), patchAndPrune(300); late > early*3/2 {
		t.Errorf("the file grew from %d to %d pages", early, late)
	}

	ctx, cancel := context.WithCancel(job)
	var others sync.WaitGroup
	for _, open := range []func() (*Store, error){openResident, openOther} {
		others.Go(func() {
			for ctx.Err() == nil {
				withStore(open, func(s *Store) (any, error) {
					versions := must(s.Versions())
					time.Sleep(2 * time.Millisecond)
					return nil, errors.Join(checkDigest(job, s, versions[0]), checkDigest(job, s, versions[len(versions)-1]))
				})
				prune(job, open, Retention{Versions: 2})
			}
		})
	}
	patchAndPrune(150)
	cancel()
	others.Wait()
	withStore(openOther, func(s *Store) (Verified, error) { return s.Verify(job) })
}

func TestResidentFollowsGC(t *testing.T) {
	job, path := newSmallJob(t), newPath(t)
	open := newResidentOpener(t, job, path, 1<<20)
	for number := 1; number <= 3; number++ {
		withStore(open, func(s *Store) (any, error) { return nil, readItems(job, s, must(commitItems(job, s, 900)), 900) })
		must(GC(job, path, 1, nil))
		if latest := withStore(newOpener(job, path), (*Store).Latest); latest.Number != number {
			t.Fatalf("the latest version is %d, expected %d", latest.Number, number)
		}
	}
}

func TestContentsAgreeWithMapsAndShareNodes(t *testing.T) {
	job, s, r := newSmallJob(t), newTestStore(t), rand.New(rand.NewPCG(3, 4))
	w := must(s.Writer(job))
	defer w.Close()
	table := must(w.Put(job, itemSchema, column.NewStream(generateItems(1, 5)))).Ref()
	expected := Contents{map[string]Ref{}, map[string][]byte{}}
	for _, changeCount := range []int{1, 20, 20, 5000, 1, 300, 1, 1} {
		changed, removed := Contents{map[string]Ref{}, map[string][]byte{}}, []string(nil)
		for range changeCount {
			switch name := fmt.Sprint("stream/", r.IntN(4000)); r.IntN(3) {
			case 0:
				removed = append(removed, name)
				delete(expected.Tables, name)
				delete(expected.Meta, name)
			case 1:
				changed.Tables[name] = table
			default:
				changed.Meta[name] = fmt.Appendf(nil, "%060d", r.Int())
			}
		}
		maps.Copy(expected.Tables, changed.Tables)
		maps.Copy(expected.Meta, changed.Meta)
		before, parent := must(s.readHead()).AddedBytes, w.latest.ID
		v := must(w.CommitChanges("", nil, changed, removed))
		actual := must(s.Contents(v))
		if !maps.Equal(actual.Tables, expected.Tables) || !maps.EqualFunc(actual.Meta, expected.Meta, slices.Equal) || v.Parent != parent || v.ID == parent {
			t.Fatalf("version %d differs", v.Number)
		}
		if size := must(s.readHead()).AddedBytes - before; changeCount == 1 && size > 3000 {
			t.Errorf("one change stored %d bytes", size)
		}
	}
}

func TestFirstWriteMigratesFormat1(t *testing.T) {
	job, path := newSmallJob(t), filepath.Join(t.TempDir(), "w.db")
	check(os.WriteFile(path, must(os.ReadFile("testdata/format1.workspace")), 0o600))
	s := must(Open(job, path, Options{}))
	defer s.Close()
	old := must(s.Versions())
	if must(s.readHead()).Format != 1 {
		t.Error("a read changed the format")
	}
	v := must(commitItems(job, s, 100))
	if must(s.readHead()).Format != Format || v.Parent != old[len(old)-1].ID || must(s.Verify(job)).Versions != len(old)+1 {
		t.Errorf("the version after the migration is %+v", v)
	}
	for i, v := range must(s.Versions())[:len(old)] {
		if check(checkDigest(job, s, v)); v.ID != old[i].ID {
			t.Errorf("the id of version %d changed", v.Number)
		}
	}
}
