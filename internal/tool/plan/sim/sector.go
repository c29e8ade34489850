package sim

import (
	"encoding/binary"
	"errors"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/storiface"
)

const (
	unsealed = storiface.FTUnsealed
	replica  = storiface.FTSealed | storiface.FTCache
)

// The steps of a sector without deal data, as the pipeline submits them.
const (
	stepAP = iota
	stepPC1
	stepPC2
	stepC1
	stepC2
	stepFIN
	stepRelease
	stepMove
	stepSealed
)

var steps = [stepSealed]placement.Task{
	stepAP:      {Type: storiface.TTAddPiece, Writes: unsealed},
	stepPC1:     {Type: storiface.TTPreCommit1, Reads: unsealed, Writes: replica},
	stepPC2:     {Type: storiface.TTPreCommit2, Reads: replica},
	stepC1:      {Type: storiface.TTCommit1, Reads: replica, InPlace: true},
	stepC2:      {Type: storiface.TTCommit2},
	stepFIN:     {Type: storiface.TTFinalize, Reads: storiface.FTCache, InPlace: true},
	stepRelease: {Type: storiface.TTFinalizeUnsealed, Reads: unsealed, InPlace: true},
	stepMove:    {Type: storiface.TTFetch, Reads: replica, Store: true},
}

type sector struct {
	number abi.SectorNumber
	step   int
	// job is nil while it waits for its seed, and once it is sealed.
	job   *job
	begun bool
	// files has its unsealed file and its replica, whose two files stay together.
	files [2]files
}

type files struct {
	disk  *disk
	bytes int64
}

var fileGroups = [2]storiface.SectorFileType{unsealed, replica}

var (
	errSourceGone = errors.New("the source has gone")
	errFilesLost  = errors.New("its files were lost")
)

func (s *simulation) submit(sec *sector) {
	j := &job{sector: sec, task: steps[sec.step], submitted: s.now}
	s.serial++
	binary.BigEndian.PutUint64(j.task.ID[:], s.serial)
	j.task.Sector = storiface.SectorRef{ID: abi.SectorID{Number: sec.number}, ProofType: s.fleet.Proof()}
	sec.job = j
	s.core.Submit(j.task, j)
}

// finished goes on to a sector's next step, or after an error to the latest one that has its files.
func (s *simulation) finished(j *job, err error) {
	sec := j.sector
	sec.job = nil
	if err == nil {
		sec.step++
	}
	switch {
	case err == nil && sec.step == stepSealed:
		s.result.Sealed++
		s.inFlight--
	case err == nil && sec.step == stepC1:
		s.after(s.fleet.SeedWait, func() { s.resume(sec) })
	default:
		s.resume(sec)
	}
}

func (s *simulation) resume(sec *sector) {
	hasUnsealed, hasReplica := sec.files[0].disk != nil, sec.files[1].disk != nil
	switch {
	case sec.step > stepAP && !hasReplica && !hasUnsealed:
		sec.step = stepAP
	case sec.step > stepPC1 && !hasReplica:
		sec.step = stepPC1
	case sec.step == stepRelease && !hasUnsealed:
		sec.step = stepMove
	}
	s.submit(sec)
}

// giveUp follows the worker timeout: the files on that box no longer count.
func (s *simulation) giveUp(b *box) {
	b.lost = true
	for _, sec := range s.sectors {
		for i, group := range fileGroups {
			if d := sec.files[i].disk; d == nil || d.box != b || sec.step == stepSealed {
				continue
			}
			if sec.job != nil && (sec.job.task.Reads.Has(group) || group == replica) {
				s.core.Cancel(sec.job.task.ID, errFilesLost)
			}
			s.put(sec, i, files{})
		}
	}
}

// put replaces a group of a sector's files, and tells the core.
func (s *simulation) put(sec *sector, group int, next files) {
	if old := sec.files[group]; old.disk != nil {
		s.take(old.disk, -old.bytes)
	}
	sec.files[group] = next
	if next.disk != nil {
		s.take(next.disk, next.bytes)
	}
	holders := placement.Holders{}
	for i, f := range sec.files {
		for _, fileType := range fileGroups[i].Each() {
			if f.disk != nil {
				holders[fileType] = []storiface.PathID{f.disk.config.ID}
			}
		}
	}
	s.core.SetFiles(abi.SectorID{Number: sec.number}, holders)
}
