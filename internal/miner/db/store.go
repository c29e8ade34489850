// Package db is the miner's state in SQL: in a SQLite file, or in PostgreSQL
// where the miner must survive its machine. A write that has returned is on disk.
//
// Writes take turns on one connection, and those that wait together are
// committed together. Reads have connections of their own.
//
// Each table's file pairs the names of its columns with the fields of a Go type,
// once. The statements are built from that list: see table.go.
package db

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"github.com/sealyard/sealyard/internal/timing"
)

const (
	maxReaders = 4
	// retryPause is the wait between tries at a database that is away.
	retryPause = 100 * time.Millisecond
)

// A Store is safe for concurrent use.
type Store struct {
	db    *database
	close func() error
}

// An engine is what differs between SQLite and PostgreSQL once they are open.
type engine interface {
	// commit runs body in a transaction, and returns once that is durable.
	commit(body func(*sql.Tx) error) error
	held() error
	// term ends when held begins to fail.
	term() context.Context
	close() error
}

// A database sends each statement to the writer or to a reader.
type database struct {
	engine  engine
	writes  *committer
	readers *sql.DB
}

func newStore(e engine, readers *sql.DB) *Store {
	readers.SetMaxOpenConns(maxReaders)
	readers.SetMaxIdleConns(maxReaders)
	db := &database{engine: e, writes: startCommitter(e.commit), readers: readers}
	return &Store{db: db, close: sync.OnceValue(func() error {
		db.writes.stop()
		_ = readers.Close() // one may be broken, and none has anything to lose
		return e.close()
	})}
}

// Close waits for the writes that are under way. On PostgreSQL it lets a standby
// take over at once, so all that acts for this miner must have stopped.
func (s *Store) Close() error { return s.close() }

// Held fails once another miner may be in charge. It reads the
// clock, so it is right even in a process that has only just been thawed. Ask it
// before any change that the database cannot fence.
func (s *Store) Held() error { return s.db.engine.held() }

// Term returns a context that ends when Held begins to fail.
func (s *Store) Term() context.Context { return s.db.engine.term() }

// transact stores all that body writes, or none of it. body may run more than
// once, must return every error that it meets, and must not call the store.
func (s *Store) transact(ctx context.Context, body func(*sql.Tx) error) error {
	return s.db.writes.do(ctx, body)
}

// ExecContext is a write of one statement.
func (d *database) ExecContext(ctx context.Context, statement string, args ...any) (result sql.Result, err error) {
	err = d.writes.do(ctx, func(tx *sql.Tx) (err error) {
		result, err = tx.ExecContext(ctx, statement, args...)
		return err
	})
	return result, err
}

// read tries again for as long as the miner can sit out an outage.
func (d *database) read(ctx context.Context, try func() error) error {
	for {
		err := try()
		if !isOutage(err) || d.engine.held() != nil || !timing.Pause(ctx, retryPause) {
			return err
		}
	}
}
