package miner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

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

// A filesystem is the long-term paths that draw on one pool of free space.
type filesystem struct {
	// capacity and free are its own. size, available and bytesPerDay are the sums over its paths.
	capacity, free, size, available, bytesPerDay int64
}

// storageHealth adds the pace of filling to some paths, and sums up the long-term ones.
func storageHealth(paths []api.PathStatus, bytesPerDay map[storiface.PathID]int64) api.StorageHealth {
	health, filesystems := api.StorageHealth{Paths: paths}, map[string]filesystem{}
	keyOf := func(p api.PathStatus) string { return cmp.Or(p.Stat.Filesystem, string(p.ID)) }
	// What went to a path that has failed since must go to the others from now on.
	var total int64
	for _, p := range paths {
		if p.CanStore || !p.Attached {
			total += bytesPerDay[p.ID]
		}
		if p.CanStore && p.Problem == "" {
			fs := filesystems[keyOf(p)]
			filesystems[keyOf(p)] = filesystem{
				capacity: max(fs.capacity, p.Stat.Capacity), free: max(fs.free, p.Stat.FSAvailable, p.Stat.Available),
				size: fs.size + p.Size(), available: fs.available + p.Stat.Available, bytesPerDay: fs.bytesPerDay + bytesPerDay[p.ID],
			}
		}
	}
	for i, p := range paths {
		if p.InTrouble() {
			health.InTrouble++
		}
		if p.CanStore && p.Problem == "" && bytesPerDay[p.ID] > 0 {
			fs, own := filesystems[keyOf(p)], fillingOf(p.Stat.Available, bytesPerDay[p.ID])
			// The path is also full once its neighbours have filled the file system.
			*own.DaysUntilFull = min(*own.DaysUntilFull, *fillingOf(fs.free, fs.bytesPerDay).DaysUntilFull)
			paths[i].Filling = own
		}
	}
	for _, fs := range filesystems {
		health.Capacity += min(fs.capacity, fs.size)
		health.Available += min(fs.free, fs.available)
	}
	health.Filling = fillingOf(health.Available, total)
	return health
}

func fillingOf(available, bytesPerDay int64) api.Filling {
	if bytesPerDay <= 0 {
		return api.Filling{}
	}
	return api.Filling{BytesPerDay: bytesPerDay, DaysUntilFull: new(float64(available) / float64(bytesPerDay))}
}
