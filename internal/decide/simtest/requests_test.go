package simtest

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// A request is an Ask that is being carried out, or still holds something.
type request struct {
	sector.Ask
	number abi.SectorNumber
	lock   *lock
}

func (m *miner) startRequest(ask sector.Ask) {
	r := &request{Ask: ask, number: ask.Sector.Number}
	m.requests[ask.ID] = r
	m.spawn(func() {
		m.sleep(m.jitter())
		if !m.alive() {
			return
		}
		answer := m.answer(r)
		answer.ID = ask.ID
		if !ask.Lasts() {
			m.endRequest(ask.ID)
		}
		m.post(answer)
	})
}

func (m *miner) endRequest(id sector.RequestID) {
	if r := m.requests[id]; r != nil {
		m.index.locks = without(m.index.locks, r.lock)
		delete(m.requests, id)
	}
}

func (m *miner) isOver(r *request) bool { return !m.alive() || m.requests[r.ID] != r }

func (m *miner) answer(r *request) (a sector.Answer) {
	switch what := r.Request.(type) {
	case sector.Lock:
		r.lock = &lock{r.number, what.Read, what.Write}
		m.await(func() bool { return m.isOver(r) || m.index.tryLock(r.lock) })
	case sector.Look:
		a = m.look(m.disk(what.Path), fileKey{r.number, what.File}, what.For)
	case sector.Delete:
		a.Err = m.delete(m.disk(what.Path), fileKey{r.number, what.File}, what)
	case sector.Publish:
		a.Err = m.publish(r.number, what)
	case sector.Untrash:
		a.Err = m.untrash(what.Trashed)

	case sector.StartCall:
		a = m.startCall(r, what)
	case sector.CancelCall:
		a.Err = m.toWorker(what.Session, mayBeLate|mayBeRepeated, func(b *box) error { return b.cancel(what.Call) })
	case sector.AwaitQuiet:
		m.awaitQuiet(r, what)
	case sector.Blame:
		a.Session = m.lastToSucceed(r.number, what.Task)

	case sector.CheckUpload:
		a.Err = m.checkUpload(r.number, what.Read)
	case sector.AdoptUpload:
		m.staging[r.number] = &staged{hasUpload: true}
	case sector.DropUpload:
		m.dropStaged(r.number)
	case sector.KeepVanilla:
		a.Err = m.keepVanilla(r, what)
	case sector.Verify:
		a = m.verify(what)

	case sector.DrawTicket:
		a.Ticket, a.Err = m.lotus.drawTicket()
	case sector.AskLotus:
		a.Lotus, a.Err = m.lotus.status(r.number)
	case sector.Offer:
		a.Err = m.lotus.takeOffer(what.Record)
	}
	return a
}

func (m *miner) toWorker(session uuid.UUID, how manner, handle func(*box) error) error {
	l := m.links[session]
	if l == nil {
		return placement.ErrWorkerGone
	}
	return l.exchange(m, how, func() error { return handle(l.box) })
}

// toHost reaches any box that has attached a path. One that is silent costs the request's timeout.
func (m *miner) toHost(d *disk, how manner, timeout time.Duration, handle func(*box) error) error {
	hosts := m.index.hosts[d]
	at := slices.IndexFunc(hosts, (*box).reachable)
	if at < 0 {
		if len(hosts) > 0 {
			m.sleep(timeout)
		}
		return errors.New("no host of the path answers")
	}
	err := hosts[at].exchange(m, how, func() error { return handle(hosts[at]) })
	if errors.Is(err, errSilence) {
		return errors.New("the request to the path's host broke off")
	}
	return err
}

func (m *miner) look(d *disk, key fileKey, detail sector.Detail) (a sector.Answer) {
	a.Err = m.toHost(d, 0, heartbeat, func(host *box) error {
		m.truth(key.sector).readAt = m.elapsed
		switch file := d.files[key]; {
		case d.unmounted:
			return errUnmounted
		case m.elapsed < d.unservedUntil:
			return errors.New("connection refused")
		case host.stock && (file == nil || !m.index.lists(d, key)):
			return sector.Mark(errors.New("500 Internal Server Error"), sector.ErrRefused)
		case file == nil:
			return errAbsent
		case detail == sector.KeptChecksum:
			a.Checksum = file.kept().String()
		default:
			a.Size, a.Checksum, a.Finalized = sectorSize, file.String(), file.form == trimmed
		}
		return nil
	})
	if detail == sector.Checksum || detail == sector.KeptChecksum {
		m.sleep(m.upTo(5 * time.Second))
	}
	if a.Err != nil {
		m.truth(key.sector).disturbed = m.truth(key.sector).disturbed || m.trouble > 0 // three readings that break off fail a sector
		return sector.Answer{Err: a.Err}
	}
	return a
}

// delete first sees the file, and then names it in a message that may come late or twice.
func (m *miner) delete(d *disk, key fileKey, what sector.Delete) error {
	if m.now().After(what.Before) {
		return errors.New("the deletion is too late")
	}
	var seen *inode
	if err := m.toHost(d, 0, what.Before.Sub(m.now()), func(*box) error { seen = d.files[key]; return nil }); err != nil {
		return err
	}
	return m.toHost(d, mayBeLate|mayBeRepeated, what.Before.Sub(m.now()), func(host *box) error {
		return d.removeNamed(host, key, seen, "the miner", what.SkipTrash)
	})
}

