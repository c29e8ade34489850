package miner

import (
	"context"
	"fmt"

	"github.com/sealyard/sealyard/internal/miner/db"
)

const (
	defaultActor      = 1000
	defaultSectorSize = 2 << 10
)

func identify(ctx context.Context, database *db.Store, config Config) (db.Identity, error) {
	wanted := db.NewIdentity(defaultActor, defaultSectorSize)
	if config.Actor != nil {
		wanted.Actor = *config.Actor
	}
	if config.SectorSize != nil {
		wanted.SectorSize = *config.SectorSize
	}
	stored, err := database.Identify(ctx, wanted)
	if err != nil {
		return stored, err
	}
	return stored, config.checkIdentity(stored)
}

func (c *Config) checkIdentity(stored db.Identity) error {
	holder, flag := "repo", "--repo"
	if c.DB != nil {
		holder, flag = "database", "--db"
	}
	switch {
	case c.Actor != nil && stored.Actor != *c.Actor:
		return fmt.Errorf("this %s belongs to actor f0%d, not f0%d: use another %s", holder, stored.Actor, *c.Actor, flag)
	case c.SectorSize != nil && stored.SectorSize != *c.SectorSize:
		return fmt.Errorf("this %s's sector size is %s, not %s: use another %s", holder, stored.SectorSize.ShortString(), c.SectorSize.ShortString(), flag)
	}
	return nil
}
