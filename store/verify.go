package store

import (
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/store/internal/boltfile"
	"edk/store/internal/pack"
)

// Verified is what Verify checked.
type Verified struct {
	Versions, Blocks int
	Bytes            int64
}

// Verify checks the file's pages, every record and block against its checksum,
// and that every table of every version decodes to the rows it claims, in key order.
func (s *Store) Verify(job *parallel.Job) (done Verified, err error) {
	lock, err := s.file.BlockSweeps(job, s.onWait)
	if err != nil {
		return done, err
	}
	defer lock.Close()
	versions, err := view(s, func(t *boltfile.Tx) ([]Version, error) {
		if err := t.CheckPages(); err != nil {
			return nil, err
		}
		if err := t.CheckPacks(); err != nil {
			return nil, err
		}
		return listVersions(t)
	})
	if err != nil {
		return done, err
	}
	if _, err := s.Records(""); err != nil {
		return done, err
	}
	if done, err = s.verifyBlocks(job); err != nil {
		return done, err
	}
	check := verifier{job, s.blocks, map[Ref]int{}, map[verifiedColumn]bool{}}
	for _, v := range versions {
		c, err := s.Contents(v)
		if err == nil {
			_, err = mapValues(c.Tables, check.verifyTable)
		}
		if err != nil {
			return done, fmt.Errorf("version %d: %w", v.Number, err)
		}
	}
	done.Versions = len(versions)
	return done, nil
}

func (s *Store) verifyBlocks(job *parallel.Job) (done Verified, err error) {
	packs, err := s.file.ListCommittedPacks(0)
	if err != nil {
		return done, err
	}
	counts := make([]int, len(packs))
	err = parallel.For(job, len(packs), func(i int) (err error) {
		counts[i], err = s.blocks.VerifyPack(packs[i])
		return err
	})
	for _, n := range counts {
		done.Blocks += n
	}
	done.Bytes = int64(boltfile.TotalSize(packs))
	return done, err
}

// A verifier decodes what versions share only once.
type verifier struct {
	job     *parallel.Job
	blocks  *pack.Reader
	runs    map[Ref]int // the rows that each run adds to its table
	columns map[verifiedColumn]bool
}

type verifiedColumn struct {
	columnChunkRef
	kind column.Kind
}

func (v verifier) verifyTable(ref Ref) (rows int, err error) {
	t, err := readTable(v.blocks, ref)
	if err != nil {
		return 0, err
	}
	for i, stored := range t.stored.Runs {
		if _, ok := v.runs[stored.Ref]; !ok {
			if v.runs[stored.Ref], err = v.verifyRun(stored.Ref, t.stored.runLayout(i), i > 0); err != nil {
				return 0, err
			}
		}
		rows += v.runs[stored.Ref]
	}
	if rows != t.Len() {
		return 0, v.blocks.CorruptionError(ref, fmt.Sprintf("describes a table of %d rows, which has %d", t.Len(), rows))
	}
	return rows, nil
}

func (v verifier) verifyRun(ref Ref, layout layout, delta bool) (rows int, err error) {
	r, err := readRun(v.blocks, ref, layout)
	if err != nil {
		return 0, err
	}
	tasks := func(yield func(parallel.Task[int]) bool) {
		c := r.newCursor()
		for chunk := range r.chunkSizes {
			b, err := c.getBatch(chunk)
			if err != nil {
				yield(parallel.Failed[int](err))
				return
			}
			unverified := slices.DeleteFunc(b.All(), v.markVerified)
			if !yield(func() (int, error) { return r.verifyChunk(chunk, b, unverified, delta) }) {
				return
			}
		}
	}
	err = parallel.Each(v.job, tasks, func(n int) error {
		rows += n
		return nil
	})
	return rows, err
}

func (v verifier) markVerified(c *column.Column) bool {
	key := verifiedColumn{c.Loader.(*storedColumn).chunkRef(), c.Type.Kind}
	seen := v.columns[key]
	v.columns[key] = true
	return seen
}

// verifyChunk returns the rows that a chunk adds to its table.
func (r *run) verifyChunk(chunk int, b *column.Batch, unverified []*column.Column, delta bool) (int, error) {
	if _, err := column.Vectors(unverified); err != nil {
		return 0, err
	}
	for col := range r.columns {
		if _, err := r.columns[col].stats(); err != nil {
			return 0, err
		}
	}
	keys, err := column.Vectors(b.Key)
	if err != nil {
		return 0, err
	}
	if len(keys) > 0 {
		_, ordered := column.Sorted(keys, b.Len)
		if !ordered || column.CompareRows(keys, 0, r.firstKeys, chunk) != 0 || column.CompareRows(keys, b.Len-1, r.lastKeys, chunk) != 0 ||
			chunk > 0 && column.CompareRows(r.lastKeys, chunk-1, r.firstKeys, chunk) >= 0 {
			return 0, r.blocks.CorruptionError(r.bounds, "lists a chunk whose keys are out of order")
		}
	}
	if delta {
		return countNetRows(b)
	}
	return b.Len, nil
}
