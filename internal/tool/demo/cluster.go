package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

const (
	minerName             = "miner"
	actor     abi.ActorID = 1000
	loopback              = "127.0.0.1:0"

	startLimit = time.Minute
	startPoll  = 50 * time.Millisecond
)

// The tasks are split so that the sector's files must cross between the workers.
var workers = []struct {
	name         string
	flags, tasks []string
}{
	{"box-a", []string{"--addpiece", "--precommit1"}, []string{"AP", "PC1"}},
	{"box-b", []string{"--precommit2", "--commit"}, []string{"PC2", "C1", "C2"}},
}

// inherited are the only variables that pass, so that no setting of a real cluster does.
// A name that ends with _ stands for all that begin so.
var inherited = []string{
	"PATH", "HOME", "TERM", "NO_COLOR", "LD_LIBRARY_PATH",
	"CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "BELLMAN_CPU_UTILIZATION", "OCL_ICD_", "POCL_",
}

func isInherited(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.ContainsFunc(inherited, func(passed string) bool {
		return name == passed || strings.HasSuffix(passed, "_") && strings.HasPrefix(name, passed)
	})
}

type cluster struct {
	dir                       string
	minerBinary, workerBinary string
	env                       []string
	onGPU                     bool
	out                       io.Writer
	print                     *cli.Printer

	api     *api.Miner
	daemons sync.WaitGroup
	// fail ends the demo, because a daemon has ended.
	fail context.CancelCauseFunc
}

func newCluster(out io.Writer) (c *cluster, err error) {
	c = &cluster{out: out, print: cli.NewPrinter(out)}
	if c.minerBinary, err = os.Executable(); err != nil {
		return nil, err
	}
	c.workerBinary = filepath.Join(filepath.Dir(c.minerBinary), "worker")
	if _, err := os.Stat(c.workerBinary); err != nil {
		return nil, fmt.Errorf("the demo needs the worker beside the miner: %w", err)
	}
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	if c.dir, err = os.MkdirTemp(temp, "sealyard-demo-"); err != nil {
		return nil, err
	}
	c.env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return !isInherited(variable) })
	c.env = append(c.env,
		cli.Miner.RepoVariable+"="+c.path(minerName),
		"SEALYARD_LOCK_DIR="+c.path("locks"),
		"FIL_PROOFS_PARENT_CACHE="+c.path("parents"))
	return c, nil
}

func (c *cluster) path(names ...string) string {
	return filepath.Join(c.dir, filepath.Join(names...))
}

func (c *cluster) close() error { return os.RemoveAll(c.dir) }

// run starts the daemons for the length of use.
func (c *cluster) run(ctx context.Context, use func(context.Context) error) (err error) {
	ctx, c.fail = context.WithCancelCause(ctx)
	defer c.daemons.Wait()
	defer c.fail(nil)
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()

	c.heading("Starting a miner and two workers in " + c.dir)
	endpoint, err := c.startMiner(ctx)
	if err != nil {
		return err
	}
	var hangUp func()
	c.api, hangUp = api.DialMiner(endpoint)
	defer hangUp()
	if err := c.startWorkers(ctx); err != nil {
		return err
	}
	return use(ctx)
}

func (c *cluster) startMiner(ctx context.Context) (endpoint api.Endpoint, err error) {
	if err := c.startDaemon(ctx, minerName, nil, c.minerBinary, "run", "--listen", loopback); err != nil {
		return endpoint, err
	}
	err = awaitStart(ctx, "the miner to listen", func() (bool, error) {
		found, err := repo.Endpoint(c.path(minerName))
		if errors.Is(err, repo.ErrNotRunning) {
			return false, nil
		}
		endpoint = found
		return true, err
	})
	return endpoint, err
}

func (c *cluster) startWorkers(ctx context.Context) error {
	var info strings.Builder
	if err := c.miner(ctx, &info, "auth", "api-info", "--perm", "worker"); err != nil {
		return err
	}
	for _, worker := range workers {
		env := []string{strings.TrimSpace(info.String()), cli.Worker.RepoVariable + "=" + c.path(worker.name)}
		args := append([]string{"run", "--listen", loopback, "--name", worker.name, "--no-default", "--abort-tasks-on-stop"}, worker.flags...)
		if c.onGPU {
			args = append(args, "--require-gpu")
		}
		if err := c.startDaemon(ctx, worker.name, env, c.workerBinary, args...); err != nil {
			return err
		}
	}
	return awaitStart(ctx, "the workers to attach", func() (bool, error) {
		attached, err := c.api.WorkerStats(ctx)
		return len(attached) > len(workers), err // the miner has a built-in one
	})
}

// awaitStart polls until done says so or fails, for startLimit at most.
func awaitStart(ctx context.Context, what string, done func() (bool, error)) (err error) {
	limited, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	ended := timing.Await(limited, startPoll, func() (ok bool) {
		ok, err = done()
		return ok || err != nil
	})
	if ended || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	return fmt.Errorf("waited %s for %s", startLimit, what)
}
