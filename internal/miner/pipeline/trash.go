package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// trashTimeout is how long a worker may take to list its trash.
	trashTimeout = 20 * time.Second
	// parallelListings keeps a large fleet's silent workers from adding up.
	parallelListings = 64
	// trashBatch is how many files one call to a worker deletes.
	trashBatch = 256
)

// A trashSurvey has what is in the cluster's trash, each file with one worker that can reach it.
type trashSurvey struct {
	hosts      map[storiface.TrashedFile]*api.Worker
	unanswered []string
}

func (p *Pipeline) surveyTrash(ctx context.Context, numbers []abi.SectorNumber) (trashSurvey, error) {
	survey := trashSurvey{hosts: map[storiface.TrashedFile]*api.Worker{}}
	views, err := p.Fleet.Scheduler.Workers(ctx)
	var mu sync.Mutex
	var asking errgroup.Group
	asking.SetLimit(parallelListings)
	for _, view := range views {
		worker, err := p.Fleet.Worker(view.Session)
		if err != nil || worker.TrashList == nil {
			continue
		}
		asking.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, trashTimeout)
			defer cancel()
			files, err := worker.TrashList(ctx)
			mu.Lock()
			defer mu.Unlock()
			if err != nil && !errors.Is(err, api.ErrUnsupported) {
				survey.unanswered = append(survey.unanswered, view.Stats.Info.Hostname)
			}
			for _, file := range files {
				if len(numbers) == 0 || (file.Sector.Miner == p.Actor && slices.Contains(numbers, file.Sector.Number)) {
					file.Deleted = file.Deleted.UTC() // so that the hosts of a shared mount agree
					survey.hosts[file] = worker
				}
			}
			return nil
		})
	}
	return survey, cmp.Or(err, asking.Wait(), ctx.Err())
}

func (survey trashSurvey) listing() api.TrashListing {
	files := slices.SortedFunc(maps.Keys(survey.hosts), func(a, b storiface.TrashedFile) int {
		return cmp.Or(cmp.Compare(a.Sector.Number, b.Sector.Number), a.Deleted.Compare(b.Deleted), cmp.Compare(a.Type, b.Type))
	})
	return api.TrashListing{Files: files, Unanswered: slices.Sorted(slices.Values(survey.unanswered))}
}

// Trash lists what is in the trash of every path in reach.
func (p *Pipeline) Trash(ctx context.Context) (api.TrashListing, error) {
	survey, err := p.surveyTrash(ctx, nil)
	return survey.listing(), err
}

// EmptyTrash deletes the trash of some sectors, or with no number all of it.
func (p *Pipeline) EmptyTrash(ctx context.Context, numbers []abi.SectorNumber) (api.TrashListing, error) {
	survey, err := p.surveyTrash(ctx, numbers)
	if err != nil {
		return api.TrashListing{}, err
	}
	byHost := map[*api.Worker][]storiface.TrashedFile{}
	for file, worker := range survey.hosts {
		byHost[worker] = append(byHost[worker], file)
	}
	for worker, files := range byHost {
		for batch := range slices.Chunk(files, trashBatch) {
			if err := worker.TrashEmpty(ctx, batch); err != nil {
				return api.TrashListing{}, err
			}
		}
	}
	return survey.listing(), nil
}

// RestoreTrash puts back the files that a sealed sector lacks, and the sector itself if it was removed.
func (p *Pipeline) RestoreTrash(ctx context.Context, number abi.SectorNumber) (restored []storiface.TrashedFile, err error) {
	s := p.roll.get(number)
	if s == nil {
		return nil, fmt.Errorf("there is no sector %d", number)
	}
	survey, err := p.surveyTrash(ctx, []abi.SectorNumber{number})
	if err != nil {
		return nil, err
	}
	trashed := survey.listing().Files
	revived, err := p.revive(s, len(trashed) > 0)
	if err != nil {
		return nil, err
	}
	for _, file := range allFiles.Each() {
		t, found := p.bestTrashed(s.record(), trashed, file)
		if !found {
			continue
		}
		if err := p.restore(ctx, s, t, survey.hosts[t]); err != nil {
			return nil, fmt.Errorf("restoring the %s file on path %s: %w", file, t.Path, err)
		}
		restored = append(restored, t)
	}
	if restored == nil && !revived {
		return nil, fmt.Errorf("no trash in reach has a file that sector %d lacks", number)
	}
	return restored, nil
}

// revive undoes the removal of a sealed sector, and refuses a sector that is being worked on.
func (p *Pipeline) revive(s *sector, hasTrash bool) (revived bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record := s.record()
	switch {
	case record.Step != model.StepRemoved:
		return false, checkAtRest(record)
	case record.Custody.Removed == nil:
		return false, fmt.Errorf("sector %d cannot be restored: it was removed before it was sealed, or with --now", s.number)
	case !hasTrash && len(s.strays) == 0:
		return false, fmt.Errorf("no trash in reach has a file of sector %d", s.number)
	}
	next := *record.Custody.Removed
	next.Custody.Foreign = record.Custody.Foreign
	log.Infow("a removed sector is restored", "sector", s.number)
	return true, p.save(s, next)
}

// bestTrashed picks a file that the sector lacks: from one of its homes if it can, and else the latest.
func (p *Pipeline) bestTrashed(record model.Record, trashed []storiface.TrashedFile, file storiface.SectorFileType) (best storiface.TrashedFile, found bool) {
	wanted := record.Stored.Has(file) || record.Custody.Released[file] != ""
	if !wanted || p.available(record).Has(file) {
		return best, false
	}
	atHome := func(t storiface.TrashedFile) bool { return slices.Contains(record.Locations[file], t.Path) }
	for _, t := range trashed {
		if t.Type == file && (atHome(t) || !atHome(best)) {
			best, found = t, true
		}
	}
	return best, found
}

// restore first tells the record of the copy, which would otherwise be a stray and go
// straight back. A released file is foreign until it has matched its old checksum.
func (p *Pipeline) restore(ctx context.Context, s *sector, t storiface.TrashedFile, host *api.Worker) error {
	var released string
	err := p.change(s.number, func(_ *sector, next *model.Record) error {
		if next.Stored.Has(t.Type) {
			addStoredHome(next, t.Type, t.Path)
		} else {
			released = next.Custody.Released[t.Type]
			setForeign(next, t.Path, next.Custody.Foreign[t.Path]|t.Type)
		}
		return checkAtRest(*next)
	})
	if err != nil {
		return err
	}
	if err := host.TrashRestore(ctx, t); err != nil || released == "" {
		return err
	}
	sum, err := p.Remote.Checksum(ctx, t.Path, t.Sector, t.Type)
	switch {
	case err != nil:
		return err
	case sum != released:
		return errors.New("it is back on the path, but does not count, since it differs from the file that was released")
	}
	err = p.change(s.number, func(_ *sector, next *model.Record) error {
		setForeign(next, t.Path, next.Custody.Foreign[t.Path]&^t.Type)
		addStoredHome(next, t.Type, t.Path)
		next.Stored, next.Checksums = next.Stored|t.Type, withEntry(next.Checksums, t.Type, sum)
		return checkAtRest(*next)
	})
	if err != nil {
		return err
	}
	return p.Peers.Index.StorageDeclareSector(ctx, t.Path, t.Sector, t.Type, p.isLongTerm(t.Path))
}
