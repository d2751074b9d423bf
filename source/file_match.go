package source

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"edk/internal/parallel"
)

// A candidate is an object that may continue an entry of the file log.
type candidate struct {
	object

	isSibling bool        // the source does not name it, but a loaded file may have been renamed to it
	loaded    *loadedFile // the entry that it continues

	// The rest are set only if its name and version are not those of an entry.
	fileID  string
	content *content
	digest
	prefixes []digest // those of the entries that it is known to start with, by ascending size
}

// A fileMatcher pairs a source's objects with the entries of its file log whose bytes they start with.
type fileMatcher struct {
	reader     *reader
	entries    []*loadedFile
	byName     map[string]*loadedFile
	byFileID   map[string]*loadedFile
	byDigest   map[digest][]*loadedFile
	matches    map[*loadedFile]*candidate
	candidates []*candidate
}

// matchFiles follows a renamed file by its file id, and a copied or compressed one by its content.
func (r *reader) matchFiles(entries []*loadedFile, objects []object) (*fileMatcher, error) {
	m := &fileMatcher{
		reader: r, entries: entries, matches: map[*loadedFile]*candidate{},
		byName: map[string]*loadedFile{}, byFileID: map[string]*loadedFile{}, byDigest: map[digest][]*loadedFile{},
	}
	for _, entry := range entries {
		m.byDigest[entry.digest] = append(m.byDigest[entry.digest], entry)
		if other := m.byName[entry.Name]; other == nil || other.Version == absentVersion {
			m.byName[entry.Name] = entry
		}
		if entry.FileID != "" {
			m.byFileID[entry.FileID] = entry
		}
	}
	if err := m.addCandidates(objects, false); err != nil {
		return nil, err
	}
	if missing := m.listMissing(); len(missing) > 0 && r.listSiblings != nil {
		names := make([]string, len(missing))
		for i, entry := range missing {
			names[i] = entry.Name
		}
		if err := m.addCandidates(r.listSiblings(names), true); err != nil {
			return nil, err
		}
	}
	for _, c := range m.candidates {
		if !c.isSibling {
			m.tryMatch(c, m.byName[c.name])
		}
	}
	return m, m.matchCopies()
}

// addCandidates adds objects, and matches those that are unchanged or have the file id of an entry.
func (m *fileMatcher) addCandidates(objects []object, isSibling bool) error {
	var changed []*candidate
	for _, o := range objects {
		c := &candidate{object: o, isSibling: isSibling}
		m.candidates = append(m.candidates, c)
		if entry := m.byName[o.name]; entry != nil && o.version != "" && entry.Version == o.version && m.matches[entry] == nil {
			c.loaded, c.fileID, m.matches[entry] = entry, entry.FileID, c
			continue
		}
		if o.getFileID != nil {
			c.fileID = o.getFileID()
		}
		if !isSibling || m.byFileID[c.fileID] != nil {
			changed = append(changed, c)
		}
	}
	err := m.hashCandidates(changed, func(c *candidate) []int64 { return listSizes(m.byFileID[c.fileID], m.byName[c.name]) })
	for _, c := range changed {
		m.tryMatch(c, m.byFileID[c.fileID])
	}
	return err
}

// listMissing returns the unmatched entries that had a file in the last load.
func (m *fileMatcher) listMissing() (missing []*loadedFile) {
	for _, entry := range m.entries {
		if m.matches[entry] == nil && entry.Version != absentVersion {
			missing = append(missing, entry)
		}
	}
	return missing
}

// matchCopies matches the files that rotation has copied or compressed: any new file, if the
// original's name now has other content, and otherwise one whose name extends the original's.
func (m *fileMatcher) matchCopies() error {
	missing, isMissing, hasDisplaced := m.listMissing(), map[string]bool{}, false
	for _, entry := range missing {
		isMissing[entry.Name] = true
	}
	isDisplaced := map[string]bool{}
	for _, c := range m.candidates {
		if !c.isSibling && isMissing[c.name] {
			isDisplaced[c.name], hasDisplaced = true, true
		}
	}
	copies := slices.DeleteFunc(slices.Clone(m.candidates), func(c *candidate) bool {
		mayBeCopy := hasDisplaced && !c.isSibling && !isDisplaced[c.name]
		for end := 0; end < len(c.name) && c.loaded == nil && !mayBeCopy; end++ {
			mayBeCopy = isMissing[c.name[:end]] && isRotatedName(c.name, c.name[:end])
		}
		return c.loaded != nil || !mayBeCopy
	})
	sizes := listSizes(missing...)
	err := m.hashCandidates(copies, func(*candidate) []int64 { return sizes })
	for _, c := range copies {
		for _, prefix := range slices.Backward(c.prefixes) {
			for _, entry := range m.byDigest[prefix] {
				if entry.Version != absentVersion && (isRotatedName(c.name, entry.Name) || !c.isSibling && isDisplaced[entry.Name]) {
					m.tryMatch(c, entry)
				}
			}
		}
	}
	return err
}

