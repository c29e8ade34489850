package db

import (
	"context"
	"database/sql"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
)

type machineRow api.Machine

const machineColumns = `id, name, address, version, cpus, memory, gpus, last_contact`

func (m *machineRow) fields() []any {
	return []any{&m.ID, &m.Name, &m.Address, &m.Version, &m.CPUs, &m.Memory, jsonColumn{&m.GPUs}, timeColumn{&m.LastContact}}
}

// SaveMachines stores these machines, and leaves the rows of all others alone.
func (s *Store) SaveMachines(ctx context.Context, machines []api.Machine) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		for i := range machines {
			_, err := tx.ExecContext(ctx, `
				INSERT INTO machines (`+machineColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
				ON CONFLICT (id) DO UPDATE SET name = $2, address = $3, version = $4, cpus = $5, memory = $6, gpus = $7, last_contact = $8`,
				(*machineRow)(&machines[i]).fields()...)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Machines returns every machine, by name. It leaves Dead unset.
func (s *Store) Machines(ctx context.Context) ([]api.Machine, error) {
	rows, err := query[machineRow](ctx, s, `SELECT `+machineColumns+` FROM machines ORDER BY name, id`)
	machines := make([]api.Machine, len(rows))
	for i, row := range rows {
		machines[i] = api.Machine(row)
	}
	return machines, err
}

// ForgetMachines deletes those last heard from before a time, unless a sector
// that is still on its way has had an attempt there.
func (s *Store) ForgetMachines(ctx context.Context, before time.Time) error {
	_, err := s.db.ExecContext(ctx, `
		DELETE FROM machines WHERE last_contact < $1 AND NOT EXISTS (
			SELECT 1 FROM attempts JOIN sectors ON sectors.number = attempts.sector
			WHERE attempts.machine = machines.id AND sectors.step NOT IN ($2, $3))`,
		before.UnixNano(), sector.StepSealed, sector.StepRemoved)
	return err
}
