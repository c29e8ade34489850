package index

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("storage")

// A path that has not reported for this long gets no new files.
const silenceLimit = 50 * time.Second

// An Observer hears of each change to an Index, in order. It is called with the
// index locked, so it must neither block nor call back.
type Observer interface {
	PathChanged(storiface.PathConfig, storiface.HealthReport)
	PathRemoved(storiface.PathID)
	// FilesChanged is given a fresh map of all of the sector's files. Where a
	// type has primary copies, only those are listed.
	FilesChanged(abi.SectorID, map[storiface.SectorFileType][]storiface.PathID)
}

// An Index records the cluster's paths and the files on them. It lives in
// memory, and hosts fill it again after the miner restarts.
type Index struct {
	observer Observer
	locks    sectorfile.Locks

	mu      sync.Mutex
	paths   map[storiface.PathID]*indexedPath
	sectors map[abi.SectorID]holdings
	// entries counts the holdings of all sectors.
	entries int
}

type indexedPath struct {
	storiface.StorageInfo
	health     storiface.HealthReport
	reportedAt time.Time
	// failedAt is the time of the latest failure, until the log has said that the path has recovered.
	failedAt time.Time
	// scanned is set once a host has declared all of its files.
	scanned bool
	// sectors are those of which it holds any file.
	sectors map[abi.SectorID]struct{}
}

// New returns an empty index.
func New(observer Observer) *Index {
	return &Index{observer: observer, paths: map[storiface.PathID]*indexedPath{}, sectors: map[abi.SectorID]holdings{}}
}

// API returns the index's methods, to serve or to call directly.
func (x *Index) API() api.Index {
	return api.Index{
		StorageAttach:        x.attach,
		StorageDetach:        x.detach,
		StorageReportHealth:  x.reportHealth,
		StorageDeclareSector: x.declare,
		StorageDropSector:    x.drop,
		StorageInfo:          x.info,
		StorageList:          x.list,
		StorageFindSector:    x.find,
		StorageBestAlloc:     x.bestAlloc,
		StorageLock:          x.lockForCall,
		StorageTryLock:       x.tryLockForCall,
		StorageGetLocks:      func(context.Context) (storiface.SectorLocks, error) { return x.locks.List(), nil },
	}
}

// Lock waits until it can take all of these files together. Readers share a
// file, and a writer has it alone. The lock lasts until unlock is called.
func (x *Index) Lock(ctx context.Context, sector abi.SectorID, read, write storiface.SectorFileType) (unlock func(), err error) {
	return x.locks.Lock(ctx, sector, read, write)
}

func (x *Index) lockForCall(ctx context.Context, sector abi.SectorID, read, write storiface.SectorFileType) error {
	unlock, err := x.Lock(ctx, sector, read, write)
	if err == nil {
		context.AfterFunc(ctx, unlock)
	}
	return err
}

func (x *Index) tryLockForCall(ctx context.Context, sector abi.SectorID, read, write storiface.SectorFileType) (bool, error) {
	if err := sectorfile.CheckTypes(read | write); err != nil {
		return false, err
	}
	unlock, _ := x.locks.Try(sector, read, write)
	if unlock != nil {
		context.AfterFunc(ctx, unlock)
	}
	return unlock != nil, nil
}

func (x *Index) attach(_ context.Context, info storiface.StorageInfo, stat storiface.FsStat) error {
	if err := cmp.Or(checkAttachable(info), checkStat(stat)); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	p := x.paths[info.ID]
	if p == nil {
		if len(x.paths) == maxIndexPaths {
			return fmt.Errorf("the index is at its limit of %d paths: detach some", maxIndexPaths)
		}
		p = &indexedPath{sectors: map[abi.SectorID]struct{}{}}
		x.paths[info.ID] = p
	}
	// The newest address goes first: an older one may be that of a dead process.
	urls := slices.Clone(info.URLs)
	for _, address := range p.URLs {
		if len(urls) < maxPathURLs && !slices.Contains(info.URLs, address) {
			urls = append(urls, address)
		}
	}
	p.PathConfig, p.URLs = info.PathConfig, urls
	x.setHealth(p, storiface.HealthReport{Stat: stat})
	return nil
}

