package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

var writerPragmas = []string{
	"journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)",
	// Attempts land all over their indexes, so keep 16 MiB of pages, and copy the log back only every 32 MiB.
	"cache_size(-16384)", "wal_autocheckpoint(8192)", "journal_size_limit(33554432)", "temp_store(MEMORY)",
}

var damageCodes = []int{sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}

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

	writing, writeErr := sqliteConnector(path, "rw", writerPragmas...)
	reading, readErr := sqliteConnector(path, "rw", "query_only(ON)")
	if err := errors.Join(writeErr, readErr); err != nil {
		return nil, err
	}
	if err := migrate(ctx, goose.DialectSQLite3, writing); err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	writer := openWriter(writing, func(statement func(context.Context) error) error { return statement(context.Background()) })
	return newStore(sqliteEngine{writer}, openReaders(reading)), nil
}

// PreviewFile reads a SQLite file that this process does not have open. It creates
// and migrates nothing, and leaves the file and its write-ahead log as they are.
func PreviewFile(ctx context.Context, path string) (Preview, error) {
	preview, err := previewFile(ctx, path)
	if refusal, ok := errors.AsType[*sqlite.Error](err); ok && slices.Contains(damageCodes, refusal.Code()) {
		return preview, fmt.Errorf("%s is damaged (%w): put a copy back, or move it away and run `miner database accept`", path, err)
	} else if err != nil {
		return preview, fmt.Errorf("opening %s: %w", path, err)
	}
	return preview, nil
}

func previewFile(ctx context.Context, path string) (Preview, error) {
	if err := checkWAL(path); err != nil {
		return Preview{}, err
	}
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || (err == nil && info.Size() == 0) {
		return Preview{}, nil
	}
	// A connection that may write copies the log into the file when it closes. But
	// only such a one can roll back the first transaction, which comes before the log.
	mode := "rw"
	if info, err := os.Stat(path + WALSuffix); err == nil && info.Size() > 0 {
		mode = "ro"
	}
	connect, err := sqliteConnector(path, mode, "query_only(ON)")
	if err != nil {
		return Preview{}, err
	}
	db := openReaders(connect)
	defer db.Close()
	var migrated bool
	if err := db.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema WHERE name = 'goose_db_version'`).Scan(&migrated); err != nil || !migrated {
		return Preview{}, err
	}
	return readPreview(ctx, db)
}

func sqliteConnector(path, mode string, pragmas ...string) (connector, error) {
	settings := url.Values{"mode": {mode}, "_pragma": append([]string{"busy_timeout(10000)"}, pragmas...)}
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
