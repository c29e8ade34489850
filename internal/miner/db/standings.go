package db

import (
	"context"

	"github.com/sealyard/sealyard/api"
)

var standingTable = newTable("standings", func(s *api.Standing) []column {
	return []column{
		{"worker", &s.Worker},
		{"cordoned", &s.Cordoned},
		{"draining", &s.Draining},
		{"set_aside", jsonColumn{&s.SetAside}},
	}
})

// SaveStanding replaces a worker's standing.
func (s *Store) SaveStanding(ctx context.Context, standing api.Standing) error {
	return standingTable.save(ctx, s, standingTable.upsert(), standing)
}

// Standings returns those of all workers that have ever been restricted.
func (s *Store) Standings(ctx context.Context) ([]api.Standing, error) {
	return standingTable.load(ctx, s, standingTable.all())
}
