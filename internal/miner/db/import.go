package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

var errNotEmpty = errors.New("the database has a miner's state already")

type tableName string

func (t *tableName) fields() []any { return []any{t} }

// Import copies all of a SQLite store that nobody writes to into this one, in one transaction.
func (s *Store) Import(ctx context.Context, from *Store) error {
	// In the order of their creation, each table follows those that it refers to.
	tables, err := query[tableName](ctx, from, `SELECT name FROM sqlite_schema
		WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> 'goose_db_version' ORDER BY rowid`)
	if err != nil {
		return err
	}
	return s.transact(ctx, func(tx *sql.Tx) error {
		var identities int
		if err := tx.QueryRowContext(ctx, `SELECT count(*) FROM identity`).Scan(&identities); err != nil {
			return err
		}
		if identities > 0 {
			return errNotEmpty
		}
		for _, table := range tables {
			if err := copyTable(ctx, from.db.readers, tx, string(table)); err != nil {
				return fmt.Errorf("copying %s: %w", table, err)
			}
		}
		return nil
	})
}

func copyTable(ctx context.Context, from *sql.DB, to *sql.Tx, table string) error {
	rows, err := from.QueryContext(ctx, `SELECT * FROM `+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	var names, placeholders []string
	var values []any
	for i, column := range columns {
		names, placeholders = append(names, column.Name()), append(placeholders, fmt.Sprintf("$%d", i+1))
		// SQLite keeps a boolean as a number, which PostgreSQL does not take for one.
		if column.DatabaseTypeName() == "BOOLEAN" {
			values = append(values, new(sql.NullBool))
		} else {
			values = append(values, new(anyColumn))
		}
	}
	insert := fmt.Sprintf(`INSERT INTO %s (%s) VALUES (%s)`, table, strings.Join(names, ", "), strings.Join(placeholders, ", "))
	for rows.Next() {
		if err := rows.Scan(values...); err != nil {
			return err
		}
		if _, err := to.ExecContext(ctx, insert, values...); err != nil {
			return err
		}
	}
	return rows.Err()
}