// AskLast puts a silent host behind the others that serve its paths. A frozen one
// accepts connections, and would hold up every request for the stall limit.
func (x *Index) AskLast(address string, paths []storiface.PathID) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, id := range paths {
		if p := x.paths[id]; p != nil {
			if i := slices.Index(p.URLs, address); i >= 0 {
				p.URLs = slices.Concat(p.URLs[:i], p.URLs[i+1:], []string{address})
			}
		}
	}
}

// detach removes one URL, and with the last one the path and its declarations.
func (x *Index) detach(_ context.Context, id storiface.PathID, address string) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	p := x.paths[id]
	if p == nil {
		return nil
	}
	// Earlier answers may share the slice.
	p.URLs = slices.DeleteFunc(slices.Clone(p.URLs), func(other string) bool { return other == address })
	if len(p.URLs) > 0 {
		return nil
	}
	for sector := range p.sectors {
		x.setHolding(sector, holding{path: p})
	}
	delete(x.paths, id)
	x.observer.PathRemoved(id)
	return nil
}

func (x *Index) reportHealth(_ context.Context, id storiface.PathID, report storiface.HealthReport) error {
	if err := checkStat(report.Stat); err != nil {
		return err
	}
	if listed := report.Reservations; listed != nil && len(listed.Sectors) > maxReservations {
		report.Reservations = &storiface.Reservations{Sectors: slices.Clone(listed.Sectors[:maxReservations])}
	}
	report.Err = units.Clip(report.Err, maxHealthText)
	x.mu.Lock()
	defer x.mu.Unlock()
	p, err := x.path(id)
	if err == nil {
		p.logChange(report)
		x.setHealth(p, report)
	}
	return err
}

// logChange brings the news of any host's path to the miner's log. The hosts of a
// shared path may disagree at every report, so a recovery must last to be logged.
func (p *indexedPath) logChange(report storiface.HealthReport) {
	switch {
	case report.Err != "":
		if p.failedAt.IsZero() {
			log.Errorw("a path is failing", "path", p.ID, "sectors", len(p.sectors), "error", report.Err)
		}
		p.failedAt = time.Now()
	case !p.failedAt.IsZero() && time.Since(p.failedAt) > silenceLimit:
		log.Infow("a path has recovered", "path", p.ID)
		p.failedAt = time.Time{}
	}
}

func (x *Index) setHealth(p *indexedPath, report storiface.HealthReport) {
	// Lotus's CLI divides by the capacity.
	report.Stat.Capacity = max(1, report.Stat.Capacity)
	report.Stat.Unwritable = units.Clip(report.Stat.Unwritable, maxHealthText)
	p.health, p.reportedAt = report, time.Now()
	p.scanned = p.scanned || (report.Err == "" && !report.Stat.Unscanned)
	x.observer.PathChanged(p.PathConfig, report)
}

func (x *Index) declare(_ context.Context, id storiface.PathID, sector abi.SectorID, types storiface.SectorFileType, primary bool) error {
	if err := sectorfile.CheckTypes(types); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	p, err := x.path(id)
	if err != nil {
		return err
	}
	held := x.sectors[sector].on(p)
	if err := x.checkRoom(); err != nil && held.types == storiface.FTNone {
		return err
	}
	held.types |= types
	if primary {
		held.primary |= types
	}
	x.setHolding(sector, held)
	return nil
}

func (x *Index) drop(_ context.Context, id storiface.PathID, sector abi.SectorID, types storiface.SectorFileType) error {
	if err := sectorfile.CheckTypes(types); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if p := x.paths[id]; p != nil {
		held := x.sectors[sector].on(p)
		x.setHolding(sector, holding{path: p, types: held.types &^ types, primary: held.primary &^ types})
	}
	return nil
}

func (x *Index) path(id storiface.PathID) (*indexedPath, error) {
	if p := x.paths[id]; p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("no path %.128q is attached", id)
}
