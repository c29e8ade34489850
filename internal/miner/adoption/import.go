package adoption

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/storiface"
)

// An Importer has the sectors that lie on the paths count as stored. It writes to no sector's file.
type Importer struct {
	Cluster
	// Checksum reads a copy. Like are the checksums that it may be compared with.
	Checksum func(ctx context.Context, id storiface.PathID, sector abi.SectorID, file storiface.SectorFileType, like ...string) (string, error)
}

// Import checks one sector's files against its description, and stores its record.
func (i *Importer) Import(ctx context.Context, number abi.SectorNumber, request api.ImportRequest) (api.Imported, error) {
	old := i.Sectors.Record(number)
	remade := i.remadeCaches(old)
	if err := i.checkRecord(old, remade); err != nil {
		return api.Imported{}, err
	}
	found, err := i.survey(ctx, number, old)
	if err != nil {
		return api.Imported{}, err
	}
	if found.holders(anyReplica, "") == nil && !request.Lost {
		return api.Imported{}, fmt.Errorf("no long-term path in reach has a replica named %s: --lost takes the sector in to be rebuilt", storiface.SectorName(i.id(number)))
	}
	if found.descriptions == nil && request.FromLotus == nil {
		i.searchElsewhere(ctx, number, found)
	}
	candidates, err := i.candidates(ctx, found, old, request.FromLotus)
	if err != nil {
		return api.Imported{}, err
	}
	var refusals []error
	for _, d := range candidates {
		t := &trial{Importer: i, survey: found, ImportRequest: request, description: d, record: recordOf(d), old: old, remade: remade}
		result, err := t.run(ctx, number)
		if err == nil {
			return result, nil
		}
		refusals = append(refusals, err)
	}
	return api.Imported{}, oneline.Join(refusals...)
}

// checkRecord refuses to replace one whose stored files cannot all be looked at, since the new one would lack those.
// After a rebuild the old paths are gone for good, so the trial requires each stored file elsewhere instead.
func (i *Importer) checkRecord(old *sector.Record, remade storiface.SectorFileType) error {
	if old == nil {
		return nil
	}
	if err := old.CheckImportable(); err != nil || remade != storiface.FTNone {
		return err
	}
	for _, file := range old.Stored.Each() {
		for _, id := range old.Locations[file] {
			if !i.Sectors.InReach(id) {
				return fmt.Errorf("the miner knows it, and its %s file is on path %s, which is out of reach", file, id)
			}
		}
	}
	return nil
}

// candidates gives the descriptions to try. That of an update rules out the one from before it, since the chain no longer takes the old replica.
func (i *Importer) candidates(ctx context.Context, found *survey, old *sector.Record, given *storiface.Description) (chosen []storiface.Description, _ error) {
	if given != nil {
		return []storiface.Description{*given}, nil
	}
	all := found.descriptions
	if old != nil && !old.InFlow() {
		own, err := describe(ctx, i.Actor, old, i.Store)
		if err != nil {
			return nil, err
		}
		all = append(all, own)
	}
	for _, d := range all {
		outdated := d.Update == nil && slices.ContainsFunc(all, func(other storiface.Description) bool { return other.CommR == d.CommR && other.Update != nil })
		if !outdated && !slices.ContainsFunc(chosen, func(other storiface.Description) bool { return other.Latest().CommR == d.Latest().CommR }) {
			chosen = append(chosen, d)
		}
	}
	switch {
	case chosen != nil:
		return chosen, nil
	case found.remarks != nil:
		return nil, fmt.Errorf("its description cannot be read: %s", strings.Join(found.remarks, "; "))
	}
	return nil, errors.New("no description lies beside it: if a lotus-miner knows it, give --from-lotus")
}

// A trial is the attempt to import the files under one description.
type trial struct {
	*Importer
	*survey
	api.ImportRequest
	description storiface.Description
	// record grows with each file that passes. old is nil for a number that is new to the miner.
	record sector.Record
	old    *sector.Record
	// remade are the caches that need not match the checksums in old.
	remade  storiface.SectorFileType
	leftOut []string
}

func (t *trial) run(ctx context.Context, number abi.SectorNumber) (api.Imported, error) {
	result := api.Imported{Number: number, CommR: t.description.Latest().CommR, Files: map[string]storiface.PathID{}}
	if err := checkDescription(t.description, t.id(number), t.SectorSize); err != nil {
		return result, fmt.Errorf("its description is wrong: %w", err)
	}
	if t.description.Update != nil {
		t.record.Stored = storiface.FTUpdate // which makes it an updated sector
	}
	if old := t.old; old != nil {
		if err := old.CheckSameSector(&t.record); err != nil {
			return result, err
		}
		isComplete := hasChecksums(old) && t.remade == storiface.FTNone
		if result.Known = old.Stored != storiface.FTNone && old.LatestCommR() == result.CommR && (t.Quick || t.Lost || isComplete); result.Known {
			return result, nil
		}
	}
	if err := t.takeFiles(ctx); err != nil {
		return result, err
	}
	if t.remade != storiface.FTNone && t.old.Stored&^t.record.Stored != storiface.FTNone {
		return result, fmt.Errorf("the miner knows it, and no path in reach has a whole %s file of it", t.old.Stored&^t.record.Stored)
	}
	for file, locations := range t.record.Locations {
		result.Files[file.String()] = locations[0]
	}
	result.LeftOut = slices.Concat(t.leftOut, t.unused())
	t.record.Custody.FromLotus = t.FromLotus != nil || (t.old != nil && t.old.Chain != nil)
	if t.DryRun {
		return result, nil
	}
	return result, t.Sectors.Import(ctx, t.record)
}

