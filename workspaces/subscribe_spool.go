package workspaces

import (
	"bytes"
	"iter"
	"slices"

	"edk/internal/fsutil"
)

// spoolPageBytes is the size at which a page of changes ends.
const spoolPageBytes = 512 << 10

// A changeSpool holds the rows of a diff as pages: the last in memory, and any others in a temporary file. A
// subscriber reads from it and not from the workspace, so that a slow one pins neither memory nor a version.
// A page has a line for each member of each RowChange.
type changeSpool struct {
	file        *fsutil.TempFile
	pageOffsets []int // of each page in the file, and then of the file's end
	lastPage    []byte
}

func (s *changeSpool) write(rows iter.Seq2[RowChange, error], tempDir string) error {
	for row, err := range rows {
		if err == nil && len(s.lastPage) >= spoolPageBytes {
			err = s.spillPage(tempDir)
		}
		if err != nil {
			return err
		}
		for _, member := range [][]byte{[]byte(row.Change), row.Key, row.Before, row.After} {
			s.lastPage = append(append(s.lastPage, member...), '\n')
		}
	}
	return nil
}

func (s *changeSpool) spillPage(tempDir string) (err error) {
	if s.file == nil {
		if s.file, err = fsutil.CreateTemp(tempDir); err != nil {
			return err
		}
		s.pageOffsets = []int{0}
	}
	_, err = s.file.Write(s.lastPage)
	s.pageOffsets, s.lastPage = append(s.pageOffsets, s.size()), s.lastPage[:0]
	return err
}

func (s *changeSpool) size() int {
	if s.file == nil {
		return len(s.lastPage)
	}
	return s.pageOffsets[len(s.pageOffsets)-1] + len(s.lastPage)
}

func (s *changeSpool) countPages() int { return max(len(s.pageOffsets), 1) }

// readPage returns rows that share no memory with the spool.
func (s *changeSpool) readPage(index int) ([]RowChange, error) {
	if index == s.countPages()-1 {
		return decodePage(slices.Clone(s.lastPage)), nil
	}
	page := make([]byte, s.pageOffsets[index+1]-s.pageOffsets[index])
	if _, err := s.file.ReadAt(page, int64(s.pageOffsets[index])); err != nil {
		return nil, err
	}
	return decodePage(page), nil
}

func decodePage(page []byte) []RowChange {
	lines := bytes.Split(page, []byte("\n"))
	rows := make([]RowChange, len(lines)/4)
	for i := range rows {
		rows[i] = RowChange{string(lines[4*i]), lines[4*i+1], lines[4*i+2], lines[4*i+3]}
	}
	return rows
}

func (s *changeSpool) close() {
	if s.file != nil {
		_ = s.file.Close() // its contents are no longer needed
	}
}
