package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"

	"edk/source/format"
	"edk/source/internal/spool"
	"edk/source/internal/typeconv"
)

// A Replica is one load of a replicated table.
//
// The slot tells which keys have changed, and the snapshot supplies their rows. So a load gives exactly the table
// as the snapshot sees it, unchanged TOAST values and generated columns included, and a change may safely be decoded twice.
type Replica struct {
	Table string // NAME or SCHEMA.NAME
	// Key has the source's key expressions, of which any that is a column's name is that column. If it is nil, the primary key is used.
	Key         []string
	Last        *Position // nil reads every row
	MaxKeyBytes int64     // of changed keys, above which every row is read

	// Next is set by Subscribe: the position of the rows that ReadTable returns.
	Next Position
	Err  error // why Subscribe failed for this table

	table      *tableInfo
	keyColumns []string
	changes    changeSet
}

// ErrCannotReplay reports that the slot cannot supply the changes since a Position.
var ErrCannotReplay = errors.New("the changes since the checkpoint cannot be replayed")

// PrimaryKey returns the names of the primary key's columns, after ReadTable.
func (r *Replica) PrimaryKey() []string { return r.table.PrimaryKey }

// IsDelta reports whether ReadTable has returned changes, and not every row.
func (r *Replica) IsDelta() bool { return r.changes.keys != nil }

// ExplainFullRead returns why ReadTable has returned every row although Last was given, or "".
func (r *Replica) ExplainFullRead() string {
	if r.Last == nil {
		return ""
	}
	return r.changes.fullReadReason
}

func (r *Replica) describe(c *connection, slot string) {
	if r.table, r.Err = c.describeTable(r.Table, slot); r.Err != nil {
		return
	}
	if r.keyColumns = r.Key; r.Key == nil {
		r.keyColumns = r.table.PrimaryKey
	}
	if r.keyColumns == nil {
		r.Err = fmt.Errorf("the table %s has no primary key; give the source a key", r.table.Name)
	}
}

// checkReplay fails unless a slot, whose position is confirmed, still has every change after r.Last.
func (r *Replica) checkReplay(confirmed pglogrepl.LSN) error {
	switch {
	case confirmed == 0:
		return fmt.Errorf("%w: the replication slot %s is lost; it or its publication was dropped or invalidated, or the dsn reaches another database",
			ErrCannotReplay, r.Last.Slot)
	case r.Last.LSN < confirmed:
		return fmt.Errorf("%w: %s is behind the confirmed_flush_lsn %s of the replication slot %s, as after a rollback",
			ErrCannotReplay, r.Last.LSN, confirmed, r.Last.Slot)
	}
	return nil
}

func listHealthy(replicas []*Replica) []*Replica {
	return slices.DeleteFunc(slices.Clone(replicas), func(r *Replica) bool { return r.Err != nil })
}

// Subscribe starts s, which must be unused, and finds what has changed in each of replicas. They share one of
// the owned slots, or a new one. It calls useSlot before it creates or changes the slot. ReadTable reports any failure.
func (s *Snapshot) Subscribe(ctx context.Context, dsn string, replicas []*Replica, owned []Slot, useSlot func(Slot) error) {
	err := s.subscribe(ctx, dsn, replicas, owned, useSlot)
	for _, r := range replicas {
		r.Err = cmp.Or(r.Err, err)
	}
}

func (s *Snapshot) subscribe(ctx context.Context, dsn string, replicas []*Replica, owned []Slot, useSlot func(Slot) error) error {
	config, err := parseDSN(dsn)
	if err != nil {
		return err
	}
	control, err := beginTransaction(ctx, config, "BEGIN READ WRITE")
	if err != nil {
		return err
	}
	defer control.close()
	slot, isNew, err := control.chooseSlot(replicas, owned)
	if err != nil {
		return err
	}
	for _, r := range listHealthy(replicas) {
		r.describe(control, slot.Name)
	}
	if replicas = listHealthy(replicas); len(replicas) == 0 {
		return nil
	}
	if err := useSlot(slot); err != nil {
		return err
	}
	if err := control.publish(slot.Name, isNew, replicas); err != nil {
		return err
	}
	replicas = listHealthy(replicas)
	// A table's changes are complete only from the first snapshot that a slot exports after it was published.
	switch {
	case len(replicas) == 0:
		return nil
	case isNew:
		err = s.importSlotSnapshot(ctx, dsn, config, slot.Name, false)
	case slices.ContainsFunc(replicas, func(r *Replica) bool { return !r.isContinued() }):
		err = s.importSlotSnapshot(ctx, dsn, config, newSlotName(), true)
	}
	if err != nil {
		return err
	}
	return s.findChanges(ctx, dsn, control, slot.Name, replicas)
}

