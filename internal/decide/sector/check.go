package sector

import (
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// Check examines every copy of a sector's stored files, for Reply.Checks. A quick one reads none of them.
type Check struct{ Quick bool }

// A FileCheck is the state of one copy. Path is empty for a file without any.
type FileCheck struct {
	File   storiface.SectorFileType
	Path   storiface.PathID
	Status FileStatus
	// Detail explains the status. Remedy says what to do about a bad one, and is empty for any other.
	Detail, Remedy string
}

// A FileStatus is a check's finding, in the API's words.
type FileStatus string

// The findings. A copy is present if it is there, but was not compared with a checksum.
const (
	FileGood        FileStatus = "good"
	FilePresent     FileStatus = "present"
	FileDamaged     FileStatus = "damaged"
	FileMissing     FileStatus = "missing"
	FileUnreachable FileStatus = "unreachable"
)

func (f FileCheck) passes() bool { return f.Status == FileGood || f.Status == FilePresent }

func (o Check) carryOut(c *command) error {
	if o.Quick {
		return c.inTurn(func() error { return o.examine(c) })
	}
	return c.onFiles(c.identifyCopies, func() error { return o.examine(c) })
}

func (o Check) examine(c *command) error {
	r := c.sector.record
	switch err := r.Exists(); {
	case err != nil:
		return err
	case r.Chain != nil:
		return r.errAtLotus()
	case r.Stored == noFiles:
		return fmt.Errorf("sector %d has no stored files yet: it is in %s", r.Number, r.State())
	}
	c.reply.Checks = nil
	for _, file := range r.Stored.Each() {
		found := []FileCheck{{File: file, Status: FileMissing, Detail: "it is being rebuilt"}}
		if !r.rebuilt().Has(file) {
			found = c.checkFile(file, o.Quick)
		}
		hasGood := slices.ContainsFunc(found, func(f FileCheck) bool { return f.Status == FileGood })
		for _, f := range found {
			if !f.passes() {
				f.Remedy = c.sector.remedy(f, hasGood)
			}
			c.reply.Checks = append(c.reply.Checks, f)
		}
	}
	return nil
}

func (q *inquiry) checkFile(file storiface.SectorFileType, quick bool) (found []FileCheck) {
	for _, c := range q.sector.listed(file) {
		found = append(found, q.checkCopy(c, quick))
	}
	if found == nil {
		return []FileCheck{q.sector.checkUnlisted(file)}
	}
	return found
}

// checkUnlisted is the finding for a file where no listed copy tells more.
func (s *state) checkUnlisted(file storiface.SectorFileType) FileCheck {
	for _, id := range s.record.Locations[file] {
		if !s.inReach(id) {
			return FileCheck{File: file, Path: id, Status: FileUnreachable, Detail: "the path is not attached, or is failing"}
		}
	}
	return FileCheck{File: file, Status: FileMissing, Detail: "no attached path holds it"}
}

// checkCopy finds a copy unreachable for as long as it waits for an answer.
func (q *inquiry) checkCopy(c fileCopy, quick bool) FileCheck {
	finding := func(status FileStatus, detail string) FileCheck {
		return FileCheck{File: c.file, Path: c.path, Status: status, Detail: detail}
	}
	want, sectorSize := q.sector.record.Checksums[c.file], q.sector.m.config.SectorSize
	found := q.look(c.path, c.file, Size)
	if found.Err == nil && c.file.Has(storiface.FTSealed|storiface.FTUpdate) && found.Size != int64(sectorSize) {
		return finding(FileDamaged, fmt.Sprintf("it has %d bytes, and should have %d", found.Size, sectorSize))
	}
	if found.Err == nil && !quick && want != "" {
		found = q.look(c.path, c.file, Checksum)
	}
	switch {
	case isMissing(found.Err):
		return finding(FileMissing, "the path no longer has it")
	case found.Err != nil:
		return finding(FileUnreachable, Describe(found.Err))
	case want == "":
		return finding(FilePresent, "no checksum was recorded for it")
	case quick:
		return finding(FilePresent, "")
	case found.Checksum != want:
		return finding(FileDamaged, "its checksum differs from the one taken when it was stored")
	}
	return finding(FileGood, "")
}

func (s *state) remedy(found FileCheck, hasGood bool) string {
	r := s.record
	switch {
	case r.rebuilt().Has(found.File):
		return fmt.Sprintf("let its rebuild end; `miner sectors cancel %d` has the old file count again", r.Number)
	case r.RemadeCaches(s.inReach).Has(found.File):
		return fmt.Sprintf("one with another checksum lies beside the replica, as after a rebuild: run `miner sectors import %d`, which takes it if it proves", r.Number)
	case found.Status == FileUnreachable:
		return "start the worker that has the path, or mend its mount, and check again"
	case hasGood:
		return "another copy is good: delete this one, and run `storage redeclare` on its box"
	case found.File == unsealed:
		return fmt.Sprintf("run `miner sectors release-unsealed %d --wait`, then `miner sectors unseal %[1]d`", r.Number)
	case found.File == sectorKey && r.IsUpdated():
		return fmt.Sprintf("run `miner sectors release-key %d`, then `miner sectors regen-key %[1]d`", r.Number)
	}
	download := fmt.Sprintf("restore a backup with `miner sectors download %d --replace --%s URL`", r.Number, found.File)
	if r.IsUpdated() && found.File == cache {
		return download
	}
	return fmt.Sprintf("run `miner sectors rebuild %d`, or %s", r.Number, download)
}
