package db

import (
	"context"
	"database/sql"
	"errors"

	"github.com/huandu/go-sqlbuilder"
)

var errNotEmpty = errors.New("the database has a miner's state already")

var schemaTable = newTable("sqlite_schema", func(name *string) []column { return []column{{"name", name}} })

// ownTables selects their names. In the order of their creation, each table follows those that it refers to.
func ownTables() *sqlbuilder.SelectBuilder {
	return schemaTable.all().Where("type = 'table'", "name NOT LIKE 'sqlite%'", "name <> 'goose_db_version'").OrderByAsc("rowid")
}

// A querier is a pool or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Import copies all of a SQLite store that nobody writes to into this one, in one transaction.
func (s *Store) Import(ctx context.Context, from *Store) error {
	tables, err := schemaTable.load(ctx, from, ownTables())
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
		return copyTables(ctx, from.db.readers, tx, tables)
	})
}

func copyTable(ctx context.Context, from querier, to *sql.Tx, table string) error {
	rows, err := from.QueryContext(ctx, `SELECT * FROM `+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	var names []string
	var values []any
	for _, column := range columns {
		names = append(names, column.Name())
		// SQLite keeps a boolean as a number, which PostgreSQL does not take for one.
		if column.DatabaseTypeName() == "BOOLEAN" {
			values = append(values, new(sql.NullBool))
		} else {
			values = append(values, new(anyColumn))
		}
	}
	insert := dialect.NewInsertBuilder().InsertInto(table).Cols(names...).Values(values...).String()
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
