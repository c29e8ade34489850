package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// The checks compare what the miner has stored with what is true on the boxes.
// They ask the pipeline nothing. Those without a lock of their own need the world's.

// A database outlives the miner. The world's lock guards it.
type database struct {
	sectors  map[abi.SectorNumber]model.Record
	attempts []model.Attempt
	// crashIn, unless zero, counts down to the write at which the miner crashes.
	crashIn int
	// fullUntil is when it takes writes again.
	fullUntil time.Time
}

func (database *database) find(match func(model.Attempt) bool) (model.Attempt, bool) {
	if i := slices.IndexFunc(database.attempts, match); i >= 0 {
		return database.attempts[i], true
	}
	return model.Attempt{}, false
}

func (database *database) runningAttempt(sector abi.SectorNumber) (uuid.UUID, bool) {
	a, ok := database.find(func(a model.Attempt) bool { return a.Sector == sector && a.Outcome == model.OutcomeRunning })
	return a.ID, ok
}

// wants reports whether the miner counts on a call.
func (database *database) wants(c *simCall) bool {
	_, ok := database.find(func(a model.Attempt) bool { return a.Call == c.id.ID && a.Outcome == model.OutcomeRunning })
	return ok
}

// A connection is one miner's way to the database and to the boxes' files.
type connection struct {
	*world
	process *simMiner
}

func (c connection) Held() error { return c.process.ctx.Err() }

// commit may crash the miner, just before the write or just after it.
func (c connection) commit(write func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.Held(); err != nil {
		return err
	}
	if time.Now().Before(c.db.fullUntil) {
		return errors.New("the disk is full")
	}
	crashes := c.db.crashIn == 1
	if c.db.crashIn = max(0, c.db.crashIn-1); !crashes || c.dice.IntN(2) == 0 {
		write()
	}
	if crashes {
		c.process.crash()
	}
	return c.Held()
}

func (c connection) AddSectors(_ context.Context, sectors []model.Record) error {
	return c.commit(func() {
		if c.db.sectors == nil {
			c.db.sectors = map[abi.SectorNumber]model.Record{}
		}
		for _, sector := range sectors {
			c.db.sectors[sector.Number] = sector
		}
	})
}

func (c connection) Save(_ context.Context, sector model.Record, attempts ...*model.Attempt) error {
	return c.commit(func() {
		c.logf("  stored: %d at %s, homes %v, %d checkpoints %s", sector.Number, sector.Step, sector.Locations, len(sector.Checkpoints), sector.Error)
		for _, a := range slices.DeleteFunc(attempts, func(a *model.Attempt) bool { return a == nil }) {
			c.logf("    %s of %d on %s (%.4s) %s %s", a.Task.Short(), a.Sector, a.Worker, a.Call, a.Outcome, a.Error)
			i := slices.IndexFunc(c.db.attempts, func(other model.Attempt) bool { return other.ID == a.ID })
			if i < 0 {
				i, c.db.attempts = len(c.db.attempts), append(c.db.attempts, model.Attempt{})
			}
			c.checkAttempt(c.db.attempts[i], *a, c.process)
			c.db.attempts[i] = *a
		}
		c.db.sectors[sector.Number] = sector
		c.checkSector(sector.Number)
	})
}

func (c connection) Sectors(context.Context) (sectors []model.Record, _ error) {
	c.locked(func() {
		for _, number := range slices.Sorted(maps.Keys(c.db.sectors)) {
			sectors = append(sectors, c.db.sectors[number])
		}
	})
	return sectors, nil
}

func (c connection) RunningAttempts(context.Context) (running []model.Attempt, _ error) {
	c.locked(func() { running = slices.Clone(c.db.attempts) })
	return slices.DeleteFunc(running, func(a model.Attempt) bool { return a.Outcome != model.OutcomeRunning }), nil
}

// No path here holds a sector that the miner does not know.

func (connection) ForeignNumbers(context.Context) ([]model.ForeignNumber, error) { return nil, nil }
func (connection) SaveForeignNumber(context.Context, model.ForeignNumber) error  { return nil }

// The history of attempts and the registry of machines decide nothing.

