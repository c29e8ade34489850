package simtest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// The checks compare what the miner has stored with what is true on the disks. They ask the machine nothing.

// A truth is what has really happened to a sector, whatever the database says.
type truth struct {
	// hasData is set once an upload has been acknowledged, and until the operator gives the data up.
	hasData bool
	// finished is the sector as it was when its replica was last stored. It is nil again once the operator removes it.
	finished *sector.Record
	// atLotus is set once lotus-miner has its files, and uploadKept once `database accept` has saved its upload.
	atLotus, uploadKept bool

	// These excuse a sector from finishing by itself. None excuses the loss of a file.
	// It is cursed if its tasks may fail, and tampered once something else than the product has touched its files.
	cursed, tampered, wentBack bool
	// disturbed is set once the operator or the chain has stopped its work.
	disturbed bool
	// mayLoseUnsealed is set once the operator has asked for the release of that file, or has
	// downloaded a wrong one that no checksum can expose. The replica must still have the data.
	mayLoseUnsealed bool
	// repeated is set once the operator has retried what an old database has unfinished, against its advice. Tasks then replace their own results.
	repeated bool
	// rebuilt is set once the operator has asked for a rebuild, and published counts the moves whose copies have got their names.
	rebuilt   bool
	published int
	// uploadWithdrawn is set once a rebuild was cancelled or not acknowledged. The operator still has the files that were sent for it.
	uploadWithdrawn bool
	// removing is set once the operator has asked for its removal.
	removing bool
	// readAt is when the miner last looked at a file of it.
	readAt time.Duration
}

func (w *world) truth(number abi.SectorNumber) *truth {
	if w.truths[number] == nil {
		w.truths[number] = &truth{}
	}
	return w.truths[number]
}

func (t *truth) mayFail() bool {
	return t.cursed || t.tampered || t.wentBack || t.disturbed
}

// whole gives those of a sector's files of which some disk has what a record says.
func (w *world) whole(record *sector.Record, longTerm bool) (files storiface.SectorFileType) {
	for _, d := range w.disks {
		for _, file := range sector.AllFiles.Each() {
			held := d.files[fileKey{record.Number, file}]
			if held != nil && held.kept() == storedForm(record, file).kept() && (d.config.CanStore || !longTerm) {
				files |= file
			}
		}
	}
	return files
}

func replicaOf(record *sector.Record) storiface.SectorFileType {
	if record.IsUpdated() {
		return updated | cache
	}
	return replica
}

// assets are what the product must never lose of a sector.
type assets struct {
	files storiface.SectorFileType
	data  bool
}

func (w *world) assets(number abi.SectorNumber) (a assets) {
	t, record := w.truth(number), w.db.records[number]
	promised := record.Stored
	if t.mayLoseUnsealed {
		promised &^= unsealed
	}
	a.files = promised & w.whole(&record, false)
	if t.finished != nil {
		a.files |= replicaOf(t.finished) & w.whole(t.finished, false)
	}
	if !t.hasData {
		return a
	}
	encodesData := func(r *sector.Record) bool {
		return r != nil && r.Stored != noFiles && r.HasData() && (r.Update == nil || r.IsUpdated())
	}
	a.data = t.atLotus || t.uploadKept || w.uploadProblem(number, true) == nil || w.whole(&sector.Record{Number: number}, false).Has(unsealed) ||
		(record.Stored == noFiles && record.HasData() && w.whole(&record, false).Has(sealed)) || (encodesData(t.finished) && replicaOf(t.finished)&^w.whole(t.finished, false) == noFiles)
	return a
}

