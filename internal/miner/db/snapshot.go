package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/pressly/goose/v3"
)

// A snapshot is a SQLite file with all of a database as it was at one moment, at the
// version of its schema. It is taken beside the miner's writes, and holds up none.

// SnapshotFile writes one of a SQLite file, which a miner may have open. The target must not exist.
func SnapshotFile(ctx context.Context, path, target string) error {
	connect, err := sqliteConnector(path, "ro")
	if err != nil {
		return err
	}
	db := openReaders(connect)
	defer db.Close()
	_, err = db.ExecContext(ctx, `VACUUM INTO $1`, target)
	return err
}

// Snapshot writes one of a PostgreSQL database. The target must not exist.
func (p *Postgres) Snapshot(ctx context.Context, target string) error {
	db := p.openReaders()
	defer db.Close()
	from, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return p.explain(err)
	}
	defer func() { _ = from.Rollback() }() // it has written nothing
	version, err := schemaVersion(ctx, from)
	if err != nil {
		return p.explain(err)
	}
	connect, err := sqliteConnector(target, "rwc", "synchronous(OFF)")
	if err != nil {
		return err
	}
	if err := migrateTo(ctx, goose.DialectSQLite3, connect, version); err != nil {
		return err
	}
	to := openWriter(connect, func(statement func(context.Context) error) error { return statement(ctx) })
	return errors.Join(copyAll(ctx, from, to), to.Close())
}

func copyAll(ctx context.Context, from querier, to *sql.DB) error {
	tables, err := schemaTable.scan(ctx, to, ownTables())
	if err != nil {
		return err
	}
	return inTransaction(ctx, to, func(tx *sql.Tx) error { return copyTables(ctx, from, tx, tables) })
}

func copyTables(ctx context.Context, from querier, to *sql.Tx, tables []string) error {
	for _, table := range tables {
		if err := copyTable(ctx, from, to, table); err != nil {
			return fmt.Errorf("copying %s: %w", table, err)
		}
	}
	return nil
}
