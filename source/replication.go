package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/internal/spool"
	"edk/source/postgres"
	"edk/template"
)

// A Slot is a PostgreSQL replication slot, with what it takes to drop the slot after its sources are gone.
type Slot struct {
	postgres.Slot

	DSN string `json:"dsn"` // with ${env.NAME} left as written
}

// ErrOtherDatabase reports that the DSN of a Slot no longer reaches it.
var ErrOtherDatabase = postgres.ErrOtherDatabase

// ReplicationGroup returns a key that is equal for the sources that share a slot, or "" if spec is not replicated.
func ReplicationGroup(spec Spec) string {
	if !spec.Source.IsReplicated() {
		return ""
	}
	_, key, _ := postgresConnector{spec}.resolveDatabase() // reading the source reports the error
	return key
}

// FindSlotName returns the slot that a checkpoint continues from, or "" if it is not that of a replicated table.
func FindSlotName(checkpoint Checkpoint) string { return decodePosition(checkpoint).Slot }

func decodePosition(checkpoint Checkpoint) (position postgres.Position) {
	_ = json.Unmarshal(checkpoint.Position, &position) // that of another connector has no slot
	return position
}

// Subscribe finds the changes to the replicated sources among specs, before any source of the session is read.
// It uses only the owned slots, or creates one. useSlot must store a slot durably, and is called before the slot exists.
// Reading a source reports its failure. A replicated source that is read without Subscribe gives all its rows, and uses no slot.
func (s *Session) Subscribe(job *parallel.Job, specs []Spec, owned []Slot, useSlot func(Slot) error) {
	groups := map[string][]Spec{}
	for _, spec := range specs {
		if key := ReplicationGroup(spec); key != "" {
			groups[key] = append(groups[key], spec)
		}
	}
	var slots []postgres.Slot
	for _, slot := range owned {
		slots = append(slots, slot.Slot)
	}
	s.replicas = map[string]*postgres.Replica{}
	for key, group := range groups {
		var replicas []*postgres.Replica
		for _, spec := range group {
			replica := newReplica(spec)
			replica.MaxKeyBytes = min(job.Memory/32/int64(len(group)), 64<<20)
			s.replicas[spec.Source.Name.Text], replicas = replica, append(replicas, replica)
		}
		dsn, _, _ := postgresConnector{group[0]}.resolveDatabase() // it has a key
		snapshot, unlock := lockSnapshot[postgres.Snapshot](s, key)
		snapshot.Subscribe(job, dsn.Real, replicas, slots, func(slot postgres.Slot) error { return useSlot(Slot{slot, dsn.Shown}) })
		for _, replica := range replicas {
			replica.Err = dsn.redactAddress(replica.Err)
		}
		unlock()
	}
}

func newReplica(spec Spec) *postgres.Replica {
	replica := &postgres.Replica{Table: spec.Source.Postgres.Table.Text}
	for _, part := range spec.Source.Key {
		replica.Key = append(replica.Key, strings.TrimPrefix(part.Text, "fields."))
	}
	if position := decodePosition(spec.Previous.Checkpoint); position.Slot != "" && spec.Previous.Rows != nil && !spec.Previous.IsRedefined {
		replica.Last = &position
	}
	return replica
}

// addReplicatedTable adds the rows of a table, or its changes. key is that of its database's snapshot.
func (r *reader) addReplicatedTable(dsn Expanded, key string) error {
	replica := r.spec.Session.replicas[r.source.Name.Text]
	if replica == nil {
		replica = newReplica(Spec{Source: r.source})
	}
	err := r.addQuery("postgres", dsn.redactAddress, func(query spool.Query, rows *spool.Rows) (format.Splits, error) {
		snapshot, unlock := lockSnapshot[postgres.Snapshot](r.spec.Session, key)
		defer unlock()
		return snapshot.ReadTable(r.job, dsn.Real, replica, query, rows)
	})
	if errors.Is(err, postgres.ErrCannotReplay) {
		return diag.Errorf(diag.Pos{}, "%w", err).Hintf("pass --reload %s to read the table from scratch", r.source.Name.Text)
	}
	if err != nil {
		return err
	}
	if reason := replica.ExplainFullRead(); reason != "" {
		r.addMessage(0, "the whole table was read, because "+reason)
	}
	r.load.IsDelta, r.load.DefaultKey = replica.IsDelta(), replica.PrimaryKey()
	r.load.FindPosition = func() (json.RawMessage, error) { return json.Marshal(replica.Next) }
	return nil
}

// open connects to the database of slot, and calls use. Its errors have no secrets.
func (slot Slot) open(ctx context.Context, use func(*postgres.OpenedSlot) error) error {
	dsn, err := Variables{}.Expand(template.Pattern{Text: slot.DSN})
	if err != nil {
		return err
	}
	opened, err := postgres.OpenSlot(ctx, dsn.Real, slot.Slot)
	if err != nil {
		return dsn.redactAddress(err)
	}
	defer opened.Close()
	return dsn.redactAddress(use(opened))
}

// Acknowledge lets the server discard the WAL before checkpoints, which are durable, and are all those that continue from slot.
func (slot Slot) Acknowledge(ctx context.Context, checkpoints []Checkpoint) error {
	var positions []postgres.Position
	for _, checkpoint := range checkpoints {
		positions = append(positions, decodePosition(checkpoint))
	}
	if err := slot.open(ctx, func(s *postgres.OpenedSlot) error { return s.Acknowledge(positions) }); err != nil {
		return fmt.Errorf("the replication slot %s retains WAL until the next deploy, because it could not be advanced: %w", slot.Name, err)
	}
	return nil
}

// Ping fails if Drop could not connect.
func (slot Slot) Ping(ctx context.Context) error {
	return slot.wrapDropError(slot.open(ctx, func(*postgres.OpenedSlot) error { return nil }))
}

// Drop removes the slot and its publication, if they exist.
func (slot Slot) Drop(ctx context.Context) error {
	return slot.wrapDropError(slot.open(ctx, (*postgres.OpenedSlot).Drop))
}

func (slot Slot) wrapDropError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the replication slot %s, which retains WAL, could not be dropped: %w; "+
		"to drop it by hand, run SELECT pg_drop_replication_slot('%[1]s') and DROP PUBLICATION %[1]s", slot.Name, err)
}