// watch runs a change that the product makes to a sector's files.
func (w *world) watch(number abi.SectorNumber, by string, change func()) {
	before := w.assets(number)
	if record := w.db.records[number]; !strings.HasPrefix(by, "the miner") {
		// A download that is repeated replaces what it has put into scratch space itself. Its URL still has that.
		replaceable := record.Downloads() &^ w.whole(&record, true)
		before.files, before.data = before.files&^replaceable, before.data && !replaceable.Has(unsealed)
	}
	// A rebuild may replace what it makes, but never the last copy of the data.
	if rebuild := w.db.records[number].Custody.Rebuild; rebuild != nil {
		before.files &^= rebuild.Files
	} else if t := w.truth(number); t.rebuilt && t.tampered {
		before.files &^= cache | updateCache // one that a cancelled rebuild has left untrimmed matches no checksum
		record := w.db.records[number]
		before.data = before.data && (!t.uploadWithdrawn || !record.Downloads().Has(unsealed))
	}
	change()
	after := w.assets(number)
	switch t, byMiner := w.truth(number), strings.HasPrefix(by, "the miner"); {
	case t.repeated && !byMiner, t.uploadWithdrawn && strings.Contains(by, "with its upload") && w.db.records[number].Custody.Rebuild == nil && t.finished != nil:
		return
	case (t.removing || t.rebuilt) && t.wentBack && byMiner && w.miner == nil:
		return // the operator's removal or rebuild was on its way as the database went back
	}
	if lost := before.files &^ after.files; lost != noFiles {
		w.breakf("%s has destroyed the last whole %s file of %d", by, lost, number)
	}
	if before.data && !after.data {
		w.breakf("%s has destroyed the last copy of the data of %d", by, number)
	}
}

func (w *world) checkRecord(before, after *sector.Record) {
	t := w.truth(after.Number)
	if gained := after.Stored &^ before.Stored; gained != noFiles && !t.tampered && !t.wentBack && before.Step != sector.StepRemoved {
		if t.mayLoseUnsealed {
			gained &^= unsealed
		}
		if lacking := gained &^ w.whole(after, true); lacking != noFiles {
			w.breakf("sector %d counts its %s file as stored, and no long-term path has it whole", after.Number, lacking)
		}
	}
	switch {
	case after.Step == sector.StepRemoved && !t.removing:
		w.breakf("sector %d is removed, and nobody asked for that", after.Number)
	case after.Step == sector.StepRemoved:
		t.finished, t.hasData = nil, false
	case after.Stored != noFiles && (!t.wentBack || t.finished == nil || after.IsUpdated()):
		t.finished = after
	}
	if after.Error != "" && !t.mayFail() && !slices.ContainsFunc(w.boxes, func(b *box) bool { return b.stock }) {
		w.breakf("sector %d has failed through no fault of its own: %s", after.Number, after.Error)
	}
}

func (w *world) box(name string) *box {
	return w.boxes[slices.IndexFunc(w.boxes, func(b *box) bool { return b.name == name })]
}

func (w *world) checkAttempt(before, after sector.Attempt) {
	b, t := w.box(after.Worker), w.truth(after.Sector)
	c := b.keys[after.Call]
	switch {
	case before.Outcome == sector.OutcomeDone && after.Outcome != sector.OutcomeDone:
		w.breakf("an attempt that was done is now %s", after.Outcome)
	case after.Outcome == sector.OutcomeDone && (c == nil || !c.succeeded):
		w.breakf("%s of %d counts as done, and has not succeeded", after.Task.Short(), after.Sector)
	case after.Outcome != sector.OutcomeLost || c == nil || !c.inChild || (c.over && !c.succeeded) || b.stock || t.mayFail():
	case w.elapsed-c.began < heartbeat/2: // its start has crossed its worker's restart, and no work is lost
	case after.Ended.Before(w.now().Add(-heartbeat)): // the loss is older than its record
	case !b.longSilent() && w.elapsed-b.backAt > heartbeat && !strings.Contains(after.Error, "further along") && !strings.Contains(after.Error, "back in reach"):
		w.breakf("%s is given up and will run twice, although %s has not been silent for long", c, b.name)
	}
}

