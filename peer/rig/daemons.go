package rig

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
)

// A Daemon is a running program, and a shell whose commands reach it.
type Daemon struct {
	Shell
	*Process
	Name string
	// Address is the host:port at which it listens.
	Address string
}

// A MinerDaemon is our miner. Its repo is named "miner".
type MinerDaemon struct {
	Daemon
	API *api.Miner

	site  *Site
	flags []string
	token string
}

// StartMiner returns once our miner serves.
func (s *Site) StartMiner(flags ...string) *MinerDaemon {
	s.t.Helper()
	m := &MinerDaemon{site: s, flags: flags}
	m.Name, m.Address = "miner", s.Address()
	m.Shell = s.Shell(Miner).With("SEALYARD_MINER_PATH=" + s.Path(m.Name))
	m.start()
	endpoint, err := repo.Endpoint(s.Path(m.Name))
	Must(s.t, err)
	m.token = endpoint.Token
	var hangUp func()
	m.API, hangUp = api.DialMiner(endpoint)
	s.t.Cleanup(hangUp)
	return m
}

func (m *MinerDaemon) start() {
	m.site.t.Helper()
	m.Process = m.Start(m.Name, append([]string{"run", "--listen", m.Address, "--heartbeat", "2s"}, m.flags...)...)
	m.AwaitLog("listening")
}

// Restart kills the miner, and starts it again at the same address.
func (m *MinerDaemon) Restart() {
	m.site.t.Helper()
	m.Kill()
	m.start()
}

// Info is the MINER_API_INFO variable that the miner prints for a role, such as "worker".
func (m *MinerDaemon) Info(role string) string {
	m.site.t.Helper()
	return strings.TrimSpace(m.Run("auth", "api-info", "--perm", role))
}

// Header carries the miner's own token, which may do anything on its workers too.
func (m *MinerDaemon) Header() http.Header {
	return http.Header{"Authorization": {"Bearer " + m.token}}
}

// Await follows a sector until it is as described. If it fails first, so does the test.
func (m *MinerDaemon) Await(number abi.SectorNumber, what string, reached func(api.Sector) bool) api.Sector {
	m.site.t.Helper()
	ctx := m.site.Context()
	sector, err := m.API.SectorInfo(ctx, number)
	for err == nil && !reached(sector) && sector.State != api.StateFailed {
		var next api.Sector
		if next, err = m.API.SectorWatch(ctx, number, sector.Revision); err == nil {
			sector = next
		}
	}
	if err != nil || !reached(sector) {
		m.site.t.Fatalf("sector %d never came to %s: %v\n%+v", number, what, err, sector)
	}
	return sector
}

// AwaitState is Await for a state in which the sector rests.
func (m *MinerDaemon) AwaitState(number abi.SectorNumber, state api.SectorState) api.Sector {
	m.site.t.Helper()
	return m.Await(number, string(state), func(s api.Sector) bool { return s.State == state })
}

// StartWorker starts Worker or LotusWorker, and returns once it has attached to
// the miner that a MINER_API_INFO variable names. Each of settings is a flag, or
// else a variable. The two programs are given the same, except that lotus-worker
// leaves out the tasks for which it would download parameters.
func (s *Site) StartWorker(program Program, name, minerInfo string, settings ...string) Daemon {
	s.t.Helper()
	return s.RunWorker(program, name, s.Address(), append(settings, minerInfo)...)
}

// RunWorker is StartWorker at a given address, as for a worker that replaces another.
func (s *Site) RunWorker(program Program, name, address string, settings ...string) Daemon {
	s.t.Helper()
	w := s.LaunchWorker(program, name, address, settings...)
	w.AwaitLog(Attached(program))
	return w
}

// LaunchWorker is RunWorker without the wait, for a worker that is not to attach at once.
func (s *Site) LaunchWorker(program Program, name, address string, settings ...string) Daemon {
	s.t.Helper()
	w := Daemon{Shell: s.Shell(program).With("LOTUS_WORKER_PATH=" + s.Path(name)), Name: name, Address: address}
	args := []string{"run", "--listen", address, "--name", name}
	if program == LotusWorker {
		args = append(args, "--commit=false", "--prove-replica-update2=false")
	}
	for _, setting := range settings {
		if strings.HasPrefix(setting, "--") {
			args = append(args, setting)
		} else {
			w.Shell = w.With(setting)
		}
	}
	if program == Worker {
		// Its children outlive it. Cleanups run last first, so it has been killed by then.
		s.t.Cleanup(func() { _, _ = w.Try("stop", "--abort-tasks") })
	}
	w.Process = w.Start(name, args...)
	return w
}

// Attached is what a worker logs once its miner has accepted it.
func Attached(program Program) string {
	if program == LotusWorker {
		return "Worker registered successfully"
	}
	return "attached to the miner"
}

// Multiaddr writes a host:port as MINER_API_INFO and a repo's api file have it.
func Multiaddr(address string) string {
	host, port, _ := strings.Cut(address, ":")
	return fmt.Sprintf("/ip4/%s/tcp/%s/http", host, port)
}
