package db

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/sealyard/sealyard/internal/timing"
)

// Of the miners on one database, the one in charge holds an advisory lock.
//
//  1. Only the lock's session writes, so no write can follow the loss of the lock.
//  2. The server ends that session once it has been silent for a lease, which
//     frees the lock of a miner that is frozen or has vanished.
//  3. A miner stops acting one lease after its last answer from that session.
//  4. The lock can be lost sooner, as when the server restarts. So whoever gets
//     it next first waits out that lease, unless its holder has resigned.
//  5. Each server has locks of its own. So a miner talks only to one that takes
//     writes, and steps down if that one stops taking them.

const (
	lockPoll = 250 * time.Millisecond
	// The key includes the schema, so that unrelated miners can share a database.
	tryLock = `SELECT pg_try_advisory_lock(hashtext('sealyard'), hashtext(current_schema()))`
	// The leader table is no migration, since it decides who may migrate. lease is
	// the holder's, in nanoseconds, and zero once it has resigned.
	createLeader = `CREATE TABLE IF NOT EXISTS leader (
		only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
		holder TEXT NOT NULL, lease BIGINT NOT NULL, commits BIGINT NOT NULL)`
)

var errLockTaken = errors.New("another miner is in charge")

// Lead waits until this miner is in charge, and returns the store with its schema
// up to date. waiting is told each new reason for the wait.
func (p *Postgres) Lead(ctx context.Context, waiting func(reason string)) (*Store, error) {
	var told string
	tell := func(reason string) {
		if reason != told {
			told = reason
			waiting(reason)
		}
	}
	for {
		s, err := p.campaign(ctx, tell)
		if err == nil {
			return s, nil
		}
		if ctx.Err() == nil {
			if !isOutage(err) && !errors.Is(err, errDeposed) && codeOf(err) != codeReadOnly {
				return nil, p.explain(err)
			}
			tell(p.explain(err).Error())
		}
		// After a restart of the server, the miner that was in charge should be back first.
		if !timing.Pause(ctx, p.lease/5) {
			return nil, ctx.Err()
		}
	}
}

func (p *Postgres) campaign(ctx context.Context, tell func(string)) (*Store, error) {
	s, err := p.dial(ctx)
	if err != nil {
		return nil, err
	}
	var proved time.Duration
	if err = s.awaitLock(ctx, tell); err == nil {
		proved, err = s.succeed(ctx, tell)
	}
	if err != nil {
		_ = s.conn.Close() // the cause matters more
		return nil, err
	}

	store := newStore(startLeader(s, proved), p.openReaders())
	migrating, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(store.Term(), cancel)()
	if p.BeforeMigration != nil {
		err = p.BeforeMigration(migrating)
	}
	if err == nil {
		err = migrate(migrating, goose.DialectPostgres, p.connector(p.timeouts()))
	}
	if err != nil {
		return nil, errors.Join(store.Held(), err, store.Close())
	}
	return store, nil
}

// timeouts have the server end a session whose miner is silent for a lease.
func (p *Postgres) timeouts() map[string]string {
	lease := strconv.FormatInt(p.lease.Milliseconds(), 10)
	return map[string]string{
		"idle_session_timeout":                lease,
		"idle_in_transaction_session_timeout": lease,
		// These cover a machine that vanishes halfway through a statement.
		"tcp_user_timeout": lease, "tcp_keepalives_idle": "1", "tcp_keepalives_interval": "1",
	}
}

// A session is a connection that is meant to hold the lock.
type session struct {
	*Postgres
	conn driver.Conn
}

func (p *Postgres) dial(ctx context.Context) (session, error) {
	conn, err := p.connector(p.timeouts())(ctx)
	if err != nil {
		return session{}, err
	}
	s := session{p, conn}
	// Any other value waits for the disk already, and may wait for more.
	err = s.ask(ctx, `SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`, nil)
	if err != nil {
		_ = conn.Close() // the cause matters more
	}
	return s, err
}

// ask runs a statement, and scans its row into the targets if it returns one.
func (s session) ask(ctx context.Context, statement string, args []any, targets ...any) error {
	ctx, cancel := context.WithTimeout(ctx, s.lease)
	defer cancel()
	conn := s.conn.(*stdlib.Conn).Conn()
	if len(targets) == 0 {
		_, err := conn.Exec(ctx, statement, args...)
		return err
	}
	if err := conn.QueryRow(ctx, statement, args...).Scan(targets...); !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	return nil
}

func (s session) lock(ctx context.Context) error {
	var locked *bool
	switch err := s.ask(ctx, tryLock, nil, &locked); {
	case err != nil:
		return err
	case locked == nil:
		return errors.New("no schema in the search_path exists: create one")
	case !*locked:
		return errLockTaken
	}
	return nil
}

// awaitLock polls, since a standby that died in the lock's queue would be
// granted it, and hold up the next.
func (s session) awaitLock(ctx context.Context, tell func(string)) error {
	for {
		err := s.lock(ctx)
		if !errors.Is(err, errLockTaken) {
			return err
		}
		if tell(err.Error()); !timing.Pause(ctx, lockPoll) {
			return ctx.Err()
		}
	}
}

// succeed waits out the last holder of the lock, and takes its place. It returns
// the uptime from which the new lease counts.
func (s session) succeed(ctx context.Context, tell func(string)) (proved time.Duration, err error) {
	if err := s.ask(ctx, createLeader, nil); err != nil {
		return 0, err
	}
	var lease int64
	if err := s.ask(ctx, `SELECT lease FROM leader WHERE holder <> $1`, []any{s.self}, &lease); err != nil {
		return 0, err
	}
	// The fifth on top is for what it had begun when its lease ran out.
	if grace := time.Duration(lease + lease/5); grace > 0 {
		tell(fmt.Sprintf("the last miner did not resign, and has %s to stop", grace))
		for end := uptime() + grace; uptime() < end; {
			timing.Pause(ctx, lockPoll)
			if err := s.ask(ctx, `SELECT 1`, nil); err != nil {
				return 0, err
			}
		}
	}
	proved = uptime()
	return proved, s.ask(ctx, `
		INSERT INTO leader (only_row, holder, lease, commits) VALUES (1, $1, $2, 0)
		ON CONFLICT (only_row) DO UPDATE SET holder = $1, lease = $2, commits = 0`, []any{s.self, int64(s.lease)})
}