// isContinued reports whether the table has been published to one slot ever since r.Last.
func (r *Replica) isContinued() bool {
	return r.Last != nil && r.Last.Slot == r.Next.Slot && r.Last.Membership == r.Next.Membership
}

// chooseSlot returns the first owned slot that works, or else a new one. It fails the replicas whose own slot cannot replay.
func (c *connection) chooseSlot(replicas []*Replica, owned []Slot) (chosen Slot, isNew bool, err error) {
	if chosen.Database, err = c.QueryValue(databaseIdentityQuery); err != nil {
		return chosen, false, err
	}
	for _, slot := range owned {
		confirmed, err := c.readConfirmedLSN(slot.Name)
		if err != nil {
			return chosen, false, err
		}
		if confirmed != 0 && chosen.Name == "" {
			chosen.Name = slot.Name
		}
		for _, r := range replicas {
			if r.Last != nil && r.Last.Slot == slot.Name {
				r.Err = r.checkReplay(confirmed)
			}
		}
	}
	if chosen.Name != "" {
		return chosen, false, nil
	}
	if level, err := c.QueryValue("SHOW wal_level"); level != "logical" {
		return chosen, false, cmp.Or(err, fmt.Errorf("replication needs wal_level = logical, but the server has %s; change it and restart the server", level))
	}
	chosen.Name = newSlotName()
	return chosen, true, nil
}

// publish adds the tables of replicas to a publication, and commits. A slot must be created after its publication.
func (c *connection) publish(name string, isNew bool, replicas []*Replica) error {
	if isNew {
		if err := c.Exec("CREATE PUBLICATION " + quoteTableName(name) + " WITH (publish_via_partition_root = true)"); err != nil {
			return fmt.Errorf("creating a publication: %w", err)
		}
	}
	for _, r := range replicas {
		if r.table.Membership == "" {
			r.describe(c, name) // another source may have just added the table
		}
		if r.Err == nil && r.table.Membership == "" {
			r.Err = c.withSavepoint(func() error {
				return c.Exec("ALTER PUBLICATION " + quoteTableName(name) + " ADD TABLE ONLY " + r.table.Name)
			})
			if r.Err == nil {
				r.describe(c, name)
			}
		}
		r.Next = Position{Slot: name, Table: r.table.OID, Membership: r.table.Membership}
	}
	return c.Exec("COMMIT")
}

// findChanges takes the snapshot, if s has none yet, and decodes the slot up to a position after it.
func (s *Snapshot) findChanges(ctx context.Context, dsn string, control *connection, slot string, replicas []*Replica) error {
	c, err := s.connect(ctx, dsn)
	if err != nil {
		return err
	}
	for _, r := range replicas {
		r.describe(c, slot)
		r.Next.Layout = r.table.hashLayout()
		switch {
		case r.Last == nil || r.Last.Slot != slot:
			r.changes.fullReadReason = "its checkpoint is not from this workspace's replication slot"
		case r.Last.Layout != r.Next.Layout:
			r.changes.fullReadReason = "it was altered, truncated or replaced"
		default:
			r.changes.keys = map[string]struct{}{}
		}
	}
	replicas = listHealthy(replicas)
	end, err := control.flushWAL()
	if err != nil {
		return err
	}
	position, err := c.decodeChanges(slot, end, replicas)
	if err != nil {
		return err
	}
	confirmed, err := control.readConfirmedLSN(slot) // again, since another client may have advanced it before it was decoded
	for _, r := range replicas {
		if r.Next.LSN = position; !r.IsDelta() {
			continue
		}
		if r.Err = r.checkReplay(confirmed); r.Last.LSN > end {
			r.Err = fmt.Errorf("%w: %s is ahead of the server's WAL, as after a restore from a backup", ErrCannotReplay, r.Last.LSN)
		}
	}
	return err
}

