package sector

import (
	"slices"
	"strings"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// PathReported says that a path has been attached to the index, or has reported its health.
type PathReported struct {
	Config storiface.PathConfig
	Health storiface.HealthReport
}

// PathRemoved says that a path has left the index, with all that was listed on it.
type PathRemoved struct{ Path storiface.PathID }

// A path is a storage directory. The machine keeps one for each ID that it has met.
type path struct {
	id storiface.PathID
	// attached is set while the index has it, and scanned once a host has declared all of its files.
	attached, scanned, failing    bool
	canSeal, canStore, unwritable bool
	attachedAt, reportedAt        time.Time
	// storesByType is set for a long-term path with a filter on file types. allowTo has the groups that a path sends to.
	storesByType bool
	allowTo      []string
	// sharedWith has the paths that use one of its directories.
	sharedWith []string
	hosts      []*worker
	// shown is what its watchers were last told.
	shown pathStanding
}

// A pathStanding is all of a path that a sector's decisions depend on.
type pathStanding struct {
	attached, readable, hasHost, hasLiveHost, unwritable bool
}

func (m *Machine) path(id storiface.PathID) *path {
	if m.paths[id] == nil {
		m.paths[id] = &path{id: id}
	}
	return m.paths[id]
}

// isReadable reports whether the index can speak for the path. Any other may hold anything.
func (p *path) isReadable() bool {
	return p.attached && p.scanned && !p.failing && !p.mayBeInStockScan()
}

// mayBeInStockScan holds until a stock worker reports the path. Such a worker does not
// say when its scan ends, and its last process may still count as attached meanwhile.
func (p *path) mayBeInStockScan() bool {
	host := p.liveHost()
	return host != nil && host.Stock && host.Asked.Before(p.attachedAt)
}

func (p *path) liveHost() *worker {
	if i := slices.IndexFunc(p.hosts, func(w *worker) bool { return !w.lost }); i >= 0 {
		return p.hosts[i]
	}
	return nil
}

func (e PathReported) apply(m *Machine) {
	p := m.path(e.Config.ID)
	if !p.attached {
		p.attachedAt = m.now
	}
	p.attached, p.failing, p.reportedAt = true, e.Health.Err != "", m.now
	p.scanned = p.scanned || (!p.failing && !e.Health.Stat.Unscanned)
	p.canSeal, p.canStore, p.unwritable = e.Config.CanSeal, e.Config.CanStore, e.Health.Stat.Unwritable != ""
	m.noteFilters(p, e.Config)
	p.sharedWith = strings.Split(e.Health.Stat.SharedWith, ".")
	m.announce(p)
}

func (e PathRemoved) apply(m *Machine) {
	p := m.path(e.Path)
	m.noteFilters(p, storiface.PathConfig{})
	*p = path{id: p.id, hosts: p.hosts, shown: p.shown}
	var toReview []*state
	for _, s := range m.sectors {
		had := len(s.copies)
		s.copies = slices.DeleteFunc(s.copies, func(c fileCopy) bool { return c.path == p.id && c.leftover == nil })
		if len(s.copies) < had && len(s.record.Custody.Foreign) > 0 {
			toReview = append(toReview, s)
		}
	}
	for _, s := range slices.SortedFunc(slices.Values(toReview), byNumber) {
		s.reviewLater(AllFiles)
		s.touch()
	}
	m.numbers.forgetPath(p.id)
	m.announce(p)
}

// setHost files a worker under its paths.
func (m *Machine) setHost(w *worker, before, now []storiface.PathID) {
	for _, id := range except(before, now...) {
		p := m.path(id)
		p.hosts = without(p.hosts, w)
		m.announce(p)
	}
	for _, id := range now {
		p := m.path(id)
		if !slices.Contains(p.hosts, w) {
			p.hosts = append(p.hosts, w)
		}
		m.announce(p)
	}
}

// announce tells of a path whose standing has changed.
func (m *Machine) announce(p *path) {
	now := pathStanding{p.attached, p.isReadable(), len(p.hosts) > 0, p.liveHost() != nil, p.unwritable}
	if now != p.shown {
		p.shown = now
		m.emit(ShowReach{p.id, now.readable && now.hasLiveHost})
		m.notify(p.id)
	}
}

// watchPath returns a path, and has the sector looked at again when its standing changes.
func (s *state) watchPath(id storiface.PathID) *path {
	s.watch(id)
	return s.m.path(id)
}

// inReach reports whether a path's files can be read: a worker that has not been given up has scanned it.
func (s *state) inReach(id storiface.PathID) bool {
	p := s.watchPath(id)
	return p.isReadable() && p.liveHost() != nil
}

func (s *state) allInReach(paths []storiface.PathID) bool {
	return !slices.ContainsFunc(paths, func(id storiface.PathID) bool { return !s.inReach(id) })
}

// isLost reports whether a path has workers, and all have been silent past the worker timeout.
func (s *state) isLost(id storiface.PathID) bool {
	p := s.watchPath(id)
	return len(p.hosts) > 0 && p.liveHost() == nil
}

func (s *state) isAttached(id storiface.PathID) bool { return s.m.path(id).attached }

func (s *state) isLongTerm(id storiface.PathID) bool { return s.m.path(id).canStore }

func (s *state) isOnStockWorker(id storiface.PathID) bool {
	p := s.m.path(id)
	if w := p.liveHost(); w != nil {
		return w.Stock
	}
	return len(p.hosts) > 0 && p.hosts[0].Stock
}
