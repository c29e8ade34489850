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

var placeTable = newTable("places", func(p *Place) []column {
	return []column{
		{"id", &p.ID},
		{"kind", &p.Kind},
		{"dir", blobColumn{&p.Dir}},
	}
})

// Places returns them all, by directory.
func (s *Store) Places(ctx context.Context) ([]Place, error) {
	return placeTable.load(ctx, s, placeTable.all().OrderByAsc("dir"))
}

// SetPlaces replaces them all.
func (s *Store) SetPlaces(ctx context.Context, places []Place) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM places`); err != nil {
			return err
		}
		return placeTable.write(ctx, tx, placeTable.insert, places...)
	})
}
