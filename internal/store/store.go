// Package store is the miner's state in SQL. A write that has returned is on disk.
package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"time"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver
)

//go:embed migrations/*.sql
var migrations embed.FS

// A Store is safe for concurrent use.
type Store struct {
	db *sql.DB
}

// Open opens a SQLite file, or creates it, and brings its schema up to date.
func Open(ctx context.Context, path string) (*Store, error) {
	// It holds the signing secret. SQLite gives its side files the same mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}

	pragmas := url.Values{"_pragma": {"journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)", "busy_timeout(10000)"}}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: pragmas.Encode()}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // SQLite has one writer, and a queue here is fairer than its busy loop
	if err := migrate(ctx, db); err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", path, err), db.Close())
	}
	return &Store{db}, nil
}

func migrate(ctx context.Context, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files)
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > known {
		return fmt.Errorf("its schema is version %d, and this release knows only %d: run a newer release", current, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

func (s *Store) transact(ctx context.Context, body func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := body(tx); err != nil {
		_ = tx.Rollback() // the cause matters more
		return err
	}
	return tx.Commit()
}

// A row lists pointers to its fields in the order of its table's columns. They
// serve as scan targets and as arguments alike.
type row[T any] interface {
	*T
	fields() []any
}

func query[T any, R row[T]](ctx context.Context, s *Store, statement string, args ...any) ([]T, error) {
	rows, err := s.db.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var next T
		if err := rows.Scan(R(&next).fields()...); err != nil {
			return nil, err
		}
		all = append(all, next)
	}
	return all, rows.Err()
}

// jsonColumn stores what a pointer points to as JSON.
type jsonColumn struct{ target any }

func (c jsonColumn) Value() (driver.Value, error) {
	encoded, err := json.Marshal(c.target)
	return string(encoded), err
}

func (c jsonColumn) Scan(value any) error {
	var text sql.NullString
	if err := text.Scan(value); err != nil {
		return err
	}
	return json.Unmarshal([]byte(text.String), c.target)
}

// timeColumn stores a time as Unix nanoseconds, and the zero time as 0.
type timeColumn struct{ target *time.Time }

func (c timeColumn) Value() (driver.Value, error) {
	if c.target.IsZero() {
		return int64(0), nil
	}
	return c.target.UnixNano(), nil
}

func (c timeColumn) Scan(value any) error {
	var nanoseconds sql.NullInt64
	err := nanoseconds.Scan(value)
	if nanoseconds.Int64 != 0 {
		*c.target = time.Unix(0, nanoseconds.Int64)
	}
	return err
}
