package db

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"

	"github.com/filecoin-project/go-state-types/abi"
)

// Identity is whose sectors a miner has. Its secret never changes, and the rest not once there is a sector.
type Identity struct {
	Actor      abi.ActorID
	SectorSize abi.SectorSize
	// Secret signs tokens.
	Secret []byte
}

const secretLength = 32

// NewIdentity has a secret of its own.
func NewIdentity(actor abi.ActorID, sectorSize abi.SectorSize) Identity {
	secret := make([]byte, secretLength)
	_, _ = rand.Read(secret) // it never fails
	return Identity{Actor: actor, SectorSize: sectorSize, Secret: secret}
}

// Fingerprint tells identities apart without giving the secret away.
func (i *Identity) Fingerprint() string {
	sum := sha256.Sum256(i.Secret)
	return hex.EncodeToString(sum[:8])
}

var identityTable = newTable("identity", func(i *Identity) []column {
	return []column{
		{"only_row", new(1)},
		{"actor", &i.Actor},
		{"sector_size", &i.SectorSize},
		{"secret", &i.Secret},
	}
})

// Identify returns the stored identity, after storing this one if there is none.
func (s *Store) Identify(ctx context.Context, first Identity) (Identity, error) {
	if err := identityTable.save(ctx, s, identityTable.insert+" ON CONFLICT DO NOTHING", first); err != nil {
		return Identity{}, err
	}
	stored, err := identityTable.load(ctx, s, identityTable.all())
	if len(stored) == 0 {
		return Identity{}, cmp.Or(err, sql.ErrNoRows)
	}
	return stored[0], err
}

// Reassign changes the actor and the sector size, and keeps the secret. It is for a database that is unused.
func (s *Store) Reassign(ctx context.Context, identity Identity) error {
	return identityTable.save(ctx, s, identityTable.upsert("actor", "sector_size"), identity)
}

// HasIdentity reports whether a first run has stored the identity.
func (s *Store) HasIdentity(ctx context.Context) (bool, error) {
	stored, err := identityTable.load(ctx, s, identityTable.all())
	return len(stored) > 0, err
}
