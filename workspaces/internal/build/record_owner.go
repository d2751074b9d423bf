package build

import (
	"cmp"
	"encoding/json"
	"path/filepath"

	"edk/store"
	"edk/workspaces/internal/catalog"
)

// exportedSinkOwner replaces a workspace's name in the sink records of a remote. It is not a valid name.
const exportedSinkOwner = "*"

// A RecordOwner moves the ownership of destinations and replication slots between a workspace and its remotes,
// so that every pulled copy is the same workspace, whatever its name and path.
type RecordOwner struct {
	name string
	file slotOwner
}

// NewRecordOwner returns the owner for the workspace with that name and file, which need not exist yet.
func NewRecordOwner(name, path string) RecordOwner {
	file, err := newSlotOwner(path)
	if err != nil {
		file.Path = resolveExistingParent(path)
	}
	return RecordOwner{name, file}
}

// resolveExistingParent resolves the symlinks in the part of path that exists.
func resolveExistingParent(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	} else if filepath.Dir(path) == path {
		return path
	}
	return filepath.Join(resolveExistingParent(filepath.Dir(path)), filepath.Base(path))
}

// Export returns a record's value without its owner, or nil if another workspace owns it.
func (o RecordOwner) Export(r store.Record) []byte {
	switch {
	case IsSinkRecord(r.Key):
		var record sinkRecord
		if json.Unmarshal(r.Value, &record) != nil || record.Owner != "" && record.Owner != o.name {
			return nil
		}
		if record.Owner != "" { // release 0.1.0 wrote none
			record.Owner = exportedSinkOwner
		}
		record.Replaced = nil
		return catalog.Marshal(record)
	case IsSlotRecord(r.Key):
		var record slotRecord
		if json.Unmarshal(r.Value, &record) != nil || !record.Owner.matches(o.file) {
			return nil
		}
		return catalog.Marshal(slotRecord{Slot: record.Slot})
	}
	return r.Value
}

// Import returns the value that replaces the record local with the exported record remote. Either may be nil.
// isConflict reports that this copy has changed the record since it last exchanged it.
func (o RecordOwner) Import(key string, remote, local []byte, isConflict bool) []byte {
	switch {
	case remote == nil && isConflict && (IsSinkRecord(key) || IsSlotRecord(key)):
		return local // the only record of a destination or slot that this copy has created
	case remote == nil:
		return nil
	case IsSinkRecord(key):
		var record, own sinkRecord
		if json.Unmarshal(remote, &record) != nil {
			return remote // loadState reports it
		}
		if record.Owner != "" {
			record.Owner = o.name
		}
		// The destination may still hold this copy's delivery: it is on this machine, or this copy delivered last.
		if json.Unmarshal(local, &own) == nil && own.Owner == o.name {
			if record.Replaced = own.Replaced; own.IsLocal || isConflict {
				record.Replaced = cmp.Or(own.Replaced, own.Receipt)
			}
		}
		return catalog.Marshal(record)
	case IsSlotRecord(key):
		var record slotRecord
		if json.Unmarshal(remote, &record) != nil {
			return remote // LoadSlots reports it
		}
		return catalog.Marshal(slotRecord{record.Slot, o.file})
	}
	return remote
}
