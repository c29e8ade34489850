package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/host/repo"
)

// compareTimeout is the longest that a command waits to find out whether it should warn.
const compareTimeout = 3 * time.Second

// A protocol is how a command learns who is at the other end of a Client.
type protocol[Client any] struct {
	Daemon
	dial   func(api.Endpoint) (Client, func())
	isOurs func(context.Context, Client) (bool, error)
	// session is different for each running daemon.
	session func(context.Context, Client) (uuid.UUID, error)
}

var minerProtocol = protocol[*api.Miner]{
	Daemon: Miner, dial: api.DialMiner,
	isOurs: func(ctx context.Context, miner *api.Miner) (bool, error) {
		version, err := miner.Version(ctx)
		return version.Agent == build.Agent, err
	},
	session: func(ctx context.Context, miner *api.Miner) (uuid.UUID, error) { return miner.Session(ctx) },
}

var workerProtocol = protocol[*api.Worker]{
	Daemon: Worker, dial: api.DialWorker,
	// A worker's version names no program. This extension touches no disk or GPU, so a worker with a fault answers it too.
	isOurs: func(ctx context.Context, worker *api.Worker) (bool, error) {
		_, err := worker.ResourceSettings(ctx)
		if errors.Is(err, api.ErrUnsupported) {
			return false, nil
		}
		return err == nil, err
	},
	session: func(ctx context.Context, worker *api.Worker) (uuid.UUID, error) { return worker.ProcessSession(ctx) },
}

// action connects a command to its daemon, if the command's effect allows that daemon.
func (p protocol[Client]) action(run func(*urfave.Context, Client) error) urfave.ActionFunc {
	return func(c *urfave.Context) error {
		endpoint, err := p.Endpoint(c)
		if err != nil {
			return err
		}
		client, hangUp := p.dial(endpoint)
		defer hangUp()
		if err := p.checkOurs(c, client, endpoint); err != nil {
			return err
		}
		p.warnOfTwo(c, client, "repo")
		return run(c, client)
	}
}

func (p protocol[Client]) checkOurs(c *urfave.Context, client Client, endpoint api.Endpoint) error {
	effect := effectOf(c)
	if effect == Looks {
		return nil
	}
	if ours, err := p.isOurs(c.Context, client); ours || err != nil {
		return err
	}
	source, remedy := "the repo "+c.Path("repo"), "give the right --repo"
	if p.info() != "" {
		source, remedy = p.infoVariable, "unset the variable"
	}
	problem := fmt.Sprintf("%s leads to %s, which is not a Sealyard %s", source, endpoint.Host(), p.name)
	if effect == Computes {
		Warnf(c, "%s", problem)
		return nil
	}
	return WithCode(CodeRefused, fmt.Errorf("%s, so `%s` has changed nothing: %s, or use lotus-%s's own command", problem, commandName(c), remedy, p.name))
}

// WarnOfTwoMiners warns if MINER_API_INFO leads to a miner of ours that is not the one in the repo that a flag names.
func WarnOfTwoMiners(c *urfave.Context, repoFlag string) {
	if endpoint, err := api.ParseEndpoint(Miner.info()); err == nil {
		miner, hangUp := api.DialMiner(endpoint)
		defer hangUp()
		minerProtocol.warnOfTwo(c, miner, repoFlag)
	}
}

// warnOfTwo warns if the API_INFO variable, which beats the flag, leads to a daemon of ours other than that of the named repo.
func (p protocol[Client]) warnOfTwo(c *urfave.Context, ofVariable Client, repoFlag string) {
	if p.info() == "" || !c.IsSet(repoFlag) {
		return
	}
	ctx, cancel := context.WithTimeout(c.Context, compareTimeout)
	defer cancel()
	if ours, _ := p.isOurs(ctx, ofVariable); !ours {
		return
	}
	if session, err := p.session(ctx, ofVariable); err == nil && p.isNotInRepo(ctx, session, c.Path(repoFlag)) {
		Warnf(c, "%[1]s and --%[2]s name different %[3]ss, and the variable wins: unset it to reach the %[3]s in %[4]s",
			p.infoVariable, repoFlag, p.name, c.Path(repoFlag))
	}
}

// isNotInRepo compares sessions, since one daemon has many addresses. In doubt it reports false.
func (p protocol[Client]) isNotInRepo(ctx context.Context, session uuid.UUID, repoDir string) bool {
	dir, err := Path(repoDir)
	if err != nil {
		return false
	}
	endpoint, err := repo.Endpoint(dir)
	if err == nil {
		client, hangUp := p.dial(endpoint)
		defer hangUp()
		var inRepo uuid.UUID
		inRepo, err = p.session(ctx, client)
		if err == nil {
			return inRepo != session
		}
	}
	// A standby's repo has no daemon that answers, and is rightly used with the miner in charge.
	return IsGone(err) && ctx.Err() == nil && !repo.UsesPostgres(dir)
}
