package pipeline

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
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

// A trashSurvey has what is in the cluster's trash, each file with the session of one worker that can reach it.
type trashSurvey struct {
	hosts      map[storiface.TrashedFile]uuid.UUID
	unanswered []string
}

func (p *Pipeline) surveyTrash(ctx context.Context, numbers []abi.SectorNumber) (trashSurvey, error) {
	survey := trashSurvey{hosts: map[storiface.TrashedFile]uuid.UUID{}}
	views, err := p.Scheduler.Workers(ctx)
	var mu sync.Mutex
	var asking errgroup.Group
	asking.SetLimit(parallelListings)
	for _, view := range views {
		worker, err := p.Workers.Worker(view.Session)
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
					survey.hosts[file] = view.Session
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
	byHost := map[uuid.UUID][]storiface.TrashedFile{}
	for file, session := range survey.hosts {
		byHost[session] = append(byHost[session], file)
	}
	for session, files := range byHost {
		worker, err := p.Workers.Worker(session)
		if err != nil {
			return api.TrashListing{}, err
		}
		for batch := range slices.Chunk(files, trashBatch) {
			if err := worker.TrashEmpty(ctx, batch); err != nil {
				return api.TrashListing{}, err
			}
		}
	}
	return survey.listing(), nil
}

// RestoreTrash puts back the files that a sealed sector lacks, and the sector itself if it was removed.
func (p *Pipeline) RestoreTrash(ctx context.Context, number abi.SectorNumber) ([]storiface.TrashedFile, error) {
	survey, err := p.surveyTrash(ctx, []abi.SectorNumber{number})
	if err != nil {
		return nil, err
	}
	var order sector.Restore
	for _, file := range survey.listing().Files {
		order.Trash = append(order.Trash, sector.Trashed{TrashedFile: file, Session: survey.hosts[file]})
	}
	reply := p.command(ctx, p.id(number), &order)
	return reply.Restored, reply.Err
}

func (p *Pipeline) untrash(ctx context.Context, file sector.Trashed) error {
	worker, err := p.Workers.Worker(file.Session)
	if err != nil {
		return err
	}
	return worker.TrashRestore(ctx, file.TrashedFile)
}
