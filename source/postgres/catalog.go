package postgres

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"edk/source/internal/typeconv"
)

// A tableInfo is what replication needs to know of a table.
type tableInfo struct {
	OID        uint32
	Name       string // quoted, with its schema
	Columns    []columnInfo
	PrimaryKey []string
	// Ancestors are the partitioned tables above it. If one of them is published too, the changes have its OID.
	Ancestors []uint32
	// Storage has the file of each partition, which TRUNCATE and ALTER TABLE replace without logging the rows.
	Storage string
	// Membership identifies the table's entry in the publication, and the publication's options. It is "" if there is none.
	Membership string
	// Problem is why the table cannot be replicated, or "".
	Problem string
}

type columnInfo struct {
	Number     int
	Name, Type string
	Details    string // what else decides its values without a logged change: enum labels, attributes, a generation expression
}

// describeTableQuery takes a quoted table name and a publication name. The server rejects every UPDATE and DELETE on a published
// table that has no replica identity, or, from version 18, one with a generated column. So no such table may be published.
const describeTableQuery = `
WITH RECURSIVE root AS (SELECT * FROM pg_class WHERE oid = $1::regclass),
tree AS (SELECT oid, '' AS link FROM root UNION ALL SELECT inhrelid, i.xmin::text FROM pg_inherits i JOIN tree ON inhparent = tree.oid),
leaves AS (SELECT c.*, link FROM tree JOIN pg_class c USING (oid) WHERE relkind <> 'p'),
attributes AS (SELECT a.* FROM pg_attribute a JOIN root ON attrelid = root.oid WHERE attnum > 0 AND NOT attisdropped),
types AS (SELECT attnum, atttypid AS oid FROM attributes UNION
	SELECT attnum, unnest(ARRAY[typelem, typbasetype] || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid))
	FROM types JOIN pg_type USING (oid)),
primary_key AS (SELECT attname, position FROM pg_index JOIN root ON indrelid = root.oid AND indisprimary,
	unnest(indkey) WITH ORDINALITY k(attnum, position) JOIN attributes USING (attnum) WHERE position <= indnkeyatts)
SELECT json_build_object(
	'OID', oid::bigint,
	'Name', format('%s.%I', relnamespace::regnamespace, relname),
	'Columns', (SELECT json_agg(json_build_object('Number', attnum, 'Name', attname, 'Type', format_type(atttypid, atttypmod), 'Details', concat(
		(SELECT string_agg(e.oid || enumlabel, ',' ORDER BY e.oid) FROM types t JOIN pg_enum e ON enumtypid = t.oid WHERE t.attnum = a.attnum),
		(SELECT count(*) FROM types t WHERE t.attnum = a.attnum),
		(SELECT oid FROM pg_attrdef WHERE (adrelid, adnum) = (attrelid, attnum) AND attgenerated <> ''))) ORDER BY attnum) FROM attributes a),
	'PrimaryKey', (SELECT json_agg(attname ORDER BY position) FROM primary_key),
	'Ancestors', (SELECT json_agg(relid::oid::bigint) FROM pg_partition_ancestors(oid)),
	'Storage', (SELECT string_agg(concat_ws(' ', oid, relfilenode, link), ',' ORDER BY oid) FROM leaves),
	'Membership', (SELECT concat_ws(' ', r.oid, p.xmin) FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid
		WHERE pubname = $2 AND prrelid = root.oid),
	'Problem', CASE
		WHEN EXISTS (SELECT FROM leaves WHERE relkind <> 'r' OR relpersistence <> 'p')
			THEN 'only an ordinary or partitioned table that is logged can be replicated; read it with a query'
		WHEN relkind = 'r' AND (SELECT count(*) FROM tree) > 1 THEN 'other tables inherit from it; read it with a query'
		WHEN relkind = 'p' AND NOT EXISTS (SELECT FROM primary_key) THEN 'a partitioned table needs a primary key'
		WHEN EXISTS (SELECT FROM leaves WHERE relreplident <> 'f' AND pg_get_replica_identity_index(oid) IS NULL)
			THEN 'it has no replica identity, so publishing it would make every UPDATE and DELETE on it fail; '
				|| 'add a primary key that is not deferrable, or run ALTER TABLE with REPLICA IDENTITY FULL'
		WHEN relkind = 'p' AND EXISTS (SELECT FROM leaves WHERE relreplident = 'i') THEN 'a partition has REPLICA IDENTITY USING INDEX; use DEFAULT or FULL'
		WHEN current_setting('server_version_num')::int >= 180000 AND EXISTS (SELECT FROM leaves JOIN pg_attribute ON attrelid = oid
			WHERE attgenerated <> '' AND (relreplident = 'f' OR attnum IN (SELECT unnest(indkey) FROM pg_index WHERE indexrelid = pg_get_replica_identity_index(oid))))
			THEN 'its replica identity has a generated column, so publishing it would make every UPDATE and DELETE on it fail; read it with a query'
		WHEN row_security_active(oid) THEN 'row security applies to this role; use a role that bypasses it, or read the table with a query'
		WHEN EXISTS (SELECT FROM leaves WHERE pg_relation_filenode(oid) IS DISTINCT FROM relfilenode)
			THEN 'it was truncated or rewritten after the snapshot was taken; deploy again'
	END)
FROM root`

// quoteTableName quotes NAME or SCHEMA.NAME.
func quoteTableName(name string) string {
	parts := strings.SplitN(name, ".", 2)
	for i, part := range parts {
		parts[i] = typeconv.Identifier(part)
	}
	return strings.Join(parts, ".")
}

// describeTable locks a table against DDL until the transaction ends, and checks that it can be replicated.
func (c *connection) describeTable(name, publication string) (*tableInfo, error) {
	info := &tableInfo{}
	return info, c.withSavepoint(func() error {
		if err := c.Exec("SELECT FROM " + quoteTableName(name) + " LIMIT 0"); err != nil {
			return err
		}
		rows, err := c.queryRows(describeTableQuery, quoteTableName(name), publication)
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			return errors.New("the table was created after the snapshot was taken; deploy again")
		}
		if err := json.Unmarshal([]byte(rows[0][0]), info); err != nil || info.Problem == "" {
			return err
		}
		return fmt.Errorf("the table %s cannot be replicated: %s", info.Name, info.Problem)
	})
}

// hashLayout returns a hash that changes whenever the rows may have changed without a logged change.
func (t *tableInfo) hashLayout() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %v %q %q %q", t.OID, t.Columns, t.PrimaryKey, t.Storage, t.Membership))
	return hex.EncodeToString(sum[:16])
}

// findColumn returns the index of the column called name, or -1.
func (t *tableInfo) findColumn(name string) int {
	return slices.IndexFunc(t.Columns, func(c columnInfo) bool { return c.Name == name })
}
