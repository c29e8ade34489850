//go:build ffi

package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/storiface"
)

const heartbeat = 200 * time.Millisecond

var (
	someTicket = strings.Repeat("1a", 32)
	someSeed   = strings.Repeat("2b", 32)

	clusters atomic.Int32
)

// A cluster is one test's miner, and the directory that holds all of its state.
// It has no Groth parameters unless the test provides some.
type cluster struct {
	t   *testing.T
	dir string
	// anyPort is on a loopback address of the cluster's own, so that no other
	// test can take the port of a daemon that is restarting.
	anyPort string

	miner    shell
	daemon   *process
	endpoint api.Endpoint
	api      *api.Miner
}

// A worker is a running daemon, and a shell whose commands reach it.
type worker struct {
	shell
	*process
	repo string
}

// newCluster starts nothing yet.
func newCluster(t *testing.T) *cluster {
	t.Parallel()
	c := &cluster{t: t, dir: t.TempDir(), anyPort: fmt.Sprintf("127.1.%d.%d:0", os.Getpid()%256, 1+clusters.Add(1)%250)}
	c.miner = shell{t: t, program: "miner", dir: c.dir, limit: patience, env: []string{
		"HOME=" + c.dir,
		"SEALYARD_MINER_PATH=" + c.path("miner"),
		"SEALYARD_LOCK_DIR=" + c.path("locks"),
		"SEALYARD_INSECURE_PARAMS=" + c.path("insecure-params"),
		"FIL_PROOFS_PARAMETER_CACHE=" + c.path("official-params"),
		"FIL_PROOFS_PARENT_CACHE=" + filepath.Join(shared, "parents"),
		"CUDA_VISIBLE_DEVICES=-1",
	}}
	t.Cleanup(c.abortTasks)
	return c
}

// abortTasks ends what the workers, which have stopped by now, left running.
func (c *cluster) abortTasks() {
	journals, _ := filepath.Glob(c.path("*", "calls")) // the pattern is valid
	for _, journalDir := range journals {
		if err := journal.AbortChildren(journalDir); err != nil {
			c.t.Error(err)
		}
	}
}

func startCluster(t *testing.T, minerFlags ...string) *cluster {
	t.Helper()
	c := newCluster(t)
	c.startMiner(minerFlags...)
	return c
}

func (c *cluster) path(names ...string) string { return filepath.Join(c.dir, filepath.Join(names...)) }

// startMiner keeps the address of an earlier run, which is where workers look.
func (c *cluster) startMiner(flags ...string) {
	c.t.Helper()
	listen := c.anyPort
	if c.daemon != nil {
		listen = c.endpoint.Host()
	}
	c.daemon = c.miner.start("miner", append([]string{"run", "--listen", listen, "--heartbeat", heartbeat.String()}, flags...)...)
	c.daemon.awaitLog("listening")

	var err error
	c.endpoint, err = repo.Endpoint(c.path("miner"))
	must(c.t, err)
	var hangUp func()
	c.api, hangUp = api.DialMiner(c.endpoint)
	c.t.Cleanup(hangUp)
}

func (c *cluster) workerShell(name string) shell {
	s := c.miner.with("SEALYARD_WORKER_PATH=" + c.path(name))
	s.program = filepath.Join(filepath.Dir(s.program), "worker")
	return s
}

// startWorker attaches a worker through a worker token. Each of settings is a
// flag, or else a variable.
func (c *cluster) startWorker(name string, settings ...string) worker {
	c.t.Helper()
	s := c.workerShell(name).with("MINER_API_INFO=" + api.Endpoint{Address: c.endpoint.Address, Token: c.token("read", "worker")}.String())
	args := []string{"run", "--listen", c.anyPort, "--name", name}
	for _, setting := range settings {
		if strings.HasPrefix(setting, "--") {
			args = append(args, setting)
		} else {
			s = s.with(setting)
		}
	}
	w := worker{s, s.start(name, args...), c.path(name)}
	w.awaitLog("attached to the miner")
	return w
}

func (c *cluster) token(permissions ...api.Permission) string {
	c.t.Helper()
	token, err := c.api.AuthNew(c.t.Context(), permissions)
	must(c.t, err)
	return string(token)
}

