package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// A worker takes a file's checksum as the task that makes it ends. The steps here
// read the file again where it has come to lie, and the miner does them itself.

// reportedChecksums are those of the files that one call has made.
type reportedChecksums struct {
	call uuid.UUID
	sums map[storiface.SectorFileType]string
}

// maxChecksumLength bounds what a worker can put into the database.
const maxChecksumLength = 128

// NoteChecksums keeps a call's checksums until its result comes.
func (p *Pipeline) NoteChecksums(_ context.Context, call storiface.CallID, sums map[storiface.SectorFileType]string) error {
	if s := p.roll.get(call.Sector.Number); s != nil && call.Sector.Miner == p.Actor {
		maps.DeleteFunc(sums, func(file storiface.SectorFileType, sum string) bool {
			return !slices.Contains(allFiles.Each(), file) || len(sum) > maxChecksumLength
		})
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reported = reportedChecksums{call.ID, sums}
	}
	return nil
}

// keepChecksums puts those of a job that is done into its locked sector. A stock worker takes none.
func (j *job) keepChecksums(into *model.Record) {
	var sums map[storiface.SectorFileType]string
	if s := j.sector; j.attempt != nil && s.reported.call == j.attempt.Call {
		sums, s.reported = s.reported.sums, reportedChecksums{}
	}
	for _, file := range j.step.makes(*j.input).Each() {
		into.Custody.Made = withEntry(into.Custody.Made, file, sums[file])
	}
}

func isCache(file storiface.SectorFileType) bool { return file.Has(cache | storiface.FTUpdateCache) }

func changedSinceMade(files storiface.SectorFileType) error {
	if files == storiface.FTNone {
		return nil
	}
	return &storiface.CallError{Damaged: files, Message: fmt.Sprintf("its %s file has changed since it was made", files)}
}

// recordFiles is the last step of a flow that stores files.
func recordFiles(ctx context.Context, j *job, into *model.Record) error {
	remote := j.pipeline.Remote
	var changed storiface.SectorFileType
	for _, file := range j.task.Reads.Each() {
		sum, _, err := j.read(ctx, file, remote.Checksum)
		kept, want := sum, into.Custody.Made[file]
		if err == nil && want != "" && isCache(file) {
			kept, _, err = j.read(ctx, file, remote.KeptChecksum)
		}
		switch {
		case err == nil && want != "" && kept != want:
			changed |= file
		case err == nil:
		case !isSetback(err) || ctx.Err() != nil || !j.waitedOutADeadHost():
			return err
		default: // a live host that cannot be read from here must not keep a sector from being sealed
			log.Warnw("stored without a checksum", "sector", into.Number, "file", file.String(), "error", err)
			sum = ""
		}
		into.Checksums = withEntry(into.Checksums, file, sum)
		into.Custody.Released = withEntry(into.Custody.Released, file, "")
	}
	into.Stored |= j.task.Reads
	return changedSinceMade(changed)
}

// compareMade refuses files that differ from what their tasks made.
func compareMade(ctx context.Context, j *job, into *model.Record) error {
	var changed storiface.SectorFileType
	for _, file := range j.task.Reads.Each() {
		if want := into.Custody.Made[file]; want != "" {
			sum, _, err := j.read(ctx, file, j.pipeline.Remote.KeptChecksum)
			if err != nil {
				return err
			}
			if sum != want {
				changed |= file
			}
		}
	}
	return changedSinceMade(changed)
}

// compareKey refuses an update that was encoded under a damaged copy of the sector key.
// Its proof would most likely pass, and its data be lost once the key is released.
func compareKey(ctx context.Context, j *job, into *model.Record) error {
	p, want := j.pipeline, into.Checksums[sectorKey]
	for _, c := range p.copies(into.Number, sectorKey) {
		if want == "" || !slices.Contains(into.Locations[storiface.FTUpdate], c.ID) {
			continue // RU did not read this copy
		}
		sum, err := p.Remote.Checksum(ctx, c.ID, j.task.Sector.ID, sectorKey)
		if err != nil && transfer.Missing(err) == storiface.FTNone {
			return fetchError{err}
		}
		if sum != want {
			message := fmt.Sprintf("RU read a sealed file on path %s that differs from the one that was stored", c.ID)
			return &storiface.CallError{Damaged: updated | sectorKey, Message: message}
		}
	}
	return nil
}

// compareDownloads refuses files that differ from those that were once stored.
func compareDownloads(ctx context.Context, j *job, into *model.Record) error {
	for _, file := range j.task.Reads.Each() {
		want := into.Checksums[file]
		if want == "" {
			continue
		}
		sum, path, err := j.read(ctx, file, j.pipeline.Remote.Checksum)
		if err != nil {
			return err
		}
		if sum != want {
			// On a path that also stores, it would pass for a file that was moved there by hand.
			wrong := &storiface.CallError{Damaged: file, Message: fmt.Sprintf("the downloaded %s file differs from the one that was stored", file)}
			return errors.Join(wrong, j.pipeline.deleteAt(ctx, into.Number, path, file, transfer.Removal{Reason: wrong.Message, Survivor: "its URL"}))
		}
	}
	return nil
}

// A checksummer is Remote's Checksum or KeptChecksum.
type checksummer func(context.Context, storiface.PathID, abi.SectorID, storiface.SectorFileType) (string, error)

// read takes a checksum of the copy that the step before has left.
func (j *job) read(ctx context.Context, file storiface.SectorFileType, checksum checksummer) (sum string, path storiface.PathID, err error) {
	p := j.pipeline
	copies := slices.DeleteFunc(p.copies(j.input.Number, file), func(c storiface.SectorStorageInfo) bool {
		return !slices.Contains(j.input.Locations[file], c.ID)
	})
	if len(copies) == 0 {
		return "", "", fetchError{fmt.Errorf("no attached path holds the %s file", file)}
	}
	chosen := copies[max(0, slices.IndexFunc(copies, func(c storiface.SectorStorageInfo) bool { return c.Primary }))]
	sum, err = checksum(ctx, chosen.ID, j.task.Sector.ID, file)
	if transfer.Missing(err) != storiface.FTNone {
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
