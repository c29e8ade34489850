package sector

import (
	"fmt"
	"slices"
)

// invariants hold for every sector after every pass, in production too. Each returns whether it does.
var invariants = []struct {
	text  string
	holds func(*state) bool
}{
	{"a pass comes to an end", func(s *state) bool { return !s.changed }},
	{"only the job's call counts", func(s *state) bool {
		j := s.job
		return j == nil || j.call == nil || (slices.Contains(s.calls, j.call) && !s.record.hasCheckpointFor(j.call.id))
	}},
	{"no call starts on a worker beside one that was given up", func(s *state) bool {
		j := s.job
		return j == nil || j.call == nil || j.call.start == nil || !slices.ContainsFunc(s.calls, func(c *call) bool {
			return c.serial < j.call.serial && c.origin.session == j.call.origin.session
		})
	}},
	{"no listed copy is deleted, unless it is damaged", func(s *state) bool {
		return !slices.ContainsFunc(s.open, func(r *request) bool {
			d, ok := r.ask.Request.(Delete)
			return ok && !d.Damaged && (s.isListed(d.Path, d.File) || s.record.IsLocation(d.Path, d.File))
		})
	}},
	{"no foreign file is deleted", func(s *state) bool {
		return !slices.ContainsFunc(s.copies, func(c fileCopy) bool { return c.leftover != nil && s.record.isForeign(c.path, c.file) })
	}},
	{"a sector that waits has a reason", func(s *state) bool {
		return !s.record.InFlow() || s.record.Error != "" || s.wait() != Wait{}
	}},
}

// checkInvariants stops a sector whose state is impossible. A panic would stop the PoSts of all others too.
func (s *state) checkInvariants() {
	for _, invariant := range invariants {
		if invariant.holds(s) {
			continue
		}
		s.m.emit(Broken{s.record.Number, invariant.text})
		if s.record.InFlow() && s.record.Error == "" {
			s.edit(func(next *Record) {
				next.Error = fmt.Sprintf("Sealyard has met a fault of its own, and stopped it: it should hold that %s", invariant.text)
			})
		}
	}
}
