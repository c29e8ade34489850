package miner

import (
	"cmp"
	"context"
	"fmt"

	"github.com/sealyard/sealyard/internal/miner/db"
)

const (
	defaultActor      = 1000
	defaultSectorSize = 2 << 10
)

// identify stores the actor and the sector size that were given, if the database can still take them.
func identify(ctx context.Context, database *db.Store, config Config) (db.Identity, error) {
	stored, err := database.Identify(ctx, config.applyTo(db.NewIdentity(defaultActor, defaultSectorSize)))
	wanted := config.applyTo(stored)
	if err != nil || (wanted.Actor == stored.Actor && wanted.SectorSize == stored.SectorSize) {
		return stored, err
	}
	preview, err := database.Preview(ctx)
	if err := cmp.Or(err, config.checkIdentity(preview)); err != nil {
		return stored, err
	}
	log.Warnw("the miner has had no sector yet, and takes another actor or sector size",
		"from", describeIdentity(stored), "to", describeIdentity(wanted))
	return wanted, database.Reassign(ctx, wanted)
}

func describeIdentity(identity db.Identity) string {
	return fmt.Sprintf("f0%d with %s sectors", identity.Actor, identity.SectorSize.ShortString())
}

func (c *Config) applyTo(identity db.Identity) db.Identity {
	identity.Actor, identity.SectorSize = *cmp.Or(c.Actor, &identity.Actor), *cmp.Or(c.SectorSize, &identity.SectorSize)
	return identity
}

func (c *Config) checkIdentity(database db.Preview) error {
	holder, flag := "repo", "--repo"
	if c.DB != nil {
		holder, flag = "database", "--db"
	}
	switch stored := database.Identity; {
	case stored == nil || database.IsUnused():
	case c.Actor != nil && stored.Actor != *c.Actor:
		return fmt.Errorf("this %s belongs to actor f0%d, not f0%d, and has had sectors or pieces: use another %s", holder, stored.Actor, *c.Actor, flag)
	case c.SectorSize != nil && stored.SectorSize != *c.SectorSize:
		return fmt.Errorf("this %s's sector size is %s, not %s, and it has had sectors or pieces: use another %s",
			holder, stored.SectorSize.ShortString(), c.SectorSize.ShortString(), flag)
	}
	return nil
}