// takeFiles requires the replica that is proven. The sector can do without the rest.
func (t *trial) takeFiles(ctx context.Context) error {
	d := t.description
	home, err := t.takeReplica(ctx, *d.Latest(), d.Update != nil)
	if _, wrong := errors.AsType[mismatch](err); wrong && t.Lost {
		t.takeAsLost(err)
		err = nil
	}
	if err != nil {
		return err
	}
	if d.Update != nil {
		if err := t.takeKey(ctx, home); err != nil {
			return err
		}
	}
	return t.takeUnsealed(ctx, home)
}

// takeKey takes what an updated sector has left of its first replica. Lotus deletes the sealed file, and keeps its cache.
func (t *trial) takeKey(ctx context.Context, home storiface.PathID) error {
	if t.holders(storiface.FTSealed, "") != nil {
		_, err := t.takeReplica(ctx, t.description.Replica, false)
		if _, wrong := errors.AsType[mismatch](err); !wrong {
			return err
		}
		t.leftOut = append(t.leftOut, "its sector key: "+err.Error())
	}
	if sum := t.description.Checksum; sum != "" {
		t.record.Custody.Released = sector.Checksums{storiface.FTSealed: sum}
	}
	if caches := t.holders(storiface.FTCache, home); caches != nil {
		return t.take(ctx, storiface.FTCache, caches[0], "")
	}
	return nil
}

// takeUnsealed passes over a file that lies beside another replica of the same name, and one that Lotus has kept only in part.
func (t *trial) takeUnsealed(ctx context.Context, home storiface.PathID) error {
	var ranges []storiface.Range
	for _, p := range t.record.DataPieces() {
		ranges = append(ranges, storiface.Range{Offset: p.Offset.Unpadded(), Size: p.Size.Unpadded()})
	}
	for _, id := range t.holders(storiface.FTUnsealed, home) {
		if id != home && t.files[id].Has(anyReplica) && !slices.Contains(t.record.UsedPaths, id) {
			continue
		}
		host, err := t.HostOf(id)
		if err != nil {
			return err
		}
		whole, err := host.StoredHolds(ctx, id, storiface.SectorRef{ID: t.description.Sector, ProofType: t.record.ProofType}, ranges)
		if whole {
			return t.take(ctx, storiface.FTUnsealed, id, "")
		} else if errors.Is(err, api.ErrUnreachable) || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		t.leftOut = append(t.leftOut, fmt.Sprintf("the unsealed file on path %s: %v", id, cmp.Or(err, errors.New("it lacks some of the pieces"))))
		t.files[id] &^= storiface.FTUnsealed
	}
	return nil
}

// take has a file count, unless it differs from a checksum that is known.
func (t *trial) take(ctx context.Context, file storiface.SectorFileType, id storiface.PathID, want string) error {
	if t.remade != storiface.FTNone && !t.remade.Has(file) && t.old.LatestCommR() == t.description.Latest().CommR {
		want = cmp.Or(want, t.old.Checksums[file]) // or damage would become the new checksum
	}
	sum := want
	if !t.Quick && !t.DryRun {
		var err error
		if sum, err = t.Checksum(ctx, id, t.description.Sector, file, want); err != nil {
			return err
		}
	}
	if want != "" && sum != want {
		remedy := "--lost takes the sector in to be rebuilt"
		if t.remade != storiface.FTNone {
			remedy = "rebuild the sector again"
		}
		return mismatch{fmt.Errorf("the %s file on path %s differs from its checksum: %s", file, id, remedy)}
	}
	r := &t.record
	r.Stored, r.Locations[file] = r.Stored|file, []storiface.PathID{id}
	if sum != "" {
		r.Checksums[file] = sum
	}
	if !slices.Contains(r.UsedPaths, id) {
		r.UsedPaths = append(r.UsedPaths, id)
	}
	return nil
}

func (t *trial) unused() (remarks []string) {
	for _, id := range t.paths {
		for _, file := range (t.files[id] & sector.AllFiles).Each() {
			switch {
			case t.record.IsLocation(id, file):
			case t.record.Stored.Has(file):
				remarks = append(remarks, fmt.Sprintf("the %s file on path %s: another copy counts", file, id))
			default:
				remarks = append(remarks, fmt.Sprintf("the %s file on path %s: the description does not account for it", file, id))
			}
		}
	}
	return remarks
}
