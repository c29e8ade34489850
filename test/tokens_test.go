//go:build ffi

package test

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/testkit/tlstest"
)

func TestARevokedTokenEndsItsSocketAndStaysRevoked(t *testing.T) {
	c := startCluster(t)
	made := view[struct{ Token, ID string }](c.miner, "auth", "create-token", "--perm", "read", "--name", "monitoring", "--expires", "2 Weeks")
	c.miner.shows("auth list", made.ID, "monitoring", "valid until")
	client, hangUp := api.DialMiner(api.Endpoint{Address: c.endpoint.Address, Token: made.Token})
	defer hangUp()
	_, err := client.Session(t.Context())
	must(t, err)

	expectRevoked := func(client *api.Miner) {
		t.Helper()
		if _, err := client.Session(t.Context()); !errors.Is(err, api.ErrUnauthorized) || !strings.Contains(err.Error(), "revoked") {
			t.Errorf("got %v", err)
		}
	}
	c.miner.ok("auth", "revoke", strings.ToUpper(made.ID))
	expectRevoked(client)
	c.miner.refuses("auth list", "auth", "revoke", "0123")

	// The repo's own token is replaced, so the commands go on working.
	c.miner.ok("auth", "revoke", "MINER_API_INFO="+c.endpoint.String())
	expectRevoked(c.api)
	c.miner.shows("auth list", "revoked")

	c.daemon.stop(syscall.SIGKILL)
	c.startMiner()
	expectRevoked(client)
}

func TestAClusterOnTLSMovesFilesAndKeepsItsSecrets(t *testing.T) {
	c := newCluster(t)
	host, _, err := net.SplitHostPort(c.anyPort)
	must(t, err)
	cert, key := tlstest.SelfSigned(t, host)
	c.miner = c.miner.with("SEALYARD_TLS_CA="+cert, "GOLOG_LOG_LEVEL=debug,rpc=debug")
	secure := []string{"--tls-cert=" + cert, "--tls-key=" + key}
	c.miner.refuses("give both", "run", "--listen", c.anyPort, secure[0])
	must(t, api.TrustCA(cert)) // no other test of this package uses TLS

	c.startMiner(secure...)
	first := c.startWorker("first", append(secure, "--precommit1=false", "--precommit2=false")...)
	second := c.startWorker("second", append(secure, "--addpiece=false", "--precommit2=false")...)
	c.file("data", 100)
	c.miner.ok("sectors", "seal", "data")
	c.awaitState(1, api.StatePreCommit2)
	first.shows("info", "first")
	c.miner.shows("auth api-info --perm worker", "/tls/http")
	c.miner.with("SEALYARD_TLS_CA=").refuses("SEALYARD_TLS_CA", "sectors", "list")
	t.Run("the dashboard", func(t *testing.T) { c.expectThePageUnderTLS(t, cert) })

	logs := c.daemon.output() + first.output() + second.output()
	own, err := repo.Endpoint(first.repo)
	must(t, err)
	if jwtHeader, _, _ := strings.Cut(c.endpoint.Token, "."); strings.Contains(logs, jwtHeader) || strings.Contains(logs, own.Token) {
		t.Error("a token was logged")
	}
	secrets, err := filepath.Glob(c.path("miner", "miner.db*"))
	must(t, err)
	for _, file := range append(secrets, c.path("miner", "token"), c.path("first", "token")) {
		info, err := os.Stat(file)
		must(t, err)
		if info.Mode() != fs.FileMode(0o600) {
			t.Errorf("%s has the mode %s", file, info.Mode())
		}
	}
}
