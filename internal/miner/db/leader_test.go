package db

import (
	"bytes"
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sealyard/sealyard/internal/testkit/pgtest"
)

// shortLease is for the tests that wait for one to run out.
const shortLease = 3 * time.Second

const endLockSession = `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_database d ON d.oid = database
	WHERE locktype = 'advisory' AND datname = current_database()`

// A cable is a miner's way to PostgreSQL.
type cable struct {
	// unplugged drops all that is sent, and the news that a connection is closed.
	unplugged atomic.Bool
	// cutBefore and cutAfter break a connection once, as a COMMIT passes.
	cutBefore, cutAfter atomic.Bool
}

func (c *cable) plugInto(t *testing.T, p *Postgres) *Postgres {
	p.config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(t.Context(), func() { _ = conn.Close() })
		return cabled{conn, c}, nil
	}
	return p
}

type cabled struct {
	net.Conn
	*cable
}

func (c cabled) Write(data []byte) (int, error) {
	commit := bytes.HasSuffix(data, []byte("commit\x00"))
	switch {
	case c.unplugged.Load():
		return len(data), nil
	case commit && c.cutBefore.CompareAndSwap(true, false):
		return len(data), c.Conn.Close()
	case commit && c.cutAfter.CompareAndSwap(true, false):
		defer c.Conn.Close()
	}
	return c.Conn.Write(data)
}

func (c cabled) Close() error {
	if c.unplugged.Load() {
		return nil
	}
	return c.Conn.Close()
}

// standBy returns once a new miner has found the lock taken. takeOver waits until it is in charge.
func standBy(t *testing.T, url string) (takeOver func() *Store) {
	t.Helper()
	p, reasons, led := candidate(t, url, longLease), make(chan string, 100), make(chan error, 1)
	var s *Store
	go func() {
		var err error
		s, err = p.Lead(t.Context(), func(reason string) { reasons <- reason })
		led <- err
	}()
	select {
	case <-reasons:
	case err := <-led:
		t.Fatalf("the standby did not wait: %v", err)
	}
	return func() *Store {
		t.Helper()
		must(t, <-led)
		t.Cleanup(func() { must(t, s.Close()) })
		return s
	}
}

func expectDeposed(t *testing.T, s *Store) {
	t.Helper()
	for _, err := range []error{s.Held(), context.Cause(s.Term()), add(t, s, 99)} {
		if !errors.Is(err, errDeposed) {
			t.Errorf("got %v, want %v", err, errDeposed)
		}
	}
}

func TestAStandbyNeedNotWaitForAMinerThatResigns(t *testing.T) {
	t.Parallel()
	url := server.Database(t)
	first := lead(t, candidate(t, url, time.Hour))
	takeOver := standBy(t, url)
	must(t, add(t, first, 1))
	must(t, first.Close())
	expectNumbers(t, takeOver(), 1)
}

func TestTheOldMinerHasStoppedWhenTheStandbyStarts(t *testing.T) {
	t.Parallel()
	for name, lockLostAtOnce := range map[string]bool{"it vanishes": false, "its session ends unknown to it": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, way := server.Database(t), new(cable)
			first := lead(t, way.plugInto(t, candidate(t, url, shortLease)))
			must(t, add(t, first, 1))
			takeOver := standBy(t, url)

			way.unplugged.Store(true)
			if lockLostAtOnce {
				pgtest.Exec(t, url, endLockSession)
			}
			second := takeOver()
			if first.Held() == nil {
				t.Error("two miners are in charge")
			}
			way.unplugged.Store(false)
			expectDeposed(t, first)
			expectNumbers(t, second, 1)
		})
	}
}

// The clock of a paused virtual machine can stand still, so that its lease seems good.
func TestTheDatabaseFencesAMinerWhoseLeaseSeemsGood(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{
		"another has been in charge": `UPDATE leader SET holder = 'another'`,
		"commits are lost":           `UPDATE leader SET commits = commits - 1`,
	} {
		t.Run(name, func(t *testing.T) {
			url := server.Database(t)
			first := lead(t, candidate(t, url, longLease))
			must(t, add(t, first, 1))
			pgtest.Exec(t, url, change)
			if err := add(t, first, 2); err == nil {
				t.Error("the write was accepted")
			}
			expectDeposed(t, first)
			expectNumbers(t, first, 1)
		})
	}
}

func TestAMinerWhoseClockStoodStillLearnsOfItsSuccessor(t *testing.T) {
	t.Parallel()
	url := server.Database(t)
	first := lead(t, candidate(t, url, longLease))
	pgtest.Exec(t, url, `UPDATE leader SET lease = 0`) // as if it had run out
	pgtest.Exec(t, url, endLockSession)
	second := lead(t, candidate(t, url, longLease))
	if err := add(t, first, 1); err == nil {
		t.Error("the write was accepted")
	}
	expectDeposed(t, first)
	expectNumbers(t, second)
}

func TestAWriteWhoseConnectionBreaksIsStoredOnce(t *testing.T) {
	t.Parallel()
	way := new(cable)
	s := lead(t, way.plugInto(t, candidate(t, server.Database(t), longLease)))
	way.cutBefore.Store(true)
	must(t, add(t, s, 1))
	way.cutAfter.Store(true)
	must(t, add(t, s, 2))
	must(t, add(t, s, 3))
	expectNumbers(t, s, 1, 2, 3)
	if way.cutBefore.Load() || way.cutAfter.Load() {
		t.Error("no connection was cut")
	}
}

func TestReadsAndWritesSitOutARestartOfTheServer(t *testing.T) {
	t.Parallel()
	own := pgtest.New(t)
	s := lead(t, candidate(t, own.Database(t), longLease))
	must(t, add(t, s, 1))
	expectNumbers(t, s, 1)

	own.Stop()
	outcomes := make(chan error)
	go func() { outcomes <- add(t, s, 2) }()
	go func() { _, err := s.Sectors(t.Context()); outcomes <- err }()
	own.Start(t)
	must(t, errors.Join(<-outcomes, <-outcomes, s.Held()))
	expectNumbers(t, s, 1, 2)
}

func TestALeaseThatHasRunOutStaysSo(t *testing.T) {
	l := newLease(time.Minute, uptime()-2*time.Minute)
	l.renew(uptime())
	if err := l.check(); !errors.Is(err, errDeposed) || l.ctx.Err() == nil {
		t.Errorf("got %v", err)
	}
}

func TestURLsAreReadAsTypedAndNeverShowThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"postgres://me:secret@127.0.0.1/yard":                   "127.0.0.1:5432/yard",
		" PostgreSQL://me:secret%40%2F@[::1]:6000/Yard\r\n":     "[::1]:6000/Yard",
		"postgres://127.0.0.1:5432/yard?password=secret":        "127.0.0.1:5432/yard",
		"postgres://me:secret@127.0.0.1,127.0.0.2/yard":         "127.0.0.1:5432/yard",
		"host=127.0.0.1 password=secret":                        "not of the form",
		"mysql://me:secret@127.0.0.1/yard":                      "not of the form",
		"postgres://me:12/secret@127.0.0.1/yard":                "%2F",
		"postgres://me:top@secret@127.0.0.1/yard":               "%40",
		"postgres://me:secret%@127.0.0.1/yard":                  "%25",
		"postgres://me:secret@127.0.0.1/yard?sslmode=sometimes": "wrong value",
	} {
		t.Setenv("PGPORT", "5432")
		p, err := NewPostgres(url, longLease)
		var got string
		if err != nil {
			got = err.Error()
		} else {
			got = p.String()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%q: got %q, want %q", url, got, want)
		}
	}
}
