package miner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// pathStatuses lists by ID the paths of the index, and those that the miner or a worker on the roster had and that are not attached now.
func (m *miner) pathStatuses(roster []api.WorkerStatus) []api.PathStatus {
	paths := m.index.Statuses()
	for _, w := range roster {
		for _, id := range w.Paths {
			path, listed := paths[id]
			if !listed && !w.IsGone() {
				continue // it has just been detached
			} else if !listed {
				path.ID, path.Problem = id, fmt.Sprintf("it is not attached, since its worker %s is %s", w.Name, w.State)
			}
			path.Workers = append(path.Workers, w.Name)
			paths[id] = path
		}
	}
	for _, id := range m.lostPaths() {
		if _, listed := paths[id]; !listed {
			path := api.PathStatus{Workers: []string{moverName}, Problem: "it is not attached, since the miner has not found it"}
			path.ID = id
			paths[id] = path
		}
	}
	for id, dir := range m.local.Dirs() {
		if path, listed := paths[id]; listed {
			path.LocalPath = dir
			paths[id] = path
		}
	}
	return slices.SortedFunc(maps.Values(paths), func(a, b api.PathStatus) int { return cmp.Compare(a.ID, b.ID) })
}

// lostPaths are the miner's own that it has not found. One whose ID it has never read goes by its directory.
func (m *miner) lostPaths() []storiface.PathID {
	lost := missingPaths(m.paths)
	for dir := range m.local.Awaited() {
		lost = append(lost, storiface.PathID(dir))
	}
	return lost
}

// countSectorsOutOfReach goes by the sectors' records, since the index may never have seen the files of a path that cannot be read.
func countSectorsOutOfReach(ctx context.Context, paths []api.PathStatus, recorded func(context.Context) (map[storiface.PathID]int, error)) error {
	if !slices.ContainsFunc(paths, func(p api.PathStatus) bool { return p.Problem != "" }) {
		return nil
	}
	counts, err := recorded(ctx)
	for i, p := range paths {
		if p.Problem != "" {
			paths[i].Sectors = max(p.Sectors, counts[p.ID])
		}
	}
	return err
}

// A filesystem is some long-term paths that draw on one pool of free space.
type filesystem struct {
	// capacity and free are its own. size, available and bytesPerDay are the sums over its paths.
	capacity, free, size, available, bytesPerDay int64
}

// filesystems are by FsStat.Filesystem, or by the ID of a path that reports none.
type filesystems map[string]filesystem

func filesystemKey(p api.PathStatus) string { return cmp.Or(p.Stat.Filesystem, string(p.ID)) }

func (all filesystems) add(p api.PathStatus, bytesPerDay int64) {
	fs := all[filesystemKey(p)]
	all[filesystemKey(p)] = filesystem{
		capacity: max(fs.capacity, p.Stat.Capacity), free: max(fs.free, p.Stat.FSAvailable, p.Stat.Available),
		size: fs.size + p.Size(), available: fs.available + p.Stat.Available, bytesPerDay: fs.bytesPerDay + bytesPerDay,
	}
}

// storageHealth adds the pace of filling to some paths, and sums up those that take a miner's sealed files.
// Any other long-term path, such as a pool for unsealed copies, would hide that the sealed files run out of room.
func storageHealth(paths []api.PathStatus, bytesPerDay map[storiface.PathID]int64, actor abi.ActorID, size abi.SectorSize) api.StorageHealth {
	health, longTerm, forSealed := api.StorageHealth{Paths: paths}, filesystems{}, filesystems{}
	isFull := func(p api.PathStatus) bool {
		return p.Stat.Available < storiface.FTSealed.Space(size, storiface.PathStorage)
	}
	var pace int64
	var hasRoom bool
	for _, p := range paths {
		takesSealed := p.CanStore && p.Allows(storiface.FTSealed, actor)
		// What went to a path that has failed since must go to the others from now on.
		if takesSealed || !p.Attached {
			pace += bytesPerDay[p.ID]
		}
		if p.InTrouble() {
			health.InTrouble++
		}
		if p.CanStore && p.Problem == "" {
			longTerm.add(p, bytesPerDay[p.ID])
		}
		if takesSealed && p.Problem == "" {
			forSealed.add(p, bytesPerDay[p.ID])
			hasRoom = hasRoom || !isFull(p)
		}
	}
	for i, p := range paths {
		switch {
		case !p.CanStore || p.InTrouble():
		case isFull(p):
			paths[i].Filling = fullAt(bytesPerDay[p.ID])
		case bytesPerDay[p.ID] > 0:
			fs, own := longTerm[filesystemKey(p)], fillingOf(p.Stat.Available, bytesPerDay[p.ID])
			// The path is also full once its neighbours have filled the file system.
			*own.DaysUntilFull = min(*own.DaysUntilFull, *fillingOf(fs.free, fs.bytesPerDay).DaysUntilFull)
			paths[i].Filling = own
		}
	}
	for _, fs := range forSealed {
		health.Capacity += min(fs.capacity, fs.size)
		health.Available += min(fs.free, fs.available)
	}
	if health.Filling = fillingOf(health.Available, pace); len(forSealed) > 0 && !hasRoom {
		health.Filling = fullAt(pace)
	}
	return health
}

func fullAt(bytesPerDay int64) api.Filling {
	return api.Filling{BytesPerDay: bytesPerDay, DaysUntilFull: new(0.0)}
}

func fillingOf(available, bytesPerDay int64) api.Filling {
	if bytesPerDay <= 0 {
		return api.Filling{}
	}
	return api.Filling{BytesPerDay: bytesPerDay, DaysUntilFull: new(float64(available) / float64(bytesPerDay))}
}
