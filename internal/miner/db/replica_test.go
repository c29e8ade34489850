package db

import (
	"strings"
	"testing"
	"time"

	"github.com/sealyard/sealyard/internal/testkit/pgtest"
)

// switchoverLease outlasts a switchover, also on a busy machine.
const switchoverLease = 6 * time.Second

func TestAMinerStepsDownWhenItsServerReturnsAsAReplica(t *testing.T) {
	t.Parallel()
	primary := pgtest.New(t)
	url := primary.Database(t)
	replica := primary.Replica(t)
	first := lead(t, candidate(t, url, switchoverLease))
	must(t, add(t, first, 1))

	primary.SwitchOver(t, replica)
	second := lead(t, candidate(t, pgtest.Via(url, replica), longLease))
	if first.Held() == nil {
		t.Fatal("two miners are in charge")
	}
	expectDeposed(t, first)
	expectNumbers(t, second, 1)
}

func TestAMinerThatKnowsBothServersFollowsThePrimary(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"", "&target_session_attrs=read-write", "&target_session_attrs=primary"} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			primary := pgtest.New(t)
			url := primary.Database(t)
			replica := primary.Replica(t)
			p := candidate(t, pgtest.Via(url, primary, replica)+setting, longLease)
			_, err := p.Preview(t.Context())
			must(t, err)
			s := lead(t, p)
			must(t, add(t, s, 1))

			primary.SwitchOver(t, replica)
			must(t, add(t, s, 2))
			primary.Stop() // so that no read can come from it
			expectNumbers(t, s, 1, 2)
			must(t, s.Held())
		})
	}
}

func TestAReplicaIsRefusedByName(t *testing.T) {
	t.Parallel()
	primary := pgtest.New(t)
	url := primary.Database(t)
	_, err := candidate(t, pgtest.Via(url, primary.Replica(t)), longLease).Preview(t.Context())
	if err == nil || !strings.HasSuffix(err.Error(), ": "+errReadOnly.Error()) {
		t.Errorf("got %v", err)
	}
}

// Some switchovers begin so, and leave the old primary's sessions open.
func TestAMinerStepsDownWhenItsServerIsMadeReadOnly(t *testing.T) {
	t.Parallel()
	url := pgtest.New(t).Database(t)
	s := lead(t, candidate(t, url, shortLease))
	pgtest.Exec(t, url, `ALTER SYSTEM SET default_transaction_read_only = on`)
	pgtest.Exec(t, url, `SELECT pg_reload_conf()`)
	select {
	case <-s.Term().Done():
		expectDeposed(t, s)
	case <-time.After(2 * shortLease):
		t.Error("the miner is still in charge")
	}
}

func TestReadersCannotWrite(t *testing.T) {
	t.Parallel()
	readers := candidate(t, server.Database(t), longLease).openReaders()
	defer readers.Close()
	if _, err := readers.ExecContext(t.Context(), `CREATE TABLE stray (n INTEGER)`); codeOf(err) != codeReadOnly {
		t.Errorf("got %v", err)
	}
}
