package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sealyard/sealyard/internal/storage"
	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/storiface"
)

// These steps read a sector's files where they are. The miner does them itself.

// recordFiles is the last step of a flow that stores files.
func recordFiles(ctx context.Context, j *job, into *store.Sector) error {
	sums := map[storiface.SectorFileType]string{}
	maps.Copy(sums, into.Checksums)
	for _, file := range j.task.Reads.Each() {
		sum, _, err := j.checksum(ctx, file)
		switch {
		case err == nil:
			sums[file] = sum
		case !isSetback(err) || ctx.Err() != nil || !j.waitedOutADeadHost():
			return err
		default: // a live host that cannot be read from here must not keep a sector from being sealed
			log.Warnw("stored without a checksum", "sector", into.Number, "file", file.String(), "error", err)
			delete(sums, file)
		}
	}
	into.Checksums, into.Stored = sums, into.Stored|j.task.Reads
	return nil
}

// compareDownloads refuses files that differ from those that were once stored.
func compareDownloads(ctx context.Context, j *job, into *store.Sector) error {
	for _, file := range j.task.Reads.Each() {
		want := into.Checksums[file]
		if want == "" {
			continue
		}
		sum, path, err := j.checksum(ctx, file)
		if err != nil {
			return err
		}
		if sum != want {
			// On a path that also stores, it would pass for a file that was moved there by hand.
			host, _ := j.pipeline.Fleet.Host(path)
			wrong := &storiface.CallError{Damaged: file, Message: fmt.Sprintf("the downloaded %s file differs from the one that was stored", file)}
			return errors.Join(wrong, j.pipeline.deleteAt(ctx, into.Number, path, host, file))
		}
	}
	return nil
}

// checksum reads the copy that the step before has left.
func (j *job) checksum(ctx context.Context, file storiface.SectorFileType) (sum string, path storiface.PathID, err error) {
	p := j.pipeline
	copies := slices.DeleteFunc(p.copies(j.input.Number, file), func(c storiface.SectorStorageInfo) bool {
		return !slices.Contains(j.input.Homes[file], c.ID)
	})
	if len(copies) == 0 {
		return "", "", fetchError{fmt.Errorf("no attached path holds the %s file", file)}
	}
	chosen := copies[max(0, slices.IndexFunc(copies, func(c storiface.SectorStorageInfo) bool { return c.Primary }))]
	sum, err = p.Remote.Checksum(ctx, chosen.ID, j.task.Sector.ID, file)
	if storage.Missing(err) != storiface.FTNone {
		err = &storiface.CallError{Damaged: file, Message: err.Error()}
	} else if err != nil {
		// Only a host that still answers shows that the file itself cannot be read.
		if _, silence := p.Remote.Size(ctx, chosen.ID, j.task.Sector.ID, file); silence != nil {
			err = fetchError{err}
		}
	}
	return sum, chosen.ID, err
}

// waitedOutADeadHost reports whether a step has had setbacks for so long that a
// dead host would have been given up, and the sector sent back.
func (j *job) waitedOutADeadHost() bool {
	j.sector.mu.Lock()
	defer j.sector.mu.Unlock()
	var paused time.Duration
	for tries := range j.sector.setbacks {
		paused += backoff(tries + 1)
	}
	return paused >= 2*j.pipeline.Fleet.WorkerTimeout
}
