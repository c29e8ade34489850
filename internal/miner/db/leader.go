package db

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/internal/timing"
)

var log = logging.Logger("miner")

const (
	renewalsPerLease = 10
	resignTimeout    = 2 * time.Second

	becameReadOnly = "its server has been made read-only, as before a switchover"
)

var errCommitted = errors.New("the transaction was committed before its connection broke")

// A leader is the engine of the miner that is in charge of a PostgreSQL database.
// It sits out an outage that is shorter than its lease.
type leader struct {
	postgres *Postgres
	lease    *lease
	// writer's connection holds the lock. first is the one that won it, until writer takes it.
	writer *sql.DB
	first  atomic.Pointer[session]
	// commits is what the leader table should say. Only commit uses it.
	commits int64
	// closed ends the miner's licence to act before it resigns.
	closed  atomic.Bool
	running sync.WaitGroup
}

func startLeader(first session, proved time.Duration) *leader {
	l := &leader{postgres: first.Postgres, lease: newLease(first.lease, proved)}
	l.first.Store(&first)
	l.writer = openWriter(l.connect, l.run)
	l.running.Go(l.lease.watch)
	l.running.Go(l.renew)
	return l
}

func (l *leader) held() error {
	if l.closed.Load() {
		return errClosed
	}
	return l.lease.check()
}

func (l *leader) term() context.Context { return l.lease.ctx }

// connect returns only a connection that has the lock, with no other miner in between.
func (l *leader) connect(ctx context.Context) (driver.Conn, error) {
	if first := l.first.Swap(nil); first != nil {
		return first.conn, nil
	}
	s, err := l.postgres.dial(ctx)
	if err != nil {
		return nil, err
	}
	// Asked even without the lock, for a miner whose clock has stood still.
	var holder string
	lockErr := s.lock(ctx)
	if err = s.ask(ctx, `SELECT holder FROM leader`, nil, &holder); err == nil && holder != s.self {
		err = l.lease.depose("another has taken over")
	}
	if err = cmp.Or(err, lockErr); err != nil {
		_ = s.conn.Close() // the cause matters more
		return nil, err
	}
	log.Infow("connected again", "database", l.postgres.String())
	return s.conn, nil
}

// run lets every answer renew the lease, so that a long transaction does not outlast it.
func (l *leader) run(statement func(context.Context) error) error {
	sent := uptime()
	err := statement(l.lease.ctx)
	if err == nil {
		l.lease.renew(sent)
	}
	return err
}

func (l *leader) renew() {
	for failing := false; l.held() == nil; {
		var readOnly string
		err := l.writer.QueryRowContext(l.lease.ctx, `SELECT current_setting('transaction_read_only')`).Scan(&readOnly)
		if readOnly == "on" {
			err = l.lease.depose(becameReadOnly)
		}
		if err != nil && !failing && l.held() == nil {
			log.Warnw("writes wait for the database", "error", l.postgres.explain(err))
		}
		if failing = err != nil; failing {
			timing.Pause(l.lease.ctx, retryPause)
		} else {
			timing.Pause(l.lease.ctx, l.lease.length/renewalsPerLease)
		}
	}
}

// commit leaves no doubt while the lease lasts: whatever happens to the
// connection, body is committed once or its error is returned.
func (l *leader) commit(body func(*sql.Tx) error) error {
	var brokenSince time.Time
	for l.held() == nil {
		err := inTransaction(l.lease.ctx, l.writer, func(tx *sql.Tx) error {
			if err := l.count(tx, !brokenSince.IsZero()); err != nil {
				return err
			}
			return body(tx)
		})
		switch {
		case err == nil || errors.Is(err, errCommitted):
			l.commits++
			return nil
		case codeOf(err) == codeReadOnly:
			return l.lease.depose(becameReadOnly)
		case !isOutage(err) && !errors.Is(err, errLockTaken):
			return cmp.Or(l.held(), err)
		case brokenSince.IsZero():
			brokenSince = time.Now()
		case time.Since(brokenSince) > 2*l.lease.length:
			return l.lease.depose("a write breaks its connection every time: " + err.Error())
		}
		timing.Pause(l.lease.ctx, retryPause)
	}
	return l.held()
}

// count numbers a transaction. That fences it once more, and shows whether the
// database has exactly the commits that we know of.
func (l *leader) count(tx *sql.Tx, repeated bool) error {
	var stored int64
	err := tx.QueryRow(`UPDATE leader SET commits = commits + 1 WHERE holder = $1 RETURNING commits - 1`, l.postgres.self).Scan(&stored)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return l.lease.depose("another has taken over")
	case err != nil || stored == l.commits:
		return err
	case repeated && stored == l.commits+1:
		return errCommitted
	}
	return l.lease.depose("the database is not as it left it: was it restored, or replaced by a replica?")
}

func (l *leader) close() error {
	if l.closed.Store(true); l.lease.check() == nil {
		giveUp := time.AfterFunc(resignTimeout, func() { l.lease.end(errClosed) })
		defer giveUp.Stop()
		// Should this fail, the next miner only waits longer.
		_, _ = l.writer.ExecContext(l.lease.ctx, `UPDATE leader SET lease = 0 WHERE holder = $1`, l.postgres.self)
	}
	l.lease.end(errClosed)
	l.running.Wait()
	// The connection may be broken, and its lock goes with it either way.
	_ = l.writer.Close()
	if first := l.first.Swap(nil); first != nil {
		_ = first.conn.Close()
	}
	return nil
}