// longSilent allows for the heartbeats that the miner's count and ours are apart.
func (b *box) longSilent() bool {
	return b.miner != nil && b.elapsed-max(b.heardAt, b.miner.booted) >= workerTimeout-2*heartbeat
}

func (b *box) hear() {
	if b.longSilent() {
		b.backAt = b.elapsed
	}
	b.heardAt = b.elapsed
}

// isWanted reports whether the database counts on a call.
func (c *call) isWanted() bool {
	return c.db.running(func(a sector.Attempt) bool { return a.Call == c.id }) != nil
}

func (c *call) checkStart() {
	if c.Mode != "" || c.Task == storiface.TTAddPiece || c.truth(c.number).wentBack {
		return
	}
	if !c.stock && !slices.ContainsFunc(c.db.attempts, func(a sector.Attempt) bool { return a.ID == c.id }) {
		c.breakf("%s heard of %s before it was stored", c.name, c)
	}
	busy := 0
	for _, other := range c.calls {
		if other.over || other.stopped != nil || !other.inChild {
			continue
		}
		if c.stock && other.number == c.number {
			c.breakf("%s has two writers for sector %d", c.name, c.number)
		}
		if other.Task == storiface.TTPreCommit1 && other.isWanted() && !c.truth(other.number).wentBack {
			busy++
		}
	}
	if c.Task == storiface.TTPreCommit1 && c.isWanted() && busy >= c.threads {
		c.breakf("%s gets a PC1 while its %d threads are taken", c.name, c.threads)
	}
}

// leftBehind lists what should be gone once every sector has finished.
func (w *world) leftBehind() (problems []string) {
	m := w.miner
	add := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	for _, worker := range m.core.Workers() {
		if worker.Stats.Enabled && len(worker.Tasks) > 0 {
			add("%s has a reservation left", worker.Stats.Info.Hostname)
		}
	}
	if len(m.index.locks) > 0 {
		add("a lock is left")
	}
	for _, attempt := range w.db.running(func(sector.Attempt) bool { return true }) {
		add("%s of %d is left running", attempt.Task.Short(), attempt.Sector)
	}
	for _, b := range w.boxes {
		if len(b.calls) > 0 && !b.dead {
			add("%s is left with %s", b.name, b.calls[0])
		}
	}
	for _, number := range w.db.numbers() {
		record, t := w.db.records[number], w.truth(number)
		if t.tampered || t.wentBack {
			continue
		}
		if w.staging[number] != nil && record.CanSpareUpload() && !t.disturbed {
			add("the miner is left with files of %d", number)
		}
		problems = append(problems, w.leftOnDisks(&record)...)
	}
	return problems
}

func (w *world) leftOnDisks(record *sector.Record) (problems []string) {
	for _, d := range w.disks {
		for _, file := range sector.AllFiles.Each() {
			held := d.files[fileKey{record.Number, file}]
			isStored := held != nil && d.config.CanStore && record.Stored.Has(file) && held.content == storedForm(record, file)
			// A file of which the miner could not be sure that it is its own is kept, and stored as kept.
			isInDoubt := record.Custody.Foreign[d.config.ID].Has(file) && (d.config.ID == spareDisk || d.hasStockHost())
			// A stock worker can declare a stored file's copy long after it fetched it. The miner keeps that, as one that was put there by hand.
			isSpare := held != nil && held.content == storedForm(record, file) && d.hasStockHost() && record.IsLocation(d.config.ID, file)
			if held != nil && !isStored && d.host() != nil && held.source != foreign && !isInDoubt && !isSpare {
				problems = append(problems, fmt.Sprintf("%s is left with the %s file of %d (%s)", d.config.ID, file, record.Number, held.content))
			}
		}
	}
	return problems
}

func (d *disk) hasStockHost() bool {
	return slices.ContainsFunc(d.boxes, func(b *box) bool { return b.stock && slices.Contains(b.disks, d) })
}
