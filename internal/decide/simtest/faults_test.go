package simtest

import (
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

func (s *storm) crashMiner()    { s.restartMiner(s.upTo(2 * workerTimeout)) }
func (s *storm) crashAtAWrite() { s.db.crashIn = 1 + s.dice.IntN(8) }

func (s *storm) fillDatabase() {
	s.db.fullUntil = s.elapsed + s.outage()/2
	s.logf("the miner's disk is full until %s", s.db.fullUntil)
}

func (s *storm) cutOff() {
	b := pick(s.world, s.boxes...)
	b.cutUntil = s.elapsed + s.outage()
	s.logf("%s is cut off until %s", b.name, b.cutUntil)
}

func (s *storm) freeze() {
	b := pick(s.world, s.boxes...)
	b.frozenUntil = s.elapsed + s.outage()
	s.logf("%s is frozen until %s", b.name, b.frozenUntil)
}

func (s *storm) restartBox() {
	b, outage := pick(s.world, s.boxes...), s.outage()/time.Duration(1+s.dice.IntN(8))
	if s.oneIn(3) {
		b.stopCleanly(outage)
	} else {
		b.restart(outage, s.oneIn(3))
	}
}

func (s *storm) unmount() {
	if d := pick(s.world, s.disks...); !d.unmounted {
		d.setMounted(false)
		s.after(s.outage(), func() { d.setMounted(true) })
	}
}

func (d *disk) setMounted(mounted bool) {
	d.logf("%s is mounted: %v", d.config.ID, mounted)
	d.unmounted = !mounted
	for _, number := range d.db.numbers() {
		d.truth(number).disturbed = true // a task's own paths may fail under it
	}
}

// read has a reader hold the lock on a sector's unsealed file.
func (s *storm) read() { s.holdLock(s.anySector(), s.outage()/2) }

func (w *world) holdLock(number abi.SectorNumber, duration time.Duration) {
	reader := &lock{sector: number, read: unsealed}
	if m := w.miner; m != nil && m.index.tryLock(reader) {
		w.logf("a reader locks %d for %s", number, duration)
		w.after(duration, func() { m.index.locks = without(m.index.locks, reader) })
	}
}

// hangUp withdraws a command, as when its operator presses Ctrl-C.
func (s *storm) hangUp() {
	m, number := s.miner, s.anySector()
	if m == nil {
		return
	}
	m.lastCommand++
	m.post(sector.Command{ID: m.lastCommand, Sector: sectorID(number), Order: pick[sector.Order](s.world, sector.Check{}, sector.Unseal{}, sector.ReleaseKey{})})
	m.postAfter(s.upTo(3*time.Second), sector.Withdraw{ID: m.lastCommand, Sector: sectorID(number)})
}

func (s *storm) anyFile() (d *disk, key fileKey, ok bool) {
	d = pick(s.world, s.disks...)
	keys := slices.DeleteFunc(d.keys(), func(key fileKey) bool { return d.files[key].source == foreign })
	if len(keys) == 0 {
		return nil, key, false
	}
	key = pick(s.world, keys...)
	return d, key, s.mayHarm(key.sector)
}

// mayHarm spares a sector for which a deletion may have just been justified: no rule can see what happens after it has looked.
func (w *world) mayHarm(number abi.SectorNumber) bool {
	record := w.db.records[number]
	// A full database holds the end of a flow back, and the deletion of the upload with it.
	heldBack := w.elapsed < w.db.fullUntil && (record.Step == sector.StepRecord || record.Step == sector.StepUpdateRecord)
	if w.elapsed-w.truth(number).readAt < 2*time.Minute || record.Step == sector.StepRelease || heldBack {
		return false
	}
	w.truth(number).tampered = true
	return true
}

func (s *storm) loseFile() {
	if d, key, ok := s.anyFile(); ok {
		s.logf("%s loses %s", d.config.ID, key)
		delete(d.files, key)
		if host := d.host(); host != nil && s.oneIn(2) {
			s.spawn(func() { host.redeclare(d) })
		}
	}
}

func (s *storm) rotFile() {
	if d, key, ok := s.anyFile(); ok && s.db.records[key.sector].Stored.Has(key.file) && !s.isBeyondChecks(key) {
		s.logf("%s rots on %s", key, d.config.ID)
		d.files[key].rotten = true
	}
}

func (s *storm) loseStaged() {
	if number := s.anySector(); s.staging[number] != nil && s.mayHarm(number) {
		s.logf("the miner loses its files of %d", number)
		dir := s.staging[number]
		dir.vanilla, dir.hasUpload, dir.rotten = nil, dir.hasUpload && !s.oneIn(3), dir.rotten || s.oneIn(2)
	}
}

func (s *storm) curse() { s.truth(s.anySector()).cursed = true }

// moveByHand moves or copies a sealed sector's files to another disk, and redeclares the two in either order.
func (s *storm) moveByHand() {
	from, key, ok := s.anyFile()
	to := pick(s.world, s.disks...)
	if !ok || to == from || to.host() == nil || s.db.records[key.sector].Step != sector.StepSealed {
		return
	}
	s.move(key.sector, pick(s.world, sector.AllFiles, sector.AllFiles, key.file), from, to, s.oneIn(4))
	first, second := from, to
	if s.oneIn(2) {
		first, second = to, from
	}
	s.spawn(func() {
		for _, d := range []*disk{first, second} {
			if host := d.host(); host != nil {
				host.redeclare(d)
			}
			s.sleep(s.upTo(2 * heartbeat))
		}
	})
}

func (w *world) move(number abi.SectorNumber, files storiface.SectorFileType, from, to *disk, keep bool) {
	w.logf("the operator moves the %s files of %d from %s to %s; as a copy: %v", files, number, from.config.ID, to.config.ID, keep)
	w.truth(number).tampered = true
	for _, file := range files.Each() {
		key := fileKey{number, file}
		if held := from.files[key]; held != nil && to.files[key] == nil && held.source != foreign {
			to.files[key] = &inode{content: held.content, undeclared: true}
			if !keep {
				delete(from.files, key)
			}
		}
	}
}

const spareDisk = "spare"

// attachSpare gives a box another disk, which may hold another miner's sectors.
func (s *storm) attachSpare() {
	b := pick(s.world, s.boxes...)
	if b.stock {
		return
	}
	if d := s.spare; d != nil {
		s.clearForeign(d, s.anySector())
		return
	}
	canSeal := slices.Contains(b.tasks, storiface.TTPreCommit1) && s.oneIn(2)
	s.spare = s.addDisk(spareDisk, canSeal, !canSeal)
	for range s.dice.IntN(3) {
		s.spare.plant(abi.SectorNumber(1+s.dice.IntN(highestNumber)), pick(s.world, replica, replica|unsealed, sealed, sector.AllFiles))
	}
	s.logf("%s attaches the disk spare", b.name)
	b.disks = append(b.disks, s.spare)
}

// plant puts another miner's sector on a disk.
func (d *disk) plant(number abi.SectorNumber, files storiface.SectorFileType) {
	d.logf("%s has another miner's %s files of %d", d.config.ID, files, number)
	d.truth(number).tampered = true
	for _, file := range files.Each() {
		d.files[fileKey{number, file}] = &inode{content: content{form: trimmed, source: foreign}}
	}
}

func (w *world) clearForeign(d *disk, number abi.SectorNumber) {
	for _, key := range d.keys() {
		if key.sector == number && d.files[key].source == foreign {
			w.logf("the operator moves another miner's %s file of %d away", key.file, number)
			delete(d.files, key)
		}
	}
	if host := d.host(); host != nil {
		w.spawn(func() { host.redeclare(d) })
	}
}

// goBack takes a backup of the database, or puts that back.
func (s *storm) goBack() {
	if s.backup == nil || s.miner == nil || s.lotus != nil {
		s.backup = s.db.backUp()
		return
	}
	s.restartMiner(heartbeat)
	s.putBack(s.backup)
	s.backup = nil
}

func (s *storm) troubleChain() {
	l, number := s.lotus, s.anySector()
	h := l.sectors[number]
	switch kind := s.dice.IntN(12); {
	case kind < 2:
		l.nodeDownUntil = s.elapsed + s.outage()
	case kind < 4:
		l.downUntil = s.elapsed + s.outage()
	case kind < 6:
		l.skipped += pick[abi.ChainEpoch](s.world, 800, 2000, 2800, 3000)
		s.logf("the chain jumps to %d", l.height())
		for number := range abi.SectorNumber(highestNumber) {
			s.truth(number + 1).disturbed = true
		}
	case h == nil || h.Stage == sector.OnChain:
	case kind < 11:
		s.logf("the chain reorganises, and %d gets another seed", number)
		h.seeds++
		s.truth(number).disturbed = true
	default:
		s.logf("lotus-miner drops %d", number)
		h.enter("Removed", sector.Dropped)
		s.truth(number).disturbed = true
	}
}
