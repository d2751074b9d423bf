package postgres

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"
)

// A changeSet is the keys of the rows that were inserted, updated or deleted in one table.
type changeSet struct {
	keys      map[string]struct{} // each a JSON array of the text of the key's columns
	byteCount int64
	// fullReadReason is why the keys do not describe the change, or "" if they do.
	fullReadReason string
}

// addChange records the keys in the old and new tuples of a row, either of which may be nil.
func (r *Replica) addChange(relation *pglogrepl.RelationMessage, oldTuple, newTuple *pglogrepl.TupleData) {
	const entryOverhead = 48
	changes := &r.changes
	for _, tuple := range []*pglogrepl.TupleData{oldTuple, newTuple} {
		if tuple == nil || changes.fullReadReason != "" {
			continue
		}
		values := make([]string, len(r.keyColumns))
		for i, name := range r.keyColumns {
			index := slices.IndexFunc(relation.Columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == name && c.Flags&1 != 0 })
			if index < 0 {
				values = nil
				break
			}
			cell := tuple.Columns[index]
			if cell.DataType == pglogrepl.TupleDataTypeToast && oldTuple != nil { // unchanged, so only the old tuple has it
				cell = oldTuple.Columns[index]
			}
			if cell.DataType != pglogrepl.TupleDataTypeText {
				values = nil
				break
			}
			values[i] = string(cell.Data)
		}
		key, _ := json.Marshal(values) // strings always marshal
		changes.keys[string(key)] = struct{}{}
		changes.byteCount += int64(len(key)) + entryOverhead
		switch {
		case len(values) == 0:
			*changes = changeSet{fullReadReason: "its replica identity does not give the key of each changed row"}
		case changes.byteCount > r.MaxKeyBytes:
			*changes = changeSet{fullReadReason: "too many of its rows have changed"}
		}
	}
}

// readVisibility returns whether the transaction's snapshot sees a committed transaction.
func (c *connection) readVisibility() (isVisible func(xid uint32) bool, _ error) {
	snapshot, err := c.QueryValue("SELECT txid_current_snapshot()") // XMIN:XMAX:RUNNING,RUNNING
	if err != nil {
		return nil, err
	}
	var xids []uint32
	for _, field := range strings.FieldsFunc(snapshot, func(r rune) bool { return r == ':' || r == ',' }) {
		xid, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return nil, errMalformed
		}
		xids = append(xids, uint32(xid)) // the WAL has no epoch
	}
	if len(xids) < 2 {
		return nil, errMalformed
	}
	xmax, running := xids[1], xids[2:]
	slices.Sort(running)
	return func(xid uint32) bool {
		_, isRunning := slices.BinarySearch(running, xid)
		return int32(xid-xmax) < 0 && !isRunning
	}, nil
}

// decodeChanges reads a slot up to end, without advancing it, into the change sets of replicas.
// It returns the position of the first commit that the snapshot does not see, or else end.
func (c *connection) decodeChanges(slot string, end pglogrepl.LSN, replicas []*Replica) (pglogrepl.LSN, error) {
	isVisible, err := c.readVisibility()
	if err != nil {
		return 0, err
	}
	position, commit := end, pglogrepl.LSN(0)
	relations := map[uint32]*pglogrepl.RelationMessage{}
	followers := map[uint32][]*Replica{}
	for _, r := range replicas {
		for _, oid := range append([]uint32{r.table.OID}, slices.DeleteFunc(r.table.Ancestors, func(oid uint32) bool { return oid == r.table.OID })...) {
			if r.changes.fullReadReason == "" {
				followers[oid] = append(followers[oid], r)
			}
		}
	}
	addChange := func(oid uint32, oldTuple, newTuple *pglogrepl.TupleData) {
		for _, r := range followers[oid] {
			if commit >= r.Last.LSN {
				r.addChange(relations[oid], oldTuple, newTuple)
			}
		}
	}
	const query = `SELECT data FROM pg_logical_slot_peek_binary_changes($1::text::name, $2, NULL, 'proto_version', '1', 'publication_names', $1)`
	err = c.retryWhileActive(func() error {
		return c.forEachRow(query, [][]byte{[]byte(slot), []byte(end.String())}, []int16{binaryFormat}, func(cells [][]byte) error {
			message, err := pglogrepl.Parse(cells[0])
			switch m := message.(type) { // a TRUNCATE shows in the table's layout
			case *pglogrepl.BeginMessage:
				if commit = m.FinalLSN; !isVisible(m.Xid) {
					position = min(position, commit)
				}
			case *pglogrepl.RelationMessage:
				relations[m.RelationID] = m
			case *pglogrepl.InsertMessage:
				addChange(m.RelationID, nil, m.Tuple)
			case *pglogrepl.UpdateMessage:
				addChange(m.RelationID, m.OldTuple, m.NewTuple)
			case *pglogrepl.DeleteMessage:
				addChange(m.RelationID, m.OldTuple, nil)
			}
			return err
		})
	})
	if err != nil {
		return 0, fmt.Errorf("reading the replication slot %s: %w", slot, err)
	}
	return position, nil
}
