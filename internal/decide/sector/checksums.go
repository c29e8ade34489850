package sector

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// A worker takes a file's checksum as the task that makes it ends. The steps here
// read the file again where it has come to lie, and the miner does them itself.

func changedSinceMade(files storiface.SectorFileType) error {
	if files == noFiles {
		return nil
	}
	return &storiface.CallError{Damaged: files, Message: fmt.Sprintf("its %s file has changed since it was made", files)}
}

// recordFiles is the last step of a flow that stores files.
func recordFiles(j *job, into *Record) error {
	var changed, unread storiface.SectorFileType
	for _, file := range j.reads.Each() {
		// It may have been fetched for a replacement, before this step was reinstated.
		if !slices.ContainsFunc(j.copiesOf(file), func(c fileCopy) bool { return j.sector.isLongTerm(c.path) }) {
			return Mark(fmt.Errorf("its %s file is not in long-term storage", file), errRepeatPrevious)
		}
		sum, _, err := j.read(file, Checksum)
		kept, want := sum, into.Custody.Made[file]
		if j.step.id == StepRegenKeyRecord {
			want = cmp.Or(into.Custody.Released[file], want) // GSK cannot tell that its replica was damaged
		}
		if err == nil && want != "" && file.Has(cache|storiface.FTUpdateCache) {
			kept, _, err = j.read(file, KeptChecksum)
		}
		switch {
		case err == nil && want != "" && kept != want:
			changed |= file
		case err == nil:
		case isPending(err) || !isSetback(err) || !j.outwaitedDeadHost():
			return err
		default: // a live host that cannot be read from here must not keep a sector from being sealed
			sum, unread = "", unread|file
		}
		into.Checksums = withEntry(into.Checksums, file, sum)
		into.Custody.Released = withEntry(into.Custody.Released, file, "")
	}
	if unread != noFiles {
		j.sector.log(Warning, "stored without a checksum", "file", unread.String())
	}
	into.Stored |= j.reads
	return changedSinceMade(changed)
}

// outwaitedDeadHost reports whether a step has had setbacks for so long that a
// dead host would have been given up, and the sector sent back.
func (j *job) outwaitedDeadHost() bool {
	var paused time.Duration
	for tries := range j.sector.retries.setbacks {
		paused += Backoff(tries + 1)
	}
	return paused >= 2*j.sector.m.config.WorkerTimeout
}

// compareMade refuses files that differ from what their tasks made.
func compareMade(j *job, into *Record) error {
	var changed storiface.SectorFileType
	for _, file := range (j.reads & filesIn(into.Custody.Made)).Each() {
		sum, _, err := j.read(file, KeptChecksum)
		if err != nil {
			return err
		}
		if sum != into.Custody.Made[file] {
			changed |= file
		}
	}
	return changedSinceMade(changed)
}

// compareKey refuses an update that was encoded under a damaged copy of the sector key.
// Its proof would most likely pass, and its data be lost once the key is released.
func compareKey(j *job, into *Record) error {
	want := into.Checksums[sectorKey]
	for _, c := range j.sector.listed(sectorKey) {
		if want == "" || !into.IsLocation(c.path, storiface.FTUpdate) {
			continue // RU did not read this copy
		}
		read := j.look(c.path, sectorKey, Checksum)
		if read.Err != nil && !isMissing(read.Err) {
			return fetchError{read.Err}
		}
		if read.Checksum != want {
			message := fmt.Sprintf("RU read a sealed file on path %s that differs from the one that was stored", c.path)
			return &storiface.CallError{Damaged: updated | sectorKey, Message: message}
		}
	}
	return nil
}

// compareDownloads refuses files that differ from those that were once stored.
func compareDownloads(j *job, into *Record) error {
	for _, file := range (j.reads & (filesIn(into.Checksums) | filesIn(into.Custody.Released))).Each() {
		sum, path, err := j.read(file, Checksum)
		if err != nil {
			return err
		}
		if sum != cmp.Or(into.Checksums[file], into.Custody.Released[file]) {
			// On a path that also stores, it would pass for a file that was moved there by hand.
			wrong := &storiface.CallError{Damaged: file, Message: fmt.Sprintf("the downloaded %s file differs from the one that was stored", file)}
			j.sector.send(Delete{Path: path, File: file, Reason: wrong.Message, Survivor: "its URL", Damaged: true})
			return wrong
		}
	}
	return nil
}

func (j *job) copiesOf(file storiface.SectorFileType) []fileCopy {
	return slices.DeleteFunc(j.sector.listed(file), func(c fileCopy) bool { return !j.sector.record.IsLocation(c.path, file) })
}

// read takes a checksum of the copy that the step before has left.
func (j *job) read(file storiface.SectorFileType, checksum Detail) (sum string, path storiface.PathID, err error) {
	s, copies := j.sector, j.copiesOf(file)
	if len(copies) == 0 {
		return "", "", fetchError{fmt.Errorf("no attached path holds the %s file", file)}
	}
	rank := func(c fileCopy) (points int) {
		for _, merit := range []bool{s.isLongTerm(c.path), s.inReach(c.path), c.primary} {
			points *= 2
			if merit {
				points++
			}
		}
		return points
	}
	path = slices.MaxFunc(copies, func(a, b fileCopy) int { return rank(a) - rank(b) }).path
	read := j.look(path, file, checksum)
	switch err = read.Err; {
	case err == nil, isPending(err):
	case isMissing(err):
		err = &storiface.CallError{Damaged: file, Message: err.Error()}
	default:
		// Only a host that still answers shows that the file itself cannot be read.
		if silence := j.look(path, file, Size).Err; isPending(silence) {
			err = silence
		} else if silence != nil {
			err = fetchError{err}
		}
	}
	return read.Checksum, path, err
}
