package db

import (
	"context"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

var foreignNumberTable = newTable("foreign_numbers", func(n *sector.ForeignNumber) []column {
	return []column{
		{"path", &n.Path},
		{"highest", &n.Highest},
	}
})

var saveForeignNumber = foreignNumberTable.upsert()

// ForeignNumbers returns those of all paths.
func (s *Store) ForeignNumbers(ctx context.Context) ([]sector.ForeignNumber, error) {
	return foreignNumberTable.load(ctx, s, foreignNumberTable.all())
}
