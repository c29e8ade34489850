package db

import (
	"context"

	"github.com/sealyard/sealyard/scheduler"
)

var speedsTable = newTable("speeds", func(s *scheduler.Speeds) []column {
	return []column{
		{"machine", &s.Machine},
		{"link", &s.Link},
		{"tasks", jsonColumn{&s.Tasks}},
	}
})

// SaveSpeeds stores what has been learned of these machines, and leaves all others alone.
func (s *Store) SaveSpeeds(ctx context.Context, speeds []scheduler.Speeds) error {
	return speedsTable.save(ctx, s, speedsTable.upsert(), speeds...)
}

// Speeds returns those of the machines that have not been forgotten.
func (s *Store) Speeds(ctx context.Context) ([]scheduler.Speeds, error) {
	return speedsTable.load(ctx, s, speedsTable.all().Where("machine IN (SELECT id FROM machines)").OrderByAsc("machine"))
}