func (connection) Attempts(context.Context, abi.SectorNumber, abi.SectorNumber) ([]model.Attempt, error) {
	return nil, nil
}
func (connection) SaveMachines(context.Context, []api.Machine) error { return nil }
func (connection) Machines(context.Context) ([]api.Machine, error)   { return nil, nil }
func (connection) ForgetMachines(context.Context, time.Time) error   { return nil }

func (c connection) Size(ctx context.Context, id storiface.PathID, sector abi.SectorID, file storiface.SectorFileType) (int64, error) {
	_, err := c.Checksum(ctx, id, sector, file)
	return 2048, err
}

func (c connection) Checksum(_ context.Context, id storiface.PathID, sector abi.SectorID, file storiface.SectorFileType) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	held, there := c.boxOf(id).disk[fileKey{sector.Number, file}]
	switch {
	case !c.boxOf(id).reachable():
		return "", api.ErrUnreachable
	case !there:
		return "", &transfer.MissingError{Types: file}
	}
	return string(held), nil
}

func (c connection) KeptChecksum(ctx context.Context, id storiface.PathID, sector abi.SectorID, file storiface.SectorFileType) (string, error) {
	sum, err := c.Checksum(ctx, id, sector, file)
	return strings.Replace(sum, string(trimmed), string(encoded), 1), err
}

func (c connection) IsFinalized(ctx context.Context, id storiface.PathID, sector abi.SectorID) (bool, error) {
	sum, err := c.Checksum(ctx, id, sector, cache)
	return sum == string(trimmed), err
}

func (c connection) RemoveAt(_ context.Context, id storiface.PathID, sector abi.SectorID, files storiface.SectorFileType, _ transfer.Removal) error {
	err := c.Held()
	for _, file := range files.Each() {
		if err == nil {
			err = c.deleteOn(id, fileKey{sector.Number, file})
		}
	}
	return err
}

func (w *world) deleteOn(id storiface.PathID, key fileKey) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.boxOf(id).reachable() {
		return api.ErrUnreachable
	}
	w.boxOf(id).write(key, "")
	return nil
}

// write replaces a file, or with no content deletes it.
func (b *box) write(key fileKey, held content) {
	if b.disk[key] = held; held == "" {
		b.logf("%s deletes the %s file of %d", b.name, key.file, key.sector)
		delete(b.disk, key)
	}
	b.checkSector(key.sector)
}

var storedAs = contents{unsealed: wholeData, sectorKey: encoded, cache: trimmed, storiface.FTUpdate: encoded, updateCache: trimmed}

func (w *world) checkSector(number abi.SectorNumber) {
	record := w.db.sectors[number]
	for _, file := range record.Stored.Each() {
		if !slices.ContainsFunc(w.boxes, func(b *box) bool { return b.path.CanStore && b.disk[fileKey{number, file}] == storedAs[file] }) {
			w.breakf("sector %d counts its %s file as stored, and no long-term path has it whole", number, file)
		}
	}
	if record.Error != "" && !w.excused {
		w.breakf("sector %d has failed through no fault of its own: %s", number, record.Error)
	}
	running := slices.DeleteFunc(slices.Clone(w.db.attempts), func(a model.Attempt) bool { return a.Sector != number || a.Outcome != model.OutcomeRunning })
	if len(running) > 1 {
		w.breakf("sector %d has %d running attempts", number, len(running))
	}
}

func (w *world) checkAttempt(before, after model.Attempt, m *simMiner) {
	b := w.boxOf(storiface.PathID(after.Worker))
	c := b.keys[after.Call]
	switch {
	case before.Outcome == model.OutcomeDone:
		w.breakf("an attempt that was done is now %s", after.Outcome)
	case after.Outcome == model.OutcomeDone && (c == nil || !c.succeeded):
		w.breakf("%s of %d counts as done, and has not succeeded", after.Task.Short(), after.Sector)
	case after.Outcome != model.OutcomeLost || c == nil || !c.inChild || (c.over && !c.succeeded) || b.stock:
	case time.Since(w.db.fullUntil) <= storeRetryDelay: // the loss may be older than its record
	case !b.longSilent(m) && time.Since(b.backAt) > simHeartbeat && after.Error != errSuperseded.Error() && !w.excused:
		w.breakf("%s of %d is given up and will run twice, although %s has not been silent for long", after.Task.Short(), after.Sector, b.name)
	}
}

