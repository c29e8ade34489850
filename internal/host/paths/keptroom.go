package paths

import (
	"path/filepath"
	"slices"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// PC2 adds to the files that PC1 has made, and is never refused for want of room. If that room were
// free between the two tasks, the miner would promise it to another sector, and PC2 would take it back.
// So a host that runs PC2 keeps the rest of a replica's reservation until the replica is finished or gone.

// A keptRoom is the rest of a reservation whose task has ended. Unlike a reservation, it does not keep its path attached.
type keptRoom struct {
	file sectorfile.ID
	size int64
	// unwritten is as it was when the task ended. It counts while the file is on its way to Lotus's name.
	unwritten int64
}

// roomToKeep returns what should outlast a reservation, or nil. Call it while the file is still at the reservation's target.
func (l *Local) roomToKeep(r *reservation) *keptRoom {
	if !r.file.Type.Has(storiface.FTSealed|storiface.FTCache) || l.runsPC2 == nil || !l.runsPC2() {
		return nil
	}
	if unwritten := r.unwritten(); unwritten > 0 {
		return &keptRoom{r.file, r.size, unwritten}
	}
	return nil
}

// freeKeeping ends a reservation, and keeps room in its place unless that is nil. Only the first call counts.
func (r *reservation) freeKeeping(room *keptRoom) {
	p := r.path
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, open := p.reservations[r]; open && room != nil {
		p.kept[r.file] = room
	}
	delete(p.reservations, r)
}

// keptBytes is what PC2 has yet to add to the files of a ledger. It forgets those that are finished or gone.
func (g ledger) keptBytes() (bytes int64) {
	for _, room := range g.kept {
		name := room.file.In(g.path.dir)
		switch {
		case slices.ContainsFunc(g.open, func(r *reservation) bool { return r.target == name }):
			// PC2 is running, with a reservation of its own.
		case absent(name) && slices.ContainsFunc(g.open, func(r *reservation) bool { return r.file == room.file }):
			bytes += room.unwritten
		case absent(name), room.file.IsDir() && !absent(filepath.Join(name, sectorfile.RootsName)):
			g.path.forget(room)
		default:
			unwritten := room.size - writtenTo(name)
			if unwritten <= 0 {
				g.path.forget(room)
			}
			bytes += max(0, unwritten)
		}
	}
	return bytes
}

func (p *localPath) forget(room *keptRoom) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kept[room.file] == room {
		delete(p.kept, room.file)
	}
}

// stopKeeping follows a task that has finished a file in place.
func (p *localPath) stopKeeping(file sectorfile.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.kept, file)
}
