package sector

import (
	"errors"
	"slices"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// deleteTimeout is how long after its decision a deletion may still be carried out.
const deleteTimeout = 10 * time.Second

// errPending is "not yet": the decision is made again when there is news.
var errPending = errors.New("no answer yet")

func isPending(err error) bool { return errors.Is(err, errPending) }

// A request is an Ask that has been sent.
type request struct {
	ask    Ask
	sector *state
	answer *Answer
}

// result has errPending until the answer has come. Like any error, that proves nothing about a file.
func (r *request) result() Answer {
	if r.answer == nil {
		return Answer{Err: errPending}
	}
	return *r.answer
}

func (s *state) send(what Request) *request {
	r := s.newRequest(what)
	if id, file, ok := targetOf(what); ok && s.needsListing(id, file) {
		s.emit(List{Path: id, Sector: s.id(), Files: file})
	}
	s.emit(r.ask)
	return r
}

func (s *state) newRequest(what Request) *request {
	if deletion, ok := what.(Delete); ok {
		deletion.Before = s.m.now.Add(deleteTimeout)
		what = deletion
	}
	r := &request{ask: Ask{RequestID(s.m.nextSerial()), s.id(), what}, sector: s}
	s.m.requests[r.ask.ID] = r
	s.open = append(s.open, r)
	return r
}

func targetOf(what Request) (id storiface.PathID, file storiface.SectorFileType, ok bool) {
	switch r := what.(type) {
	case Look:
		return r.Path, r.File, true
	case Delete:
		return r.Path, r.File, true
	}
	return "", storiface.FTNone, false
}

// needsListing reports whether a copy must be in the index for as long as a request
// about it lasts, although it does not count. A stock worker knows no other copies.
func (s *state) needsListing(id storiface.PathID, file storiface.SectorFileType) bool {
	return s.isOnStockWorker(id) && !s.isListed(id, file)
}

func (a Answer) apply(m *Machine) {
	r := m.requests[a.ID]
	if r == nil {
		return // abandoned
	}
	s := r.sector
	r.answer = &a
	if deletion, ok := r.ask.Request.(Delete); ok && a.Err == nil {
		s.noteDeleted(deletion)
	}
	s.close(r)
	s.touch()
}

// abandon does nothing for nil. What may destroy something stays open until its
// answer, since the machine must not rely on that file meanwhile.
func (s *state) abandon(r *request) {
	switch {
	case r == nil, r.destroys():
	case r.answer == nil:
		s.emit(Abandon{r.ask.ID})
		s.close(r)
	case r.ask.Lasts():
		s.emit(Abandon{r.ask.ID})
	}
}

func (r *request) destroys() bool {
	switch r.ask.Request.(type) {
	case Delete, DropUpload:
		return true
	}
	return false
}

func (s *state) close(r *request) {
	delete(s.m.requests, r.ask.ID)
	s.open = without(s.open, r)
	id, file, ok := targetOf(r.ask.Request)
	sameTarget := func(other *request) bool {
		otherID, otherFile, _ := targetOf(other.ask.Request)
		return otherID == id && otherFile == file
	}
	if ok && !s.isListed(id, file) && !slices.ContainsFunc(s.open, sameTarget) {
		s.emit(Unlist{id, s.id(), file})
	}
}

// isListedForRequest reports whether the index has a copy of some files that does not count.
func (s *state) isListedForRequest(files storiface.SectorFileType) bool {
	return slices.ContainsFunc(s.open, func(r *request) bool {
		id, file, ok := targetOf(r.ask.Request)
		return ok && files.Has(file) && s.needsListing(id, file)
	})
}

// isDeleting reports whether anything of the sector's is being deleted.
func (s *state) isDeleting() bool { return slices.ContainsFunc(s.open, (*request).destroys) }

func (s *state) isBeingDeleted(id storiface.PathID, files storiface.SectorFileType) bool {
	return slices.ContainsFunc(s.open, func(r *request) bool {
		deletion, ok := r.ask.Request.(Delete)
		return ok && deletion.Path == id && files.Has(deletion.File)
	})
}

// An inquiry remembers the answers that one decision has asked for.
type inquiry struct {
	sector *state
	lane   Lane
	asked  []question
}

type question struct {
	what Request
	*request
}

// ask returns a request's answer if that has come, and else errPending. It has one request out at
// a time, since what follows an unanswered one is a guess, and may read 32 GiB for nothing.
func (q *inquiry) ask(what Request) Answer {
	for _, earlier := range q.asked {
		if earlier.what == what {
			return earlier.result()
		}
	}
	if !q.waits() {
		q.asked = append(q.asked, question{what, q.sector.send(what)})
	}
	return Answer{Err: errPending}
}

func (q *inquiry) look(id storiface.PathID, file storiface.SectorFileType, detail Detail) Answer {
	return q.ask(Look{id, file, detail, q.lane})
}

// waits reports whether an answer is out. Until it has come, nothing may be changed on the inquiry's word.
func (q *inquiry) waits() bool { return len(q.asked) > 0 && q.asked[len(q.asked)-1].answer == nil }

// forget has every question asked anew.
func (q *inquiry) forget() {
	for _, earlier := range q.asked {
		q.sector.abandon(earlier.request)
	}
	q.asked = nil
}

// A procedure is a decision in several stages. A stage is repeated until it no longer
// waits, and never after that. Each has an inquiry to itself.
type procedure struct {
	inquiry
	stage int
	// since is when the present stage began, if a timeout has been asked for.
	since time.Time
	// lock is kept until the procedure ends.
	lock *request
}

func (s *state) newProcedure(lane Lane) procedure {
	return procedure{inquiry: inquiry{sector: s, lane: lane}}
}

// inTurn goes on with the stages until one waits or fails. It must be given the same stages each time.
func (p *procedure) inTurn(stages ...func() error) error {
	for ; p.stage < len(stages); p.stage++ {
		// A stage that ran while an answer is out could act without it, and would then be run again.
		if p.waits() {
			return errPending
		}
		err := stages[p.stage]()
		if p.waits() || isPending(err) {
			return errPending
		}
		p.forget()
		p.since = time.Time{}
		if err != nil {
			return err
		}
	}
	return nil
}

// hasLasted reports whether the present stage has waited so long.
func (p *procedure) hasLasted(limit time.Duration) bool {
	if p.since.IsZero() {
		p.since = p.sector.m.now
	}
	return p.sector.reached(p.since.Add(limit))
}

func (p *procedure) lockFiles(read, write storiface.SectorFileType) error {
	if read|write == storiface.FTNone {
		return nil
	}
	if p.lock == nil {
		p.lock = p.sector.send(Lock{read, write})
	}
	return p.lock.result().Err
}

// reset lets go of everything, so that the procedure can begin again or be dropped.
func (p *procedure) reset() {
	p.forget()
	p.sector.abandon(p.lock)
	p.stage, p.since, p.lock = 0, time.Time{}, nil
}

// without removes an item from a list in place. An empty list is nil, since most sectors have nothing in theirs.
func without[T comparable](list []T, item T) []T {
	list = slices.DeleteFunc(list, func(other T) bool { return other == item })
	if len(list) == 0 {
		return nil
	}
	return list
}
