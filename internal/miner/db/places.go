package db

import (
	"context"
	"database/sql"
)

// A PlaceKind says what a place is for.
type PlaceKind string

// A miner has one place for its staged data, and any number of paths.
const (
	PlaceStaging PlaceKind = "staging"
	PlacePath    PlaceKind = "path"
)

// A Place is a directory of the miner's, which a standby must find again.
type Place struct {
	// ID is also written in the directory, and tells it from another of the same name.
	ID   string
	Kind PlaceKind
	Dir  string
}

const selectPlaces = `SELECT id, kind, dir FROM places ORDER BY dir`

func (p *Place) fields() []any { return []any{&p.ID, &p.Kind, &p.Dir} }

// Places returns them all, by directory.
func (s *Store) Places(ctx context.Context) ([]Place, error) {
	return query[Place](ctx, s, selectPlaces)
}

// SetPlaces replaces them all.
func (s *Store) SetPlaces(ctx context.Context, places []Place) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM places`); err != nil {
			return err
		}
		for _, p := range places {
			if _, err := tx.ExecContext(ctx, `INSERT INTO places (id, kind, dir) VALUES ($1, $2, $3)`, p.ID, p.Kind, []byte(p.Dir)); err != nil {
				return err
			}
		}
		return nil
	})
}
