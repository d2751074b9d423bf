package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"edk/internal/parallel"
)

const rowsPerVersion, pageSize = 150, 4096

func createValidFile(t *testing.T, job *parallel.Job) (path string, content []byte) {
	path = newPath(t)
	s := must(Open(job, path, Options{}))
	defer s.Close()
	for range 3 {
		must(commitItems(job, s, rowsPerVersion))
	}
	return path, must(os.ReadFile(path))
}

// readAll returns the first error in reading what soundFile wrote.
func readAll(job *parallel.Job, s *Store) error {
	latest, err := s.Latest()
	if err != nil {
		return err
	}
	record, err := s.Record("latest")
	if err != nil {
		return err
	}
	versions, err := s.Versions()
	if err != nil {
		return err
	}
	if latest.Number != 3 || string(record) != "3" || len(versions) != 3 {
		return fmt.Errorf("%w: version %d of %d, record %q", errWrongRows, latest.Number, len(versions), record)
	}
	for _, v := range versions {
		if err := readItems(job, s, v, rowsPerVersion); err != nil {
			return err
		}
	}
	return nil
}

func TestCorruptionIsDetected(t *testing.T) {
	job := newSmallJob(t)
	path, valid := createValidFile(t, job)
	r, detected := rand.New(rand.NewPCG(1, 2)), 0
	for trial := range 1500 {
		content := slices.Clone(valid)
		at := r.IntN(len(content))
		switch trial % 10 {
		case 0:
			content = content[:at]
		case 1, 2, 3, 4, 5, 6: // most of what bbolt relies on is at the start of a page
			at = at/pageSize*pageSize + r.IntN(r.IntN(400)+1)
			fallthrough
		default:
			content[at] ^= 1 << r.IntN(8)
		}
		check(os.WriteFile(path, content, 0o600))

		s, err := Open(job, path, Options{})
		if err == nil {
			_, verifyErr := s.Verify(job)
			if err = readAll(job, s); err != nil && verifyErr == nil {
				t.Errorf("trial %d, byte %d: Verify missed %v", trial, at, err)
			}
			if err == nil && trial%5 == 1 { // a write must be rejected, or harm nothing
				if _, err = commitItems(job, s, rowsPerVersion); err == nil {
					for _, v := range must(s.Versions()) {
						check(readItems(job, s, v, rowsPerVersion))
					}
				}
			}
			check(s.Close())
		}
		if errors.Is(err, ErrDamaged) {
			detected++
		} else if err != nil {
			t.Errorf("trial %d, byte %d: %v", trial, at, err)
		}
	}
	if detected < 300 {
		t.Errorf("only %d trials detected corruption", detected)
	}
}

func TestInvalidMetaPageIsReported(t *testing.T) {
	job := newSmallJob(t)
	path, content := createValidFile(t, job)
	intact := must(Open(job, path, Options{}))
	content[getTxID(intact)%2*pageSize+40] ^= 1
	check(errors.Join(intact.Close(), os.WriteFile(path, content, 0o600)))
	assertErrorIs(t, errorOf(Open(job, path, Options{})), ErrDamaged)

	var warnings []error
	s := must(Open(job, path, Options{Warn: func(err error) { warnings = append(warnings, err) }}))
	defer s.Close()
	assertErrorIs(t, errorOf(s.Writer(job)), ErrDamaged)
	assertErrorIs(t, errorOf(s.Verify(job)), ErrDamaged)
	path = filepath.Join(t.TempDir(), "saved.db")
	check(s.Clone(job, path, nil))
	saved := must(Open(job, path, Options{}))
	defer saved.Close()
	if len(warnings) != 1 || must(saved.Verify(job)).Versions != 2 {
		t.Errorf("got warnings %v", warnings)
	}
}
