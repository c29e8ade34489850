package db

import (
	"context"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
)

var machineTable = newTable("machines", func(m *api.Machine) []column {
	return []column{
		{"id", &m.ID},
		{"name", &m.Name},
		{"address", &m.Address},
		{"version", &m.Version},
		{"cpus", &m.CPUs},
		{"memory", &m.Memory},
		{"gpus", jsonColumn{&m.GPUs}},
		{"last_contact", timeColumn{&m.LastContact}},
	}
})

// SaveMachines stores these machines, and leaves the rows of all others alone.
func (s *Store) SaveMachines(ctx context.Context, machines []api.Machine) error {
	return machineTable.save(ctx, s, machineTable.upsert(), machines...)
}

// Machines returns every machine, by name. It leaves Dead unset.
func (s *Store) Machines(ctx context.Context) ([]api.Machine, error) {
	return machineTable.load(ctx, s, machineTable.all().OrderByAsc("name").OrderByAsc("id"))
}

// ForgetMachines deletes those last heard from before a time, unless a worker on the roster
// ran there, or a sector that is still on its way has had an attempt there.
func (s *Store) ForgetMachines(ctx context.Context, before time.Time) error {
	_, err := s.db.ExecContext(ctx, `
		DELETE FROM machines WHERE last_contact < $1 AND id NOT IN (SELECT machine FROM workers) AND NOT EXISTS (
			SELECT 1 FROM attempts JOIN sectors ON sectors.number = attempts.sector
			WHERE attempts.machine = machines.id AND sectors.step NOT IN ($2, $3))`,
		before.UnixNano(), sector.StepSealed, sector.StepRemoved)
	return err
}
