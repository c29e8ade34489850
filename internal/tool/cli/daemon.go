package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/internal/units"
)

// A Daemon is a kind of server that commands talk to.
type Daemon struct {
	name, infoVariable string
	// RepoVariable and DefaultRepo say where its repo is when no flag does.
	RepoVariable, DefaultRepo string
}

// The two daemons.
var (
	Miner  = Daemon{"miner", "MINER_API_INFO", "SEALYARD_MINER_PATH", "~/.sealyard/miner"}
	Worker = Daemon{"worker", "WORKER_API_INFO", "SEALYARD_WORKER_PATH", "~/.sealyard/worker"}
)

// Locate returns a function that finds the daemon: where its API_INFO variable
// says, as in Lotus, or else through the repo. A malformed variable is an error
// at once, whereas a repo may come to life later.
func (d Daemon) Locate(repoDir string) (func() (api.Endpoint, error), error) {
	if err := trustCAOfVariable(); err != nil {
		return nil, err
	}
	if info := d.info(); info != "" {
		endpoint, err := api.ParseEndpoint(info)
		if err != nil {
			return nil, Usagef("%s: %w", d.infoVariable, err)
		}
		return func() (api.Endpoint, error) { return endpoint, nil }, nil
	}
	return func() (api.Endpoint, error) { return d.inRepo(repoDir) }, nil
}

// info is the value of the daemon's API_INFO variable.
func (d Daemon) info() string { return units.Trim(os.Getenv(d.infoVariable)) }

func (d Daemon) inRepo(repoDir string) (api.Endpoint, error) {
	dir, err := Path(repoDir)
	if err != nil {
		return api.Endpoint{}, err
	}
	endpoint, err := repo.Endpoint(dir)
	if errors.Is(err, repo.ErrNotRunning) {
		return api.Endpoint{}, notRunningError{d, dir}
	}
	return endpoint, err
}

type notRunningError struct {
	daemon Daemon
	dir    string
}

func (e notRunningError) Error() string {
	return fmt.Sprintf("no %[1]s is running in %[2]s: start `%[1]s run`, or set %[3]s", e.daemon.name, e.dir, e.daemon.infoVariable)
}

func (notRunningError) Unwrap() error { return repo.ErrNotRunning }

// Endpoint finds the daemon that a command is meant for.
func (d Daemon) Endpoint(c *urfave.Context) (api.Endpoint, error) {
	find, err := d.Locate(c.Path("repo"))
	if err != nil {
		return api.Endpoint{}, err
	}
	return find()
}

// IsGone reports whether an error means that no daemon is there.
func IsGone(err error) bool {
	return errors.Is(err, repo.ErrNotRunning) || errors.Is(err, api.ErrUnreachable)
}

// OnMiner makes an action of a function that talks to the miner. See Effect for which miners it accepts.
func OnMiner(action func(*urfave.Context, *api.Miner) error) urfave.ActionFunc {
	return minerProtocol.action(action)
}

// OnWorker makes an action of a function that talks to the worker.
func OnWorker(action func(*urfave.Context, *api.Worker) error) urfave.ActionFunc {
	return workerProtocol.action(action)
}

const (
	stopPoll    = 50 * time.Millisecond
	stopTimeout = 2 * time.Minute
)

// AwaitStop returns once a daemon that was told to stop has left its repo and no
// longer answers probe.
func (d Daemon) AwaitStop(c *urfave.Context, probe func(context.Context) error) error {
	deadline := time.Now().Add(stopTimeout)
	for time.Now().Before(deadline) {
		_, err := d.Endpoint(c)
		if err == nil && d.info() != "" {
			err = probe(c.Context)
		}
		if IsGone(err) {
			return Donef(c, "The %s has stopped.", d.name)
		}
		if !timing.Pause(c.Context, stopPoll) {
			return c.Err()
		}
	}
	return fmt.Errorf("the %s is still running after %s", d.name, stopTimeout)
}
