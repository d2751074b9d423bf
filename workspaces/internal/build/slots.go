package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"edk/source"
	"edk/store"
	"edk/workspaces/internal/catalog"
)

// slotRecordPrefix, followed by a slot's name, is the key of a slotRecord.
const slotRecordPrefix = "slots/"

// IsSlotRecord reports whether a record makes a workspace the owner of a replication slot.
func IsSlotRecord(key string) bool { return strings.HasPrefix(key, slotRecordPrefix) }

// A slotRecord is saved before its slot is created, so that no crash leaks a slot.
type slotRecord struct {
	source.Slot

	Owner slotOwner `json:"owner"`
}

// A slotOwner identifies a workspace file, so that a copy ignores its records.
type slotOwner struct {
	Path   string `json:"path"`
	Inode  uint64 `json:"inode"`
	Device uint64 `json:"device"`
}

// matches reports whether current is the file o, even if gc has rewritten it or it has been renamed.
func (o slotOwner) matches(current slotOwner) bool {
	if o.Path == current.Path {
		return true
	}
	_, err := source.StatFile(o.Path)
	return errors.Is(err, fs.ErrNotExist) && o.Inode != 0 && o.Inode == current.Inode && o.Device == current.Device
}

// Slots are the replication slots that one workspace owns.
type Slots struct {
	store   *store.Store
	owner   slotOwner
	records map[string]slotRecord // by name
	isUsed  map[string]bool       // by a deploy in this transaction
}

func newSlotOwner(path string) (slotOwner, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return slotOwner{}, err
	}
	file, err := source.StatFile(path)
	return slotOwner{path, file.Inode, file.Device}, err
}

// LoadSlots returns the slots of the workspace s, whose file is at path.
func LoadSlots(s *store.Store, path string) (*Slots, error) {
	owner, err := newSlotOwner(path)
	if err != nil {
		return nil, err
	}
	slots := &Slots{s, owner, map[string]slotRecord{}, map[string]bool{}}
	stored, err := s.Records(slotRecordPrefix)
	for _, entry := range stored {
		var record slotRecord
		if err := json.Unmarshal(entry.Value, &record); err != nil {
			return nil, fmt.Errorf("%w: the record %s: %w", store.ErrDamaged, entry.Key, err)
		}
		if record.Owner.matches(slots.owner) {
			slots.records[record.Name] = record
		}
	}
	return slots, err
}

// List returns the slots, by name.
func (s *Slots) List() (slots []source.Slot) {
	for _, name := range slices.Sorted(maps.Keys(s.records)) {
		slots = append(slots, s.records[name].Slot)
	}
	return slots
}

func (s *Slots) use(w *store.Writer, slot source.Slot) error {
	record := slotRecord{slot, s.owner}
	if s.isUsed[slot.Name] = true; s.records[slot.Name] == record {
		return nil
	}
	s.records[slot.Name] = record
	return w.Save(store.Record{Key: slotRecordPrefix + slot.Name, Value: catalog.Marshal(record)})
}

// Reconcile drops the slots that no stored checkpoint continues from. If isCommitted, it also advances
// those that a deploy has used to the stored checkpoints. A later call makes up for a failure.
func (s *Slots) Reconcile(ctx context.Context, w *store.Writer, isCommitted bool) error {
	if len(s.records) == 0 {
		return nil
	}
	checkpoints, err := s.readCheckpoints()
	if err != nil {
		return err
	}
	var failures []error
	for _, slot := range s.List() {
		if following := checkpoints[slot.Name]; following != nil {
			if isCommitted && s.isUsed[slot.Name] {
				failures = append(failures, slot.Acknowledge(ctx, following))
			}
			continue
		}
		err := slot.Drop(ctx)
		if err == nil || errors.Is(err, source.ErrOtherDatabase) { // another attempt would not find it either
			err = errors.Join(err, w.Save(store.Record{Key: slotRecordPrefix + slot.Name}))
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// readCheckpoints returns the checkpoints of the latest version, by the name of their slot.
func (s *Slots) readCheckpoints() (map[string][]source.Checkpoint, error) {
	version, err := s.store.Latest()
	if err != nil {
		return nil, err
	}
	latest, err := catalog.ReadSnapshot(s.store, version)
	if err != nil {
		return nil, err
	}
	checkpoints := map[string][]source.Checkpoint{}
	for _, stream := range latest.Streams {
		if stream.Checkpoint == nil {
			continue
		}
		checkpoint, err := ReadCheckpoint(s.store, stream)
		if err != nil {
			return nil, err
		}
		name := source.FindSlotName(checkpoint)
		checkpoints[name] = append(checkpoints[name], checkpoint)
	}
	return checkpoints, nil
}

// subscribe finds the changes to the replicated tables among sources. A build that commits nothing uses no slot.
func (b *Build) subscribe(sources []*Node) error {
	if b.Slots == nil {
		return nil
	}
	var specs []source.Spec
	for _, s := range sources {
		if s.failed || !s.Decl.Source.IsReplicated() {
			continue
		}
		spec, err := b.project.Spec(s.Decl.Source), error(nil)
		if spec.Previous, err = b.loadPrevious(s, b.Full || !b.hasSameDeclaration(s)); err != nil {
			return err
		}
		specs = append(specs, spec)
	}
	b.session.Subscribe(b.job, specs, b.Slots.List(), func(slot source.Slot) error { return b.Slots.use(b.Writer, slot) })
	return nil
}
