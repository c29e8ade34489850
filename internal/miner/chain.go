package miner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/miner/pipeline"
)

// ChainConfig has a miner seal its sectors for a lotus-miner.
type ChainConfig struct {
	FullNode, LotusMiner api.Endpoint
	// MaxLag is the age of a head at which the full node is out of sync. Zero allows any.
	MaxLag time.Duration
	// URL is where lotus-miner reaches this miner. Empty means where workers do.
	URL      string
	KeepBusy bool
	Limits   pipeline.PledgeLimits
}

// identifyByChain is identify with lotus-miner's actor and sector size. Only a
// first run needs lotus-miner to be up, since every later call checks who answers.
func identifyByChain(ctx context.Context, database *db.Store, config Config) (db.Identity, error) {
	if config.Chain == nil {
		return identify(ctx, database, config)
	}
	known, err := database.HasIdentity(ctx)
	if err != nil {
		return db.Identity{}, err
	}
	double, hangUp := api.Dial[lotus.Miner](config.Chain.LotusMiner)
	defer hangUp()
	theirs, err := lotus.Identify(ctx, double)
	switch {
	case errors.Is(err, lotus.ErrMisconfigured):
		return db.Identity{}, err
	case err != nil && known:
		return identify(ctx, database, config)
	case err != nil:
		return db.Identity{}, fmt.Errorf("the first run takes its actor and sector size from lotus-miner, so start that first: %w", err)
	}

	about := fmt.Sprintf("lotus-miner is f0%d with %s sectors", theirs.Actor, theirs.SectorSize.ShortString())
	if (config.Actor != nil && *config.Actor != theirs.Actor) || (config.SectorSize != nil && *config.SectorSize != theirs.SectorSize) {
		return db.Identity{}, fmt.Errorf("%s: leave out --actor and --sector-size", about)
	}
	config.Actor, config.SectorSize = &theirs.Actor, &theirs.SectorSize
	identity, err := identify(ctx, database, config)
	if err != nil {
		err = fmt.Errorf("%s, and %w", about, err)
	}
	return identity, err
}

// openChain connects to Lotus for as long as ctx lasts. It returns nil for a miner that has no chain.
func (m *miner) openChain(ctx context.Context) (*pipeline.ChainConfig, error) {
	m.rememberChain(ctx)
	config := m.config.Chain
	if config == nil {
		return nil, nil //nolint:nilnil // nil is how the pipeline is told
	}
	node, closeNode := api.Dial[lotus.FullNode](config.FullNode)
	double, closeLotus := api.Dial[lotus.Miner](config.LotusMiner)
	m.closing.Go(func() {
		<-ctx.Done()
		closeNode()
		closeLotus()
	})
	client, err := lotus.NewClient(node, double, m.identity.Actor, m.identity.SectorSize, config.MaxLag)
	m.lotus = client
	if config.URL == "" && m.address.Addr().IsLoopback() {
		log.Warn("the miner listens on loopback only, so lotus-miner and its workers must run on this box: see --listen")
	}
	return &pipeline.ChainConfig{
		Client: client, URL: cmp.Or(config.URL, m.self.URL("")), Poll: min(m.config.Heartbeat, longestSweepPause),
		KeepBusy: config.KeepBusy, Limits: config.Limits,
	}, err
}

// hadChainNote is true once the miner has run with a chain, and absent from the database of a release that did not note that.
const hadChainNote = "had-chain"

const missingChain = "this miner has had a chain, and now runs without --fullnode and --lotus-miner, so no sector reaches the chain: " +
	"give them again, or run `miner chain forget` if that is meant"

// rememberChain notes that the miner has a chain, or warns that it has lost one. A full disk must not stop the start, so a failure is only logged.
func (m *miner) rememberChain(ctx context.Context) {
	var noted *bool
	err := m.db.Note(ctx, hadChainNote, &noted)
	had := m.config.Chain != nil || noted != nil && *noted
	if err == nil && noted == nil && !had {
		had, err = m.hasChainSector(ctx)
	}
	if had && m.config.Chain == nil {
		log.Warn(missingChain)
	}
	if err == nil && (noted == nil || *noted != had) {
		err = m.db.SetNote(ctx, hadChainNote, had)
	}
	if err != nil && ctx.Err() == nil {
		log.Warnw("could not note whether the miner has a chain", "error", err)
	}
}

func (m *miner) hasChainSector(ctx context.Context) (bool, error) {
	records, err := m.db.Sectors(ctx)
	return slices.ContainsFunc(records, func(r sector.Record) bool { return r.Chain != nil }), err
}

func (m *miner) chainWarnings(ctx context.Context) ([]string, error) {
	var had bool
	if err := m.db.Note(ctx, hadChainNote, &had); err != nil || !had || m.config.Chain != nil {
		return nil, err
	}
	return []string{missingChain}, nil
}

func (m *miner) forgetChain(ctx context.Context) error {
	if m.config.Chain != nil {
		return errors.New("this miner runs with a chain: start it without --fullnode and --lotus-miner first")
	}
	return m.db.SetNote(ctx, hadChainNote, false)
}