func (m *miner) untrash(file sector.Trashed) error {
	d, key := m.disk(file.Path), fileKey{file.Sector.Number, file.Type}
	return m.toWorker(file.Session, 0, func(b *box) error {
		at := slices.IndexFunc(d.trash, func(t trashed) bool { return t.TrashedFile == file.TrashedFile })
		if at < 0 || d.files[key] != nil || d.unmounted {
			return errors.New("the file cannot be restored")
		}
		m.logf("%s restores %s on %s", b.name, key, d.config.ID)
		d.files[key] = &inode{content: d.trash[at].content} // a rename changes a file's identity
		d.trash = slices.Delete(d.trash, at, at+1)
		return m.command(key.sector, sector.Declare{Path: file.Path, Files: key.file, Primary: true}).Err
	})
}

func (m *miner) startCall(r *request, start sector.StartCall) (a sector.Answer) {
	c := &call{id: cmp.Or(start.Key, m.newID()), number: r.number, StartCall: start}
	how := mayBeLate
	switch {
	case start.Task == storiface.TTAddPiece:
		how = slow // its stream ends with the wait for the reply
		c.streamEnded = func() bool { return m.isOver(r) }
		if start.Record.HasData() {
			a.Err = m.checkUpload(r.number, false)
			c.rottenData = a.Err == nil && m.staging[r.number].rotten
		}
	case start.Task.MakesSNARK():
		if c.input = m.vanillaOf(start.Record); c.input == nil {
			a.Err = sector.ErrNoVanilla
		}
	}
	if start.Key != uuid.Nil {
		how |= mayBeRepeated
	}
	if l := m.links[start.Session]; a.Err != nil || l == nil || (l.stock && l.box.session != l.session) {
		return sector.Answer{Err: cmp.Or(a.Err, placement.ErrWorkerGone)}
	}
	a.Err = m.toWorker(start.Session, how, func(b *box) error { b.begin(c); return nil })
	if a.Err != nil {
		return sector.Answer{Err: a.Err, MayHaveStarted: errors.Is(a.Err, errSilence)}
	}
	return sector.Answer{Call: c.id}
}

func (m *miner) awaitQuiet(r *request, what sector.AwaitQuiet) {
	l := m.links[what.Session]
	if l == nil {
		return
	}
	if what.Cordon {
		l.unconfirmed++
		defer func() { l.unconfirmed-- }()
	}
	m.sleep(sector.TransitTime)
	m.await(func() bool { return m.isOver(r) || (l.reachable() && len(l.calls) == 0) })
}

func (w *world) lastToSucceed(number abi.SectorNumber, task storiface.TaskType) (session uuid.UUID) {
	for _, attempt := range w.db.attempts {
		if attempt.Sector == number && attempt.Task == task && attempt.Outcome == sector.OutcomeDone {
			session = attempt.Session
		}
	}
	return session
}

func (w *world) checkUpload(number abi.SectorNumber, read bool) error {
	if read {
		w.truth(number).readAt = w.elapsed
	}
	return w.uploadProblem(number, read)
}

func (w *world) uploadProblem(number abi.SectorNumber, read bool) error {
	if dir := w.staging[number]; dir == nil || !dir.hasUpload || (read && dir.rotten) {
		return errors.New("the miner's copy of the data is missing")
	}
	return nil
}

func (w *world) dropStaged(number abi.SectorNumber) {
	w.watch(number, "the miner, with its upload,", func() { delete(w.staging, number) })
}

func (w *world) vanillaOf(record *sector.Record) []byte {
	if dir := w.staging[record.Number]; dir != nil {
		return dir.vanilla[record.Custody.Vanilla]
	}
	return nil
}

// keepVanilla can be slow, as a write to a network mount is.
func (m *miner) keepVanilla(r *request, what sector.KeepVanilla) error {
	waiting := m.senders[what.Command]
	m.sleep(m.slowDisk)
	switch {
	case m.elapsed < m.db.fullUntil:
		return sector.Mark(errors.New("no space left on device"), sector.ErrNoSpace)
	case waiting == nil || m.staging[r.number] == nil && m.isOver(r):
		return errors.New("nobody waits for it")
	case m.staging[r.number] == nil:
		m.staging[r.number] = &staged{}
	}
	dir := m.staging[r.number]
	if dir.vanilla == nil {
		dir.vanilla = map[uuid.UUID][]byte{}
	}
	dir.vanilla[what.Attempt] = waiting.output
	return nil
}

func (m *miner) verify(what sector.Verify) sector.Answer {
	m.sleep(m.upTo(3 * time.Second))
	switch {
	case m.unlucky():
		return sector.Answer{Err: errors.New("the verifier was killed")}
	case !bytes.Equal([]byte(what.Proof), proofOf(vanillaFor(what.Record))):
		return sector.Answer{Err: sector.ErrBadProof}
	}
	return sector.Answer{}
}
