package pipeline

import (
	"slices"

	"github.com/google/uuid"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// A stock worker can neither stop a call nor list it. So a sector stores those
// that were given up there, and even a later miner starts no second writer.

// maxUnstopped bounds a sector's row. The oldest are dropped, as their sessions have likely ended.
const maxUnstopped = 8

// noteUnstopped adds the job's call, which may go on although the job ends. Its ID is zero while its start has no reply.
func (j *job) noteUnstopped(record *model.Record) {
	if j.running && !j.step.streams {
		noteUnstopped(record, *j.attempt)
	}
}

func noteUnstopped(record *model.Record, attempt model.Attempt) {
	if attempt.Stock {
		kept := record.GivenUp[max(0, len(record.GivenUp)+1-maxUnstopped):]
		record.GivenUp = slices.Concat(kept, []model.StockCall{{Session: attempt.Session, Call: attempt.Call}})
	}
}

// forgetUnstopped reports whether there was such a call.
func forgetUnstopped(record *model.Record, such func(model.StockCall) bool) bool {
	before := len(record.GivenUp)
	record.GivenUp = slices.DeleteFunc(slices.Clone(record.GivenUp), such)
	return len(record.GivenUp) < before
}

// recallUnstopped tells the fleet of a locked sector's calls on one worker.
func (p *Pipeline) recallUnstopped(s *sector, session uuid.UUID) {
	for _, call := range s.record().GivenUp {
		if call.Session == session {
			p.Fleet.RecallGivenUp(session, storiface.CallID{Sector: p.id(s.number), ID: call.Call})
		}
	}
}
