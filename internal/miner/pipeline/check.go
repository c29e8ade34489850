package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/miner/workers"
	"github.com/sealyard/sealyard/storiface"
)

// Check examines every copy of a sector's stored files. A quick check reads none of them.
func (p *Pipeline) Check(ctx context.Context, number abi.SectorNumber, quick bool) (api.SectorCheck, error) {
	if !quick {
		if err := p.identifyCopies(ctx, number); err != nil {
			return api.SectorCheck{}, err
		}
	}
	record, err := p.snapshot(number)
	if err != nil {
		return api.SectorCheck{}, err
	}
	if record.Chain != nil {
		return api.SectorCheck{}, errAtLotus(record)
	}
	if record.Stored == storiface.FTNone {
		return api.SectorCheck{}, fmt.Errorf("sector %d has no stored files yet: it is in %s", number, stateOf(record))
	}
	check := api.SectorCheck{Number: number, OK: true}
	for _, file := range record.Stored.Each() {
		found := p.checkFile(ctx, record, file, quick)
		spare := slices.ContainsFunc(found, func(f api.FileCheck) bool { return f.Status == api.FileGood })
		for _, f := range found {
			if f.Status != api.FileGood && f.Status != api.FilePresent {
				f.Remedy, check.OK = remedy(record, file, f, spare), false
			}
			check.Files = append(check.Files, f)
		}
	}
	return check, ctx.Err()
}

func (p *Pipeline) checkFile(ctx context.Context, record model.Record, file storiface.SectorFileType, quick bool) (found []api.FileCheck) {
	for _, c := range p.copies(record.Number, file) {
		f := api.FileCheck{File: file.String(), Path: c.ID}
		f.Status, f.Detail = p.checkCopy(ctx, record, file, c.ID, quick)
		found = append(found, f)
	}
	if found != nil {
		return found
	}
	return []api.FileCheck{p.checkUnlisted(record, file)}
}

// checkUnlisted is the finding for a file where no listed copy tells more.
func (p *Pipeline) checkUnlisted(record model.Record, file storiface.SectorFileType) api.FileCheck {
	for _, id := range record.Locations[file] {
		if !p.inReach(id) {
			return api.FileCheck{File: file.String(), Path: id, Status: api.FileUnreachable, Detail: "the path is not attached, or is failing"}
		}
	}
	return api.FileCheck{File: file.String(), Status: api.FileMissing, Detail: "no attached path holds it"}
}

func (p *Pipeline) checkCopy(ctx context.Context, record model.Record, file storiface.SectorFileType, id storiface.PathID, quick bool) (api.FileStatus, string) {
	want := record.Checksums[file]
	size, err := p.Remote.Size(ctx, id, p.id(record.Number), file)
	isReplica := file == storiface.FTSealed || file == storiface.FTUpdate
	if err == nil && isReplica && size != int64(p.SectorSize) {
		return api.FileDamaged, fmt.Sprintf("it has %d bytes, and should have %d", size, p.SectorSize)
	}
	var sum string
	if err == nil && !quick && want != "" {
		sum, err = p.Remote.Checksum(ctx, id, p.id(record.Number), file)
	}
	switch {
	case transfer.Missing(err) != storiface.FTNone:
		return api.FileMissing, "the path no longer has it"
	case err != nil:
		return api.FileUnreachable, describe(err)
	case want == "":
		return api.FilePresent, "no checksum was recorded for it"
	case quick:
		return api.FilePresent, ""
	case sum != want:
		return api.FileDamaged, "its checksum differs from the one taken when it was stored"
	}
	return api.FileGood, ""
}

func remedy(record model.Record, file storiface.SectorFileType, found api.FileCheck, spare bool) string {
	switch {
	case found.Status == api.FileUnreachable:
		return "start the worker that has the path, or mend its mount, and check again"
	case spare:
		return "another copy is good: delete this one, and run `storage redeclare` on its host"
	case file == unsealed:
		return fmt.Sprintf("run `miner sectors release-unsealed %d --wait`, then `miner sectors unseal %[1]d`", record.Number)
	case file == sectorKey && isUpdated(record):
		return fmt.Sprintf("run `miner sectors release-key %d`, then `miner sectors regen-key %[1]d`", record.Number)
	}
	advice := fmt.Sprintf("restore a backup with `miner sectors download %d --replace --%s URL`", record.Number, file)
	if hasData(record) && record.Stored.Has(unsealed) {
		advice += fmt.Sprintf("; without one, save the data with `miner sectors read %d` and seal it again", record.Number)
	}
	return advice
}

// deleteDamaged deletes the copies of a sector's files that are shown to be missing or damaged.
func (p *Pipeline) deleteDamaged(ctx context.Context, number abi.SectorNumber, files storiface.SectorFileType) error {
	record, err := p.snapshot(number)
	if err == nil {
		err = checkAtRest(record)
	}
	if err != nil {
		return err
	}
	doomed := map[storiface.PathID]storiface.SectorFileType{}
	for _, file := range files.Each() {
		for _, f := range p.checkFile(ctx, record, file, false) {
			if f.Status != api.FileDamaged && f.Status != api.FileMissing {
				return fmt.Errorf("the %s file on path %s is %s, so it is not replaced", file, f.Path, f.Status)
			}
			doomed[f.Path] |= file
		}
	}
	for id, types := range doomed {
		if _, reach := p.Fleet.Host(id); reach == workers.Live {
			why := transfer.Removal{Reason: "it is damaged, and the operator replaces it with a download"}
			err = errors.Join(err, p.deleteAt(ctx, number, id, types, why))
		}
	}
	return err
}
