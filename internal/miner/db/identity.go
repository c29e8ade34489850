package db

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"

	"github.com/filecoin-project/go-state-types/abi"
)

// Identity is what a miner's first run fixes for good.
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

const selectIdentity = `SELECT actor, sector_size, secret FROM identity`

func (i *Identity) fields() []any { return []any{&i.Actor, &i.SectorSize, &i.Secret} }

// Identify returns the stored identity, after storing this one if there is none.
func (s *Store) Identify(ctx context.Context, first Identity) (Identity, error) {
	_, err := s.db.ExecContext(ctx, `
		INSERT INTO identity (only_row, actor, sector_size, secret) VALUES (1, $1, $2, $3)
		ON CONFLICT DO NOTHING`, first.fields()...)
	if err != nil {
		return Identity{}, err
	}
	var stored Identity
	err = s.db.QueryRowContext(ctx, selectIdentity).Scan(stored.fields()...)
	return stored, err
}
