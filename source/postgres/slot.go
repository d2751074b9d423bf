package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"edk/source/internal/network"
)

// A Slot is a logical replication slot, and the publication of the same name.
type Slot struct {
	Name string `json:"name"`
	// Database identifies the cluster and the database, whatever address reaches them.
	Database string `json:"database"`
}

// A Position is how far a table has been replicated.
type Position struct {
	Slot string `json:"slot"`
	// LSN precedes the commit record of every transaction that the rows lack.
	LSN   pglogrepl.LSN `json:"lsn"`
	Table uint32        `json:"table"`
	// Membership and Layout are as tableInfo gave them.
	Membership string `json:"membership"`
	Layout     string `json:"layout"`
}

func newSlotName() string { return "edk_" + strings.ToLower(rand.Text()) }

const databaseIdentityQuery = `SELECT system_identifier || '/' || oid FROM pg_control_system(), pg_database WHERE datname = current_database()`

// readConfirmedLSN returns the position from which a slot can replay, or 0 if it is missing, incomplete or invalidated.
func (c *connection) readConfirmedLSN(slot string) (pglogrepl.LSN, error) {
	rows, err := c.queryRows(`SELECT confirmed_flush_lsn FROM pg_replication_slots s WHERE slot_name = $1 AND database = current_database()
		AND confirmed_flush_lsn IS NOT NULL AND wal_status IS DISTINCT FROM 'lost' AND to_jsonb(s)->>'invalidation_reason' IS NULL
		AND EXISTS (SELECT FROM pg_publication WHERE pubname = $1)`, slot)
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	return pglogrepl.ParseLSN(rows[0][0])
}

// flushWAL returns a flushed position that follows every transaction committed so far. Only flushed
// records can be decoded, and a transaction with synchronous_commit off is visible before it is flushed.
func (c *connection) flushWAL() (pglogrepl.LSN, error) {
	err := c.Exec(`SELECT set_config('synchronous_commit', 'local', true), pg_logical_emit_message(true, 'edk', '')
		WHERE pg_current_wal_insert_lsn() > pg_current_wal_flush_lsn()`)
	if err != nil {
		return 0, err
	}
	lsn, err := c.QueryValue("SELECT pg_current_wal_flush_lsn()")
	if err != nil {
		return 0, err
	}
	return pglogrepl.ParseLSN(lsn)
}

// retryWhileActive repeats run while another backend holds the slot, as that of a killed deploy does for a moment.
func (c *connection) retryWhileActive(run func() error) error {
	for deadline := time.Now().Add(network.ConnectTimeout); ; {
		err := run()
		if failure, _ := errors.AsType[serverError](err); failure.code != objectInUse || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		}
	}
}

// importSlotSnapshot creates a slot, and starts s in the snapshot that the slot exports. Every
// transaction that the snapshot does not see starts after this call, and commits after the slot's position.
func (s *Snapshot) importSlotSnapshot(ctx context.Context, dsn string, config *config, name string, isTemporary bool) error {
	replication := config.Copy()
	replication.RuntimeParams["replication"] = "database"
	c, err := dial(ctx, replication)
	if err != nil {
		return err
	}
	defer func() { _ = c.Close(ctx) }()
	options := pglogrepl.CreateReplicationSlotOptions{Temporary: isTemporary, SnapshotAction: "EXPORT_SNAPSHOT"}
	created, err := pglogrepl.CreateReplicationSlot(ctx, c.PgConn, name, "pgoutput", options)
	if err != nil {
		return fmt.Errorf("creating a replication slot: %w", c.wrapError(err))
	}
	s.exportedID = created.SnapshotName
	_, err = s.connect(ctx, dsn)
	s.exportedID = ""
	if err != nil || !isTemporary {
		return err
	}
	return c.Exec("DROP_REPLICATION_SLOT " + name) // the server would drop it too, but only after the deploy may have ended
}

// ErrOtherDatabase is returned by OpenSlot when the DSN no longer reaches the slot's database.
var ErrOtherDatabase = errors.New("the dsn now reaches another database")

// An OpenedSlot is a connection to the database of a slot. It must be closed.
type OpenedSlot struct {
	connection *connection
	name       string
}

// OpenSlot connects to the database of slot.
func OpenSlot(ctx context.Context, dsn string, slot Slot) (*OpenedSlot, error) {
	config, err := parseDSN(dsn)
	if err != nil {
		return nil, err
	}
	c, err := dial(ctx, config.Config)
	if err != nil {
		return nil, err
	}
	if database, err := c.QueryValue(databaseIdentityQuery); database != slot.Database {
		c.close()
		return nil, cmp.Or(err, ErrOtherDatabase)
	}
	return &OpenedSlot{c, slot.Name}, nil
}

// Close disconnects.
func (s *OpenedSlot) Close() { s.connection.close() }

// Drop removes the slot and its publication, if they exist.
func (s *OpenedSlot) Drop() error {
	c := s.connection
	err := c.retryWhileActive(func() error {
		_, err := c.queryRows("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1", s.name)
		return err
	})
	if failure, _ := errors.AsType[serverError](err); err != nil && failure.code != undefinedObject { // an interrupted creation drops it
		return err
	}
	return c.Exec("DROP PUBLICATION IF EXISTS " + quoteTableName(s.name))
}

// Acknowledge lets the server discard the WAL before all of positions, which must be durable, and unpublishes any other table.
func (s *OpenedSlot) Acknowledge(positions []Position) error {
	c := s.connection
	published, err := c.queryRows(`SELECT prrelid, prrelid::regclass FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1`, s.name)
	if err != nil {
		return err
	}
	for _, table := range published {
		if !slices.ContainsFunc(positions, func(p Position) bool { return strconv.Itoa(int(p.Table)) == table[0] }) {
			if err := c.Exec("ALTER PUBLICATION " + quoteTableName(s.name) + " DROP TABLE ONLY " + table[1]); err != nil {
				return err
			}
		}
	}
	oldest := slices.MinFunc(positions, func(a, b Position) int { return cmp.Compare(a.LSN, b.LSN) })
	return c.retryWhileActive(func() error {
		_, err := c.queryRows(`SELECT pg_replication_slot_advance(slot_name, $2) FROM pg_replication_slots
			WHERE slot_name = $1 AND confirmed_flush_lsn < $2::pg_lsn`, s.name, oldest.LSN.String())
		return err
	})
}
