package postgres

import (
	"fmt"
	"slices"
	"strings"

	"edk/source/internal/sqltable"
)

// checkRowSecurity fails unless the role's policies on a table provably admit every row.
// The commands are an array literal of pg_policy.polcmd values.
func (tx *transaction) checkRowSecurity(oid, name, commands string) error {
	rows, err := tx.queryRows(`SELECT 1 FROM unnest($2::"char"[]) command WHERE row_security_active($1::oid) AND NOT (
		SELECT coalesce(bool_or(polpermissive AND admits_all) AND bool_and(polpermissive OR admits_all), false)
		FROM pg_policy, coalesce(pg_get_expr(polqual, polrelid) = 'true', NOT polpermissive) admits_all
		WHERE polrelid = $1 AND polcmd IN ('*', command)
			AND EXISTS (SELECT FROM unnest(polroles) role WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END))`, oid, commands)
	if err == nil && len(rows) > 0 {
		err = fmt.Errorf("row security may hide rows of %s from this role; use a role that bypasses it, or give it a policy with USING (true)", name)
	}
	return err
}

// checkCascades fails if deleting the rows that satisfy a condition would delete or change rows that reference them.
func (tx *transaction) checkCascades(s sqltable.Statements, deleted string) error {
	// A foreign key may reference the table, one of its partitions or a table that it is a partition of.
	foreignKeys, err := tx.queryRows(`SELECT conname, conrelid, conrelid::regclass,
			string_agg(format('child.%I = t.%I', child.attname, parent.attname), ' AND '), string_agg(child.attname, '/')
		FROM pg_constraint c, unnest(conkey, confkey) pair(child_number, parent_number), pg_attribute child, pg_attribute parent
		WHERE contype = 'f' AND confdeltype IN ('c', 'n', 'd') AND conparentid = 0
			AND confrelid IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid) UNION SELECT relid FROM pg_partition_ancestors($1::oid))
			AND (child.attrelid, child.attnum, parent.attrelid, parent.attnum) = (conrelid, child_number, confrelid, parent_number)
		GROUP BY c.oid, conname, conrelid ORDER BY conname`, tx.oid)
	if err != nil {
		return err
	}
	isForeign := func(name string) bool {
		return !slices.ContainsFunc(s.Columns, func(c sqltable.Column) bool { return c.Name == name })
	}
	for _, foreignKey := range foreignKeys {
		name, childOID, childName, condition := foreignKey[0], foreignKey[1], foreignKey[2], foreignKey[3]
		if err := tx.checkRowSecurity(childOID, childName, "{r}"); err != nil {
			return err
		}
		children := childName
		if childOID == tx.oid && !slices.ContainsFunc(strings.Split(foreignKey[4], "/"), isForeign) {
			children = "(" + s.Result + ")" // only the references that remain afterwards can cascade
		}
		found, err := tx.QueryValue(fmt.Sprintf("SELECT 1 FROM %s t WHERE %s AND EXISTS (SELECT FROM %s child WHERE %s) LIMIT 1",
			tx.relation, deleted, children, condition))
		if err != nil {
			return fmt.Errorf("checking foreign key %q: %w", name, err)
		}
		if found != "" {
			return fmt.Errorf("deleting rows would cascade to %s through foreign key %q; remove the referencing rows first", childName, name)
		}
	}
	return nil
}
