package pipeline

import (
	"slices"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/storiface"
)

// A stock worker can neither stop a call nor list it. So a sector stores those
// that were given up there, and even a later miner starts no second writer.

// maxUnstopped bounds a sector's row. The oldest are dropped, as their sessions have likely ended.
const maxUnstopped = 8

// noteUnstopped adds the job's call, which may go on although the job ends. Its ID is zero while its start has no reply.
func (j *job) noteUnstopped(record *db.Sector) {
	if j.running && !j.step.streams {
		noteUnstopped(record, *j.attempt)
	}
}

func noteUnstopped(record *db.Sector, attempt db.Attempt) {
	if attempt.Stock {
		kept := record.Unstopped[max(0, len(record.Unstopped)+1-maxUnstopped):]
		record.Unstopped = slices.Concat(kept, []db.StockCall{{Session: attempt.Session, Call: attempt.Call}})
	}
}

// forgetUnstopped reports whether there was such a call.
func forgetUnstopped(record *db.Sector, such func(db.StockCall) bool) bool {
	before := len(record.Unstopped)
	record.Unstopped = slices.DeleteFunc(slices.Clone(record.Unstopped), such)
	return len(record.Unstopped) < before
}

// recallUnstopped tells the fleet of a locked sector's calls on one worker.
func (p *Pipeline) recallUnstopped(s *sector, session uuid.UUID) {
	for _, call := range s.record().Unstopped {
		if call.Session == session {
			p.Fleet.RecallGivenUp(session, storiface.CallID{Sector: p.id(s.number), ID: call.Call})
		}
	}
}
