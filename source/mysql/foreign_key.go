package mysql

import "fmt"

// A foreignKey references the sink's table, and changes its own rows when a row of that is deleted.
type foreignKey struct {
	name, child string
	condition   string // relates a row of child to a row t
}

func (tx *transaction) listForeignKeys() (keys []foreignKey, _ error) {
	rows, err := tx.listRows(`SELECT k.constraint_name, k.table_schema, k.table_name, k.column_name, k.referenced_column_name, k.ordinal_position
		FROM information_schema.key_column_usage k JOIN information_schema.referential_constraints r USING (constraint_schema, constraint_name)
		WHERE k.referenced_table_schema = ? AND k.referenced_table_name = ? AND r.delete_rule NOT IN ('RESTRICT', 'NO ACTION')
		ORDER BY 2, 3, 1, 6`, tx.table.database, tx.name)
	for _, row := range rows {
		if row[5] == "1" {
			keys = append(keys, foreignKey{row[0], tx.Quote(row[1]) + "." + tx.Quote(row[2]), "true"})
		}
		keys[len(keys)-1].condition += fmt.Sprintf(" AND child.%s = t.%s", tx.Quote(row[3]), tx.Quote(row[4]))
	}
	return keys, err
}

// deleteRows deletes the rows that satisfy each condition, unless that would delete or change rows that reference them.
func (tx *transaction) deleteRows(conditions []string) error {
	if len(conditions) == 0 {
		return nil
	}
	foreignKeys, err := tx.listForeignKeys()
	if err != nil {
		return err
	}
	for _, deleted := range conditions {
		for _, key := range foreignKeys {
			found, err := tx.QueryValue(fmt.Sprintf("SELECT 1 FROM %s t, %s child WHERE %s AND %s LIMIT 1", tx.Name(), key.child, deleted, key.condition))
			if err != nil {
				return fmt.Errorf("checking foreign key %q: %w", key.name, err)
			}
			if found != "" {
				return fmt.Errorf("deleting rows would cascade to %s through foreign key %q; remove the referencing rows first", key.child, key.name)
			}
		}
		if err := tx.Exec("DELETE t FROM " + tx.Name() + " t WHERE " + deleted); err != nil {
			return err
		}
	}
	return nil
}
