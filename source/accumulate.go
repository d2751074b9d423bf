package source

import (
	"cmp"
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/source/format"
	"edk/template"
)

// A FileLoad is what a read of files in mode append or merge reports besides their rows.
type FileLoad struct {
	// Log is the next Previous.FileLog, or nil if no file was loaded.
	Log *column.Batch
	// Tails are the unterminated last lines of a source in which the last row with a key wins. Any other has them in Rows.Batches.
	Tails []*column.Batch
	// RevokedTails has the order, as Rows.GetOrder gave it, of each unterminated line whose file has grown.
	RevokedTails map[int64]bool
	// ReloadedFiles has the names of the files that have changed, and were loaded again.
	ReloadedFiles map[string]bool
	// HasMissingFiles reports, for a reload, that some loaded file no longer exists.
	HasMissingFiles bool
	Warnings        []string
}

// An accumulation is the state of a read of files in mode append or merge.
type accumulation struct {
	FileLoad

	entries   []*loadedFile // the next file log
	isChanged bool          // some file is loaded
}

// A fileProgress is a file that is being loaded.
type fileProgress struct {
	*loadedFile

	tail    format.Divisible // its unterminated last line, unless that is held back
	isEnded bool
}

// addNewBytes adds the inputs for the objects, and the parts of objects, that the file log lacks.
func (r *reader) addNewBytes(objects []object) error {
	previous := r.spec.Previous
	entries, err := decodeFileLog(r.job, previous.FileLog)
	if err != nil {
		return err
	}
	a := &accumulation{FileLoad: FileLoad{RevokedTails: map[int64]bool{}, ReloadedFiles: map[string]bool{}}}
	r.accumulation, r.checkpoint.LoadCount = a, previous.LoadCount
	storedStatuses := map[int64]FileStatus{}
	for _, entry := range entries {
		storedStatuses[entry.id] = entry.FileStatus
		entry.FileStatus = cmp.Or(previous.Statuses[entry.id], entry.FileStatus)
	}
	if previous.Rows == nil {
		a.HasMissingFiles, entries = len(listMissingNames(entries, objects)) > 0, nil
	}
	m, err := r.matchFiles(entries, objects)
	if err != nil {
		return err
	}
	if err := r.addCandidates(m); err != nil {
		return err
	}
	for _, entry := range a.entries {
		if !a.isChanged && entry.FileStatus != storedStatuses[entry.id] {
			if r.checkpoint.Statuses == nil {
				r.checkpoint.Statuses = map[int64]FileStatus{}
			}
			r.checkpoint.Statuses[entry.id] = entry.FileStatus
		}
	}
	return r.warnAboutRollback(objects)
}

// addCandidates adds the inputs for what is new in the candidates, and sets the next file log.
func (r *reader) addCandidates(m *fileMatcher) error {
	a := r.accumulation
	// The rest of a rotated file was written before anything in its successor.
	var renamed, others []*candidate
	superseded := map[*loadedFile]bool{}
	for _, c := range m.candidates {
		if c.loaded != nil && c.loaded.Name != c.name {
			renamed = append(renamed, c)
		} else if c.loaded != nil || !c.isSibling {
			others = append(others, c)
		}
		entry := m.byName[c.name]
		if c.isSibling || c.loaded != nil || entry == nil || m.matches[entry] != nil {
			continue
		}
		if entry.Version != absentVersion && r.source.Mode == template.ModeAppend {
			return diag.Errorf(diag.Pos{}, "%s has changed since it was loaded, other than by appended lines", c.name).
				Hintf("restore it, give it a new name to load it as a new file, or pass --reload %s to read every file from scratch", r.source.Name.Text)
		}
		superseded[entry], a.ReloadedFiles[c.name] = true, entry.Version != absentVersion
	}
	var added []*loadedFile
	for _, c := range slices.Concat(renamed, others) {
		entry, err := r.addCandidate(c)
		if err != nil {
			return err
		}
		if entry != nil {
			added, superseded[c.loaded], a.isChanged = append(added, entry), true, true
		}
	}
	for _, entry := range m.entries {
		if m.matches[entry] == nil {
			entry.Version = absentVersion
		}
		if !superseded[entry] || !a.isChanged {
			a.entries = append(a.entries, entry)
		}
	}
	a.entries = append(a.entries, added...)
	return nil
}

