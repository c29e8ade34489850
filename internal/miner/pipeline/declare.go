package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// A declaration is a host's word that a path has one of a sector's files.
type declaration struct {
	path    storiface.PathConfig
	file    storiface.SectorFileType
	primary bool
	stock   bool
}

// endsWork reports whether the copy is the end of a task or a move. A primary one is, except
// from the scan of a long-term path. A stock worker scans only before it attaches.
func (d declaration) endsWork() bool { return d.primary && (!d.path.CanStore || d.stock) }

// Declare stands in front of the index's StorageDeclareSector.
func (p *Pipeline) Declare(ctx context.Context, id storiface.PathID, sectorID abi.SectorID, types storiface.SectorFileType, primary bool) error {
	index := p.Peers.Index
	s := p.roll.get(sectorID.Number)
	if s == nil || sectorID.Miner != p.Actor || types&^storiface.FTAll != 0 {
		err := index.StorageDeclareSector(ctx, id, sectorID, types, primary)
		if err == nil && sectorID.Miner == p.Actor {
			p.foreignNumbers.note(id, sectorID.Number)
		}
		return err
	}
	path, err := index.StorageInfo(ctx, id)
	if err != nil {
		return err
	}
	host, _ := p.Fleet.Host(id)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.examineAfter = time.Time{} // a file may have been mended
	if path.CanStore {
		s.noteLongTerm(id)
	}
	for _, file := range types.Each() {
		err = errors.Join(err, p.vet(ctx, s, declaration{path.PathConfig, file, primary, host.Stock}))
	}
	return err
}

// vet lists a copy of a locked sector's file, or notes what else it is. After a
// refusal, its worker leaves the other copies alone.
func (p *Pipeline) vet(ctx context.Context, s *sector, d declaration) error {
	id, record := d.path.ID, s.record()
	atHome := slices.Contains(record.Locations[d.file], id)
	var err error
	switch {
	case d.primary && !d.path.CanStore && pinned(record).Has(d.file):
		p.noteStray(s, id, d.file)
		return errors.Join(fmt.Errorf("the %s file of sector %d is in long-term storage, and can only be copied", d.file, s.number), p.expectStray(s, id))
	case !atHome && p.isOutputOnNewPath(s, d):
		setForeign(&record, id, record.Custody.Foreign[id]&^d.file)
		setHomes(&record, d.file, union(record.Locations[d.file], []storiface.PathID{id}))
		err = p.save(s, record)
	case !atHome && slices.Contains(record.Custody.Fallback[d.file], id):
		err = p.takeBack(s, d.file)
	case !counts(record, d.file, id, d.primary && !d.endsWork()):
		return p.vetUnlisted(s, d)
	}
	if err != nil {
		return err
	}
	s.forgetStray(id, d.file)
	return p.Peers.Index.StorageDeclareSector(ctx, id, p.id(s.number), d.file, d.primary)
}

// isOutputOnNewPath reports whether a copy comes from the sector's present task, on a
// path that its worker has gained since it was given the task. A path is scanned before that.
func (p *Pipeline) isOutputOnNewPath(s *sector, d declaration) bool {
	j, id := s.job, d.path.ID
	if j == nil || j.attempt == nil || j.settled || !d.primary || !(j.task.Reads | j.task.Writes).Has(d.file) || isOurs(s.record(), d.file, id) {
		return false
	}
	worker, _ := p.Fleet.Identify(j.attempt.Session) // one that has gone has no paths
	foreign := s.record().Custody.Foreign[id].Has(d.file)
	return slices.Contains(worker.Paths, id) && p.Index.Readable(id) && (d.endsWork() || !foreign)
}

// vetUnlisted deals with a copy that does not count.
func (p *Pipeline) vetUnlisted(s *sector, d declaration) (err error) {
	id, record := d.path.ID, s.record()
	replaced := fmt.Errorf("the %s file of sector %d has been replaced meanwhile", d.file, s.number)
	switch {
	case isOurs(record, d.file, id) && d.endsWork():
		err = p.expectStray(s, id)
	case isOurs(record, d.file, id) && (!isUnexpected(record, id) || record.Stored.Has(d.file)):
	case d.endsWork():
		return replaced
	case p.sharesDirectory(id, record.UsedPaths):
		return nil // it may be the sector's own file, seen through another path
	default:
		return p.markForeign(s, id, d.file)
	}
	// A copy that is declared a second time may have been fetched anew.
	if d.endsWork() || (s.strays[id].Has(d.file) && (d.primary || d.stock)) {
		err = errors.Join(err, p.noteOverwritten(s, id, d.file))
	}
	p.noteStray(s, id, d.file)
	if d.endsWork() && (d.stock || !inCheckpoint(s.record(), id).Has(d.file)) {
		return replaced
	}
	return err
}

// isUnexpected reports whether a sealed or removed sector is known to have left nothing on a
// path. A copy that turns up there all the same was put there by hand.
func isUnexpected(record model.Record, id storiface.PathID) bool {
	return steps[record.Step] == nil && !slices.Contains(record.DirtyPaths, id)
}

// expectStray notes that a call which was given up has left a copy of a locked sector's file on a path.
func (p *Pipeline) expectStray(s *sector, id storiface.PathID) error {
	next := s.record()
	if !isUnexpected(next, id) || !slices.Contains(next.UsedPaths, id) {
		return nil
	}
	next.DirtyPaths = union(next.DirtyPaths, []storiface.PathID{id})
	return p.save(s, next)
}

func (p *Pipeline) sharesDirectory(id storiface.PathID, others []storiface.PathID) bool {
	stat, _ := p.Index.Stat(id) // a path that is failing names none
	return slices.ContainsFunc(strings.Split(stat.SharedWith, "."), func(other string) bool { return slices.Contains(others, storiface.PathID(other)) })
}

// counts reports whether a copy on a path belongs in the index. lasting is
// for a primary one on a long-term path, as a scan declares it.
func counts(record model.Record, file storiface.SectorFileType, id storiface.PathID, lasting bool) bool {
	atRest := steps[record.Step] == nil
	switch {
	case record.Custody.Foreign[id].Has(file):
		return atRest && record.Stored == storiface.FTNone // where it cannot pass for the sector's
	case slices.Contains(record.Locations[file], id):
		return true
	case record.Stored.Has(file):
		// Operators move stored files between paths by hand.
		return !isOurs(record, file, id) || (lasting && !slices.Contains(record.DirtyPaths, id))
	}
	return atRest && !isOurs(record, file, id)
}
