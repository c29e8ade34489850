package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
)

var writerPragmas = []string{
	"journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)",
	// Attempts land all over their indexes, so keep 16 MiB of pages, and copy the log back only every 32 MiB.
	"cache_size(-16384)", "wal_autocheckpoint(8192)", "journal_size_limit(33554432)", "temp_store(MEMORY)",
}

// Open opens a SQLite file, or creates it, and brings its schema up to date.
// The caller sees to it that no other miner uses the file.
func Open(ctx context.Context, path string) (*Store, error) {
	// It holds the signing secret. SQLite gives its side files the same mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}

	writing, writeErr := sqliteConnector(path, writerPragmas...)
	reading, readErr := sqliteConnector(path, "query_only(ON)")
	if err := errors.Join(writeErr, readErr); err != nil {
		return nil, err
	}
	if err := migrate(ctx, goose.DialectSQLite3, writing); err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	writer := openWriter(writing, func(statement func(context.Context) error) error { return statement(context.Background()) })
	return newStore(sqliteEngine{writer}, openReaders(reading)), nil
}

func sqliteConnector(path string, pragmas ...string) (connector, error) {
	settings := url.Values{"_pragma": append([]string{"busy_timeout(10000)"}, pragmas...)}
	c, err := sqlite.NewConnector((&url.URL{Scheme: "file", Path: path, RawQuery: settings.Encode()}).String())
	if err != nil {
		return nil, err
	}
	return c.Connect, nil
}

type sqliteEngine struct{ writer *sql.DB }

func (e sqliteEngine) commit(body func(*sql.Tx) error) error {
	return inTransaction(context.Background(), e.writer, body)
}

func (sqliteEngine) held() error { return nil }

func (sqliteEngine) term() context.Context { return context.Background() }

func (e sqliteEngine) close() error { return e.writer.Close() }
