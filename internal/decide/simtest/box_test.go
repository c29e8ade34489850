package simtest

import (
	"errors"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// longestDelay is how late a message can be. It is below sector.TransitTime.
const longestDelay = 20 * time.Second

var (
	errSilence   = sector.Mark(errors.New("no answer"), sector.ErrNoAnswer)
	errRestarted = &storiface.CallError{Code: storiface.ErrTempWorkerRestart, Message: "the worker was restarted"}
	errCancelled = errors.New("cancelled by the miner")
)

// A box is a model of a worker.
type box struct {
	*world
	name    string
	machine uuid.UUID
	disks   []*disk
	tasks   []storiface.TaskType
	threads int
	stock   bool

	session uuid.UUID
	// It is out of reach until cutUntil and downUntil. Until frozenUntil, its calls stand still too.
	cutUntil, downUntil, frozenUntil time.Duration
	dead                             bool
	// announced is the miner that has each disk's files, and unscanned marks a disk with one that could not be declared.
	announced map[*disk]*miner
	unscanned map[*disk]bool
	// heardAt is when a miner last had its report, and backAt when that ended a long silence.
	heardAt, backAt time.Duration

	// calls has those that are not acknowledged, in order, and keys every ID that can no longer start.
	calls []*call
	keys  map[uuid.UUID]*call
	// held is a task that does not end until it is let go.
	held storiface.TaskType
}

var (
	sealingTasks = slices.DeleteFunc(storiface.TaskTypes(), storiface.TaskType.IsPoSt)
	storageTasks = []storiface.TaskType{storiface.TTFetch, storiface.TTFinalizeUnsealed}
)

func (w *world) addBox(name string, tasks []storiface.TaskType, disks ...*disk) *box {
	b := &box{
		world: w, name: name, machine: w.newID(), session: w.newID(), disks: disks, tasks: tasks, threads: 2,
		announced: map[*disk]*miner{}, unscanned: map[*disk]bool{}, keys: map[uuid.UUID]*call{},
	}
	w.boxes = append(w.boxes, b)
	w.spawn(b.stayAttached)
	return b
}

func (b *box) reachable() bool {
	return !b.dead && b.elapsed >= max(b.cutUntil, b.downUntil, b.frozenUntil)
}

// A manner says what else than being lost can happen to a message.
type manner int

const (
	slow manner = 1 << iota
	mayBeLate
	mayBeRepeated
)

// exchange carries a request between the box and a miner, in either direction, and its reply.
func (b *box) exchange(m *miner, how manner, handle func() error) error {
	if !b.reachable() || !m.alive() {
		return errSilence
	}
	// A message that is on its way outlives its sender, but not the process that it was sent to.
	session := b.session
	sameProcess := func() bool { return b.reachable() && b.session == session }
	arriveLater := func() {
		b.spawn(func() {
			if b.sleep(b.upTo(longestDelay)); sameProcess() {
				_ = handle() // nobody waits for the reply
			}
		})
	}
	if how&mayBeRepeated != 0 && b.unlucky() {
		arriveLater()
	}
	if b.unlucky() {
		if how&mayBeLate != 0 && b.oneIn(2) {
			arriveLater()
		}
		return errSilence
	}
	if how != 0 {
		b.sleep(b.upTo(time.Second))
	}
	if !sameProcess() {
		return errSilence
	}
	err := handle()
	if how != 0 {
		b.sleep(b.upTo(time.Second))
	}
	if !m.alive() || !sameProcess() || b.unlucky() {
		return errSilence
	}
	return err
}

// tell sends one command to the miner that is up.
func (b *box) tell(number abi.SectorNumber, order sector.Order) (reply sector.Reply) {
	m := b.miner
	if m == nil {
		return sector.Reply{Err: errSilence}
	}
	reply.Err = b.exchange(m, 0, func() error {
		reply = m.command(number, order)
		return reply.Err
	})
	return reply
}

// restart ends the worker's process. The children of one of ours go on, unless the box reboots.
func (b *box) restart(outage time.Duration, reboot bool) {
	b.logf("%s restarts in %s; reboot: %v", b.name, outage, reboot)
	b.session, b.downUntil = b.newID(), b.elapsed+outage
	clear(b.announced)
	for _, c := range b.calls {
		if reboot || b.stock || !c.inChild {
			c.stop(errRestarted)
		}
	}
	if b.stock {
		b.calls = slices.DeleteFunc(b.calls, func(c *call) bool { return c.over })
	}
}

// stopCleanly is restart for a worker that first takes its paths out of the index.
func (b *box) stopCleanly(outage time.Duration) {
	if m := b.miner; m != nil && b.reachable() {
		for _, d := range b.disks {
			m.index.detach(b, d)
		}
	}
	b.restart(outage, false)
}

func (b *box) stayAttached() {
	for ; ; b.sleep(heartbeat / 2) {
		m := b.miner
		if m == nil || !b.reachable() {
			continue
		}
		attached := true
		for _, d := range b.disks {
			attached = b.announce(m, d) && attached
		}
		if attached && m.links[b.session] == nil {
			_ = b.exchange(m, 0, func() error { m.connect(b); return nil }) // it is tried again
		}
	}
}

// announce sees to it that a miner has a disk with all of its files, and reports whether it does.
func (b *box) announce(m *miner, d *disk) bool {
	session, isNew := b.session, b.announced[d] != m
	if isNew && b.exchange(m, 0, func() error { m.index.attach(b, d); return nil }) != nil {
		return false
	}
	if (isNew || b.unscanned[d]) && !d.unmounted {
		b.unscanned[d] = false
		if !b.declareAll(d) {
			b.unscanned[d] = true
			return !isNew
		}
	}
	if b.session != session || !m.alive() {
		return false
	}
	b.announced[d], b.unscanned[d] = m, b.unscanned[d] || (isNew && d.unmounted)
	if isNew || b.unscanned[d] || b.elapsed%(3*heartbeat) < heartbeat/2 {
		m.index.report(d, d.health(b.unscanned[d] && isNew))
	}
	return true
}

func (b *box) declareAll(d *disk) bool {
	for _, key := range d.keys() {
		file := d.files[key]
		if file == nil {
			continue
		}
		if err := b.tell(key.sector, sector.Declare{Path: d.config.ID, Files: key.file, Primary: d.config.CanStore}).Err; isAway(err) {
			return false
		}
		file.undeclared = false
	}
	return true
}

// redeclare is `storage redeclare`: it declares what is there, and drops what is not.
func (b *box) redeclare(d *disk) {
	b.logf("%s redeclares %s", b.name, d.config.ID)
	if !b.declareAll(d) {
		b.unscanned[d] = true
	}
	for number := range abi.SectorNumber(highestNumber) {
		for _, file := range sector.AllFiles.Each() {
			if key := (fileKey{number + 1, file}); b.miner != nil && b.miner.index.lists(d, key) && d.files[key] == nil {
				b.tell(key.sector, sector.Drop{Path: d.config.ID, Files: file})
			}
		}
	}
}

// isAway reports whether an error is one that a worker sits out, as opposed to a refusal.
func isAway(err error) bool { return errors.Is(err, errSilence) || errors.Is(err, errMinerDown) }

// begin starts a call, unless its key has been used.
func (b *box) begin(start *call) {
	if _, used := b.keys[start.id]; used {
		return
	}
	c := new(*start)
	c.box, c.began = b, b.elapsed
	b.logf("%s begins %s", b.name, c)
	c.checkStart()
	earlier := slices.Clone(b.calls)
	b.keys[c.id], b.calls = c, append(b.calls, c)
	b.spawn(func() {
		// One of ours runs a sector's calls in turn.
		b.await(func() bool {
			return b.stock || !slices.ContainsFunc(earlier, func(other *call) bool { return other.number == c.number && !other.over })
		})
		c.finish(c.work())
	})
}

func (b *box) cancel(id uuid.UUID) error {
	if c := b.keys[id]; c != nil {
		c.stop(errCancelled)
	} else {
		b.keys[id] = nil
	}
	return nil
}