// isRotatedName reports whether name is original with a number, a date or a compression suffix.
func isRotatedName(name, original string) bool {
	suffix, hasPrefix := strings.CutPrefix(name, original)
	return hasPrefix && (strings.ContainsAny(suffix, "0123456789") || compressionOf(suffix) != "")
}

// tryMatch pairs c with entry, which may be nil, if both are unmatched and c starts with the loaded bytes.
func (m *fileMatcher) tryMatch(c *candidate, entry *loadedFile) {
	if entry == nil || c.loaded != nil || m.matches[entry] != nil {
		return
	}
	if slices.Contains(c.prefixes, entry.digest) && (c.size == entry.size || entry.end.Offset >= 0) {
		c.loaded, m.matches[entry] = entry, c
	}
}

// listSizes returns the distinct sizes of the entries that are not nil, in ascending order.
func listSizes(entries ...*loadedFile) (sizes []int64) {
	for _, entry := range entries {
		if entry != nil {
			sizes = append(sizes, entry.size)
		}
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// hashCandidates fetches candidates, and sets the digest of each and its prefixes of the sizes that getSizes gives.
func (m *fileMatcher) hashCandidates(candidates []*candidate, getSizes func(*candidate) []int64) error {
	var tasks []parallel.Task[struct{}]
	for _, c := range candidates {
		if err := c.fetchOnce(); err != nil {
			return err
		}
		tasks = append(tasks, func() (_ struct{}, err error) {
			c.prefixes = nil
			c.digest, err = hashContent(*c.content, getSizes(c), func(prefix digest) {
				if m.byDigest[prefix] != nil {
					c.prefixes = append(c.prefixes, prefix)
				}
			})
			if err != nil && !c.isSibling {
				return struct{}{}, input{name: c.name}.wrapError(err)
			}
			return struct{}{}, nil
		})
	}
	return parallel.Each(m.reader.job, slices.Values(tasks), func(struct{}) error { return nil })
}

func (c *candidate) fetchOnce() error {
	if c.content != nil {
		return nil
	}
	fetched, err := c.fetch()
	c.content = &fetched
	return err
}

// hashContent returns the digest of c, and calls visitPrefix for each of the ascending sizes that c reaches.
func hashContent(c content, sizes []int64, visitPrefix func(digest)) (digest, error) {
	stream, err := (&storedFile{size: c.size, open: c.open}).openStream()
	if err != nil {
		return digest{}, err
	}
	defer stream.Close()
	hasher, buffer := xxh3.New(), make([]byte, min(c.size+1<<10, 256<<10))
	var read digest
	readUpTo := func(size int64) error {
		n, err := io.CopyBuffer(hasher, io.LimitReader(stream, size-read.size), buffer)
		read = digest{read.size + n, int64(hasher.Sum64())}
		return err
	}
	for _, size := range sizes {
		if err := readUpTo(size); err != nil || read.size < size {
			return read, err
		}
		visitPrefix(read)
	}
	err = readUpTo(math.MaxInt64)
	return read, err
}

var errChangedDuringRead = errors.New("changed while it was being read; try again once it is complete")

// checkPrefix fails unless the bytes of c that were hashed are still at its start. A growing file passes.
func (c *candidate) checkPrefix() error {
	if c.hasChanged == nil || !c.hasChanged() {
		return nil
	}
	if current, err := hashContent(*c.content, nil, nil); err == nil && current == c.digest {
		return nil
	}
	return fmt.Errorf("%s %w", c.name, errChangedDuringRead)
}