// ReadTable writes the rows of r to the spool: all of them, unless Subscribe has found the keys that changed.
// It ignores query.SQL. Without Subscribe, it neither creates nor uses a slot.
func (s *Snapshot) ReadTable(ctx context.Context, dsn string, r *Replica, query spool.Query, rows *spool.Rows) (format.Splits, error) {
	if r.Err != nil {
		return nil, r.Err
	}
	c, err := s.connect(ctx, dsn)
	if err != nil {
		return nil, err
	}
	if r.table == nil {
		if r.describe(c, ""); r.Err != nil {
			return nil, r.Err
		}
	}
	names := make([]string, len(r.table.Columns))
	for i, column := range r.table.Columns {
		names[i] = typeconv.Identifier(column.Name)
	}
	query.SQL = "SELECT " + strings.Join(names, ", ") + " FROM " + r.table.Name
	if len(r.changes.keys) > 0 && !slices.Equal(r.keyColumns, r.table.PrimaryKey) {
		if err := r.checkUniqueKeys(c); err != nil {
			return nil, err
		}
	}
	if !r.IsDelta() {
		return s.Query(ctx, dsn, query, rows)
	}
	return s.readDelta(c, r, query, rows)
}

// formatChangedKeys returns the key's columns, a query for their changed values, and its parameters.
func (r *Replica) formatChangedKeys() (columns, query string, parameters [][]byte) {
	var names, values []string
	for i, name := range r.keyColumns {
		names = append(names, typeconv.Identifier(name))
		values = append(values, fmt.Sprintf("(k->>%d)::%s", i, r.table.Columns[r.table.findColumn(name)].Type))
	}
	keys := "[" + strings.Join(slices.Sorted(maps.Keys(r.changes.keys)), ",") + "]"
	return strings.Join(names, ", "), "SELECT " + strings.Join(values, ", ") + " FROM jsonb_array_elements($1) k", [][]byte{[]byte(keys)}
}

// checkUniqueKeys falls back to a full read, to which on_duplicate applies, if rows share a changed key.
func (r *Replica) checkUniqueKeys(c *connection) error {
	columns, keys, parameters := r.formatChangedKeys()
	query := fmt.Sprintf("SELECT FROM %s WHERE (%s) IN (%s) GROUP BY %[2]s HAVING count(*) > 1 LIMIT 1", r.table.Name, columns, keys)
	return c.forEachRow(query, parameters, nil, func([][]byte) error {
		r.changes = changeSet{fullReadReason: "some of its rows share a key"}
		return nil
	})
}

// readDelta spools a delete for each changed key, and then the rows that now have those keys.
func (s *Snapshot) readDelta(c *connection, r *Replica, query spool.Query, rows *spool.Rows) (format.Splits, error) {
	var decoders []*decoder
	err := c.withSavepoint(func() (err error) {
		decoders, err = c.describeQuery(query)
		return err
	})
	if err != nil {
		return nil, err
	}
	rows.DeleteCount = len(r.changes.keys)
	return s.streamRows(rows, decoders, func() error {
		if len(r.changes.keys) == 0 {
			return nil
		}
		columns, keys, parameters := r.formatChangedKeys()
		var indexes []int
		var keyDecoders []*decoder
		for _, name := range r.keyColumns {
			index := r.table.findColumn(name)
			indexes, keyDecoders = append(indexes, index), append(keyDecoders, decoders[index])
		}
		deletion := make([][]byte, len(decoders))
		err := c.fetchRows(keys, parameters, keyDecoders, func(cells [][]byte) error {
			for i, cell := range cells {
				deletion[indexes[i]] = cell
			}
			return rows.Add(deletion)
		})
		if err != nil {
			return err
		}
		return c.fetchRows(fmt.Sprintf("%s WHERE (%s) IN (%s)", query.SQL, columns, keys), parameters, decoders, rows.Add)
	})
}
