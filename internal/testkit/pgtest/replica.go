package pgtest

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Replica starts a server that streams from this one, which must be running.
func (s *Server) Replica(t testing.TB) *Server {
	t.Helper()
	replica := New(t)
	if err := replica.makeDir(s.bin); err != nil {
		t.Fatal(err)
	}
	backup := replica.command("pg_basebackup", "--pgdata=data", "--host="+s.dir, "--username=sealyard", "--checkpoint=fast", "--no-sync")
	if output, err := backup.CombinedOutput(); err != nil {
		t.Fatalf("pg_basebackup: %v\n%s", err, output)
	}
	replica.follow(t, s)
	return replica
}

// SwitchOver is the planned kind, which loses nothing: this server shuts down
// cleanly, its replica is promoted, and it returns as a replica of that.
func (s *Server) SwitchOver(t testing.TB, replica *Server) {
	t.Helper()
	// A shutdown waits only for a replica that has connected.
	Exec(t, s.url("postgres"), `DO $$ BEGIN
		WHILE NOT EXISTS (SELECT FROM pg_stat_replication WHERE state = 'streaming') LOOP
			PERFORM pg_sleep(0.02), pg_stat_clear_snapshot();
		END LOOP; END $$`)
	s.stop(syscall.SIGINT)
	Exec(t, replica.url("postgres"), "SELECT pg_promote()")
	s.follow(t, replica)
}

// follow starts a stopped server as a replica.
func (s *Server) follow(t testing.TB, primary *Server) {
	t.Helper()
	for name, content := range map[string]string{
		"standby.signal":       "",
		"postgresql.auto.conf": fmt.Sprintf("primary_conninfo = 'host=%s user=sealyard'\n", primary.dir),
	} {
		if err := os.WriteFile(filepath.Join(s.dir, "data", name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	s.Start(t)
}

// Via returns the URL of a database on other servers, which a client tries in the order given.
func Via(database string, servers ...*Server) string {
	var dirs []string
	for _, s := range servers {
		dirs = append(dirs, s.dir)
	}
	base, _, _ := strings.Cut(database, "?")
	return base + "?port=5432&host=" + url.QueryEscape(strings.Join(dirs, ","))
}
