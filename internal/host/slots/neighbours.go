package slots

import (
	"cmp"
	"path/filepath"
	"slices"
)

const workerPrefix = "worker-"

// A Worker is what a worker tells the others on its machine.
type Worker struct {
	Name      string
	MachineID string
	// Memory is how many bytes it offers to tasks.
	Memory uint64
}

// A Registration shows a worker to its neighbours, until it is closed or the
// process ends.
type Registration struct {
	dir       string
	machineID string
	record    record
}

// Register announces a worker in a lock directory.
func Register(dir string, self Worker) (*Registration, error) {
	r := &Registration{dir: dir, machineID: self.MachineID}
	d := lockDir(filepath.Clean(dir))
	err := d.inTurn(func() (err error) {
		r.record, err = d.publish(workerPrefix, self)
		return err
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Neighbours lists the other live workers of the machine, by name.
func (r *Registration) Neighbours() ([]Worker, error) {
	return workersExcept(r.dir, r.machineID, r.record.file.Name())
}

// Close ends the registration.
func (r *Registration) Close() { r.record.withdraw() }

// Workers lists all live workers of a machine, by name.
func Workers(dir, machineID string) ([]Worker, error) {
	return workersExcept(dir, machineID, "")
}

func workersExcept(dir, machineID, ownPath string) ([]Worker, error) {
	var workers []Worker
	d := lockDir(filepath.Clean(dir))
	err := d.inTurn(func() error {
		records, err := liveRecords[Worker](d, workerPrefix)
		for path, worker := range records {
			if path != ownPath && worker.MachineID == machineID {
				workers = append(workers, worker)
			}
		}
		return err
	})
	slices.SortFunc(workers, func(a, b Worker) int { return cmp.Compare(a.Name, b.Name) })
	return workers, err
}
