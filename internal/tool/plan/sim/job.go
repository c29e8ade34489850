package sim

import (
	"slices"
	"time"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/storiface"
)

// A job is one attempt at a sector's step.
type job struct {
	sector    *sector
	task      placement.Task
	submitted time.Duration

	// The rest describes its present fetch or run. box is nil between them.
	box      *box
	span     Span
	reserved files
	transfer *transfer
	// halted is set once it has stopped making progress.
	halted bool
}

func (s *simulation) begin(j *job, b *box, fetch bool, reserve files) {
	j.box, j.span, j.halted = b, Span{Task: j.task.Type, Fetch: fetch, Start: s.now}, b.dead
	if b.dead {
		return
	}
	b.jobs = append(b.jobs, j)
	j.reserved = reserve
	if reserve.bytes > 0 {
		s.take(reserve.disk, reserve.bytes)
	}
}

// halt stops a job's work and frees what it had reserved.
func (s *simulation) halt(j *job) {
	if j.halted {
		return
	}
	b := j.box
	j.halted, j.span.End = true, s.now
	b.jobs = slices.DeleteFunc(b.jobs, func(other *job) bool { return other == j })
	if j.span.End > j.span.Start {
		b.use.Spans = append(b.use.Spans, j.span)
	}
	if j.reserved.bytes > 0 {
		s.take(j.reserved.disk, -j.reserved.bytes)
	}
	if j.transfer != nil {
		s.stopTransfer(j.transfer)
	}
	j.transfer = nil
	s.shareDisks(b)
}

func (s *simulation) interrupt(j *job, cause error) {
	if j.box != nil {
		s.halt(j)
		j.box = nil
		s.core.StepEnded(j.task.ID, cause)
	}
}

// succeed ends a step, with its change to the sector's files.
func (s *simulation) succeed(j *job, change func()) {
	if !j.halted {
		s.halt(j)
		change()
		j.box = nil
		s.core.StepEnded(j.task.ID, nil)
	}
}

func (s *simulation) prepare(j *job, b *box) {
	sec, group := j.sector, slices.Index(fileGroups[:], j.task.Reads)
	source, moved := sec.files[group], &s.result.ScratchMoved
	target := files{b.scratch, source.bytes}
	if j.task.Store {
		target.disk, moved = b.store, &s.result.StoreMoved
	}
	s.begin(j, b, true, target)
	if j.halted {
		return
	}
	if source.disk.box.dead {
		s.after(time.Second, func() { s.interrupt(j, errSourceGone) })
		return
	}
	j.transfer = &transfer{from: source.disk.box, to: b, bytes: source.bytes, done: func() {
		s.succeed(j, func() {
			*moved += source.bytes
			source.disk.box.use.Sent += source.bytes
			b.use.Fetched += source.bytes
			s.put(sec, group, target)
		})
	}}
	s.startTransfer(j.transfer)
}

func (s *simulation) run(j *job, b *box) {
	sec := j.sector
	written := files{b.scratch, j.task.Writes.Space(s.fleet.SectorSize, storiface.PathSealing)}
	s.begin(j, b, false, written)
	if !sec.begun {
		sec.begun = true
		s.inFlight++
		s.result.MostInFlight = max(s.result.MostInFlight, s.inFlight)
	}
	if sec.step == stepC2 {
		s.result.LongestC2Wait = max(s.result.LongestC2Wait, s.now-j.submitted)
	}

	s.work(j, b, s.tasks.Start(b.Box, j.task.Type), func() {
		s.succeed(j, func() {
			switch sealed := int64(s.fleet.SectorSize); sec.step {
			case stepAP:
				s.put(sec, 0, written)
			case stepPC1:
				s.put(sec, 1, written)
			case stepFIN:
				s.put(sec, 1, files{b.scratch, sealed})
			case stepRelease:
				s.put(sec, 0, files{})
			case stepMove:
				s.put(sec, 1, files{b.store, sealed})
			}
		})
	})
}
