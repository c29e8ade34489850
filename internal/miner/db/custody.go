package db

import (
	"context"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

const saveForeignNumber = `INSERT INTO foreign_numbers (path, highest) VALUES ($1, $2) ON CONFLICT (path) DO UPDATE SET highest = $2`

// ForeignNumbers returns those of all paths.
func (s *Store) ForeignNumbers(ctx context.Context) ([]sector.ForeignNumber, error) {
	fields := func(n *sector.ForeignNumber) []any { return []any{&n.Path, &n.Highest} }
	return queryWith(ctx, s, fields, `SELECT path, highest FROM foreign_numbers`)
}

// SaveForeignNumber replaces that of one path.
func (s *Store) SaveForeignNumber(ctx context.Context, number sector.ForeignNumber) error {
	return s.SaveBatch(ctx, sector.Batch{Foreign: []sector.ForeignNumber{number}})
}