// listen takes a port until the test ends.
func (c *cluster) listen() net.Listener {
	listener, err := net.Listen("tcp", c.anyPort)
	must(c.t, err)
	c.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// file writes arbitrary bytes where commands run, and returns them.
func (c *cluster) file(name string, size int) []byte {
	content := make([]byte, size)
	var seed [32]byte
	copy(seed[:], name)
	_, _ = rand.NewChaCha8(seed).Read(content) // never fails
	must(c.t, os.WriteFile(c.path(name), content, 0o600))
	return content
}

// filesOf lists a sector's files on every path, as "miner/sealed" and so on.
func (c *cluster) filesOf(number abi.SectorNumber) []string {
	found, err := filepath.Glob(c.path("*", "*", storiface.SectorName(abi.SectorID{Miner: 1000, Number: number})))
	must(c.t, err)
	for i, path := range found {
		found[i] = strings.TrimPrefix(filepath.Dir(path), c.dir+"/")
	}
	return found
}

// await follows a sector until it is as described. A failure that was not asked for ends the test.
func (c *cluster) await(number abi.SectorNumber, what string, reached func(api.Sector) bool) api.Sector {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), c.miner.limit)
	defer cancel()
	sector, err := c.api.SectorInfo(ctx, number)
	for err == nil && !reached(sector) && sector.State != api.StateFailed {
		var next api.Sector
		if next, err = c.api.SectorWatch(ctx, number, sector.Revision); err == nil {
			sector = next
		}
	}
	if err != nil || !reached(sector) {
		c.t.Fatalf("sector %d never came to %s: %v\n%+v", number, what, err, sector)
	}
	return sector
}

func (c *cluster) awaitState(number abi.SectorNumber, state api.SectorState) api.Sector {
	c.t.Helper()
	return c.await(number, string(state), func(s api.Sector) bool { return s.State == state })
}

// awaitReason returns once a sector waits in a state, and text is among the reasons.
func (c *cluster) awaitReason(number abi.SectorNumber, state api.SectorState, text string) api.Sector {
	c.t.Helper()
	return c.await(number, fmt.Sprintf("wait in %s for %q", state, text), func(s api.Sector) bool {
		wait, err := c.api.SealingWhy(c.t.Context(), number)
		return err == nil && s.State == state && s.Waiting != "" && strings.Contains(fmt.Sprint(wait), text)
	})
}

// eventually is for what the miner learns at a heartbeat, which gives no event to wait on.
func (c *cluster) eventually(what string, holds func() bool) {
	c.t.Helper()
	beats, deadline := time.Tick(heartbeat), time.After(patience)
	for !holds() {
		select {
		case <-beats:
		case <-deadline:
			c.t.Fatalf("never saw %s:\n%s", what, c.miner.ok("sealing", "workers"))
		}
	}
}

// awaitWorkers returns once `sealing workers` shows all of the texts. A miner that has restarted lists
// its workers before they are back, so those count only if a text asks for one that is not attached.
func (c *cluster) awaitWorkers(texts ...string) {
	c.t.Helper()
	isAbsent := func(text string) bool { return strings.HasPrefix(text, "Not attached") }
	c.eventually(fmt.Sprintf("%q", texts), func() bool {
		workers := strings.Split(c.miner.ok("sealing", "workers"), "\n\n")
		if !slices.ContainsFunc(texts, isAbsent) {
			workers = slices.DeleteFunc(workers, isAbsent)
		}
		shown := strings.Join(workers, "\n\n")
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown, text) })
	})
}

// expectAttempts compares those of a sector's attempts that are of the given
// tasks, each written as "PC1 box-a done".
func expectAttempts(t *testing.T, sector api.Sector, want ...string) {
	t.Helper()
	var got []string
	for _, attempt := range sector.Attempts {
		if slices.ContainsFunc(want, func(w string) bool { return strings.HasPrefix(w, attempt.Task+" ") }) {
			got = append(got, fmt.Sprintf("%s %s %s", attempt.Task, attempt.Worker, attempt.Outcome))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("sector %d: got the attempts %q, want %q\n%+v", sector.Number, got, want, sector.Attempts)
	}
}

func expectList(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