// longSilent allows for the heartbeats that a miner's clock and ours are apart.
func (b *box) longSilent(m *simMiner) bool {
	return min(time.Since(b.heardAt), time.Since(m.booted)) >= testTimeout-2*simHeartbeat
}

func (b *box) hear(m *simMiner) {
	if b.longSilent(m) {
		b.backAt = time.Now()
	}
	b.heardAt = time.Now()
}

func (b *box) checkStart(c *simCall) {
	if c.method == journal.Fetch || c.method == journal.AddPiece {
		return
	}
	if _, stored := b.db.find(func(a model.Attempt) bool { return a.ID == c.id.ID }); !stored && !b.stock {
		b.breakf("%s heard of %s before it was stored", b.name, c.method)
	}
	busy := 0
	for _, other := range b.calls {
		if other.over || !other.inChild {
			continue
		}
		if b.stock && other.id.Sector == c.id.Sector {
			b.breakf("%s has two writers for sector %d", b.name, c.id.Sector.Number)
		}
		if other.method == journal.SealPreCommit1 && b.db.wants(other) {
			busy++
		}
	}
	if c.method == journal.SealPreCommit1 && b.db.wants(c) && busy >= b.threads {
		b.breakf("%s gets a PC1 while its %d threads are taken", b.name, b.threads)
	}
}

// checkInputs fails a call on the wrong files, which for one that counts is the miner's fault.
func (b *box) checkInputs(c *simCall, r recipe) error {
	for file, good := range r.needs {
		held, there := b.disk[c.key(file)]
		if b.stock && c.method == journal.SealPreCommit2 {
			good = []content{labelled} // it would encode twice
		}
		switch {
		case !there:
			return &storiface.CallError{Message: "a file is missing", Damaged: file}
		case slices.Contains(good, held):
			continue
		case b.db.wants(c) && (!b.stock || c.method != journal.SealPreCommit2):
			b.breakf("%s of %d on %s is given a %s file with %s", c.method, c.id.Sector.Number, b.name, file, held)
		}
		return errors.New("the wrong files")
	}
	return nil
}

func (w *world) checkEnd(chores map[abi.SectorNumber][]chore) {
	m := w.liveMiner()
	var problems []string
	for number := range chores {
		wait, _ := m.Why(m.ctx, number)
		problems = append(problems, "sector "+number.String()+" is stranded: "+wait.Summary)
	}
	stats, _ := m.Fleet.Stats(m.ctx)
	for _, worker := range stats {
		if worker.Enabled && worker.CpuUse > 0 {
			problems = append(problems, worker.Info.Hostname+" has a reservation left")
		}
	}
	if staged, _ := os.ReadDir(w.dir); len(staged) > 0 {
		problems = append(problems, "staged data is left")
	}
	for _, replica := range m.Provable() {
		if check, _ := m.Check(m.ctx, replica.Sector.ID.Number, false); !check.OK {
			problems = append(problems, fmt.Sprintf("a check fails: %+v", check))
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if _, left := w.db.find(func(a model.Attempt) bool { return a.Outcome == model.OutcomeRunning }); left {
		problems = append(problems, "an attempt is left running")
	}
	for _, b := range slices.DeleteFunc(slices.Clone(w.boxes), func(b *box) bool { return b.dead }) {
		if len(b.calls) > 0 {
			problems = append(problems, b.name+" has a call left")
		}
		for key, held := range b.disk {
			if !b.path.CanStore || !w.db.sectors[key.sector].Stored.Has(key.file) || held != storedAs[key.file] {
				problems = append(problems, fmt.Sprintf("%s is left with the %s file of %d (%s)", b.name, key.file, key.sector, held))
			}
		}
	}
	if problems != nil {
		w.breakf("%s", strings.Join(problems, "; "))
	}
}