// addCandidate adds the inputs for what is new in c, and returns its new entry, or nil if nothing is new.
func (r *reader) addCandidate(c *candidate) (*loadedFile, error) {
	status, old := FileStatus{c.name, c.version, c.fileID}, c.loaded
	next := &loadedFile{FileStatus: status, format: r.getFormat(c.object), digest: c.digest, end: format.Position{Offset: -1}}
	growth := &format.Growth{}
	if old != nil {
		old.FileStatus, next.format, growth.Start = status, old.format, old.end
		// An edit of the declaration may make a line that was held back readable.
		if c.size <= old.size && (old.warning == "" || !r.spec.Previous.IsRedefined) {
			return nil, nil
		}
		if c.content == nil {
			next.digest, c.digest = old.digest, old.digest
		}
		r.accumulation.RevokedTails[getTailOrder(old.id)] = true
	}
	if next.size == 0 { // its writer has only created it
		return nil, nil
	}
	if err := c.fetchOnce(); err != nil {
		return nil, err
	}
	r.checkpoint.LoadCount++
	next.id = r.checkpoint.LoadCount
	progress := &fileProgress{loadedFile: next}
	growth.ReportEnd = func(end format.Position, tail format.Divisible) {
		if !progress.isEnded {
			next.end, progress.tail, progress.isEnded = end, tail, true
		}
	}
	r.postconditions = append(r.postconditions, c.checkPrefix)
	return next, r.addContent(c.object, *c.content, input{format: next.format, progress: progress}, growth)
}

func listMissingNames(entries []*loadedFile, objects []object) (names []string) {
	isListed := map[string]bool{}
	for _, o := range objects {
		isListed[o.name] = true
	}
	for _, entry := range entries {
		if !isListed[entry.Name] {
			names = append(names, entry.Name)
		}
	}
	return names
}

// warnAboutRollback names the files that a rollback has unloaded, and that no longer exist.
func (r *reader) warnAboutRollback(objects []object) error {
	entries, err := decodeFileLog(r.job, r.spec.Previous.RolledBackFileLog)
	entries = slices.DeleteFunc(entries, func(entry *loadedFile) bool { return entry.id <= r.spec.Previous.LoadCount })
	if names := listMissingNames(entries, objects); len(names) > 0 {
		r.accumulation.Warnings = append(r.accumulation.Warnings, fmt.Sprintf(
			"the rollback removed the rows of %d files that no longer exist, such as %s, so they cannot be loaded again; "+
				"restore the files, roll back to the later version, or pass --reload %s to keep only what the files now hold", len(names), names[0], r.source.Name.Text))
	}
	return err
}

// finish returns the FileLoad, once every file's end is known.
func (a *accumulation) finish() FileLoad {
	load := a.FileLoad
	if a.isChanged {
		load.Log = encodeFileLog(a.entries)
	}
	const maxWarnings = 10
	for _, entry := range a.entries {
		if entry.warning != "" && entry.Version != absentVersion && len(load.Warnings) < maxWarnings {
			load.Warnings = append(load.Warnings, fmt.Sprintf("%s:%d: this unterminated line is not loaded until it is complete: %s", entry.Name, entry.end.Line, entry.warning))
		}
	}
	return load
}

func getTailOrder(id int64) int64 { return 2*id + 1 }

// getOrder implements Rows.GetOrder.
func (r *reader) getOrder(position int64) int64 {
	progress := r.inputs[position>>lineBits].progress
	switch {
	case progress == nil:
		return 0
	case progress.tail != nil && position&(1<<lineBits-1) >= progress.end.Line:
		return getTailOrder(progress.id)
	}
	return 2 * progress.id
}
