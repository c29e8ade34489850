package adoption

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

const anyReplica = storiface.FTSealed | storiface.FTUpdate

// keeps reports whether a path may hold stored files. One that takes no files at all is attached to be read.
func (c *Cluster) keeps(ctx context.Context, id storiface.PathID) bool {
	info, err := c.Index.API().StorageInfo(ctx, id)
	return err == nil && (info.CanStore || !info.CanSeal)
}

// Importable lists the sectors that have a replica in long-term storage, and no record that accounts for it.
func (c *Cluster) Importable(ctx context.Context) ([]abi.SectorNumber, error) {
	paths := slices.DeleteFunc(slices.Collect(maps.Keys(c.Index.Stats())), func(id storiface.PathID) bool { return !c.keeps(ctx, id) })
	// The index lacks the files that a record takes for another sector's.
	numbers := c.Sectors.InState("", 0, math.MaxInt)
	for _, id := range c.Index.SectorsOn(paths) {
		if id.Miner == c.Actor && c.Sectors.Record(id.Number) == nil {
			numbers = append(numbers, id.Number)
		}
	}
	slices.Sort(numbers)
	return append([]abi.SectorNumber{}, slices.DeleteFunc(numbers, func(number abi.SectorNumber) bool {
		record, listed := c.Sectors.Record(number), c.Index.Holders(c.id(number))
		var found storiface.SectorFileType
		for _, id := range paths {
			found |= listed[id]
			if record != nil {
				found |= record.Custody.Foreign[id]
			}
		}
		return !found.Has(anyReplica) || c.accountsFor(record, found)
	})...), nil
}

// accountsFor reports whether an import could add nothing to a record, given the files that there are.
func (c *Cluster) accountsFor(r *sector.Record, found storiface.SectorFileType) bool {
	switch {
	case r == nil:
		return false
	case r.CheckImportable() != nil:
		return true
	case r.InFlow():
		return r.Error != sector.GoneBackCause // or else it has failed by itself, and is for `sectors retry`
	case c.remadeCaches(r) != storiface.FTNone:
		return false
	}
	// Without any location, a record is that of a lost replica, and waits for a rebuild.
	return r.Stored != storiface.FTNone && (hasChecksums(r) || replicaPaths(r) == nil) && (r.IsUpdated() || !found.Has(storiface.FTUpdate))
}

// remadeCaches takes nil for a number that is new to the miner.
func (c *Cluster) remadeCaches(r *sector.Record) storiface.SectorFileType {
	if r == nil {
		return storiface.FTNone
	}
	return r.RemadeCaches(c.Sectors.InReach)
}

func hasChecksums(r *sector.Record) bool {
	return !slices.ContainsFunc(r.Stored.Each(), func(file storiface.SectorFileType) bool { return r.Checksums[file] == "" })
}

// A survey is what the long-term paths have under one sector's name.
type survey struct {
	// paths has the record's own locations first.
	paths        []storiface.PathID
	files        map[storiface.PathID]storiface.SectorFileType
	descriptions []storiface.Description
	// remarks say what could not be looked at.
	remarks []string
}

func (c *Cluster) survey(ctx context.Context, number abi.SectorNumber, old *sector.Record) (*survey, error) {
	listed := c.Index.Holders(c.id(number))
	candidates := slices.Sorted(maps.Keys(listed))
	if old != nil {
		candidates = slices.Concat(replicaPaths(old), candidates, slices.Sorted(maps.Keys(old.Custody.Foreign)), old.UsedPaths)
	}
	s := &survey{files: map[storiface.PathID]storiface.SectorFileType{}}
	for _, id := range candidates {
		if slices.Contains(s.paths, id) || !c.keeps(ctx, id) {
			continue
		}
		found, err := c.find(ctx, id, number)
		switch {
		case errors.Is(err, api.ErrUnsupported) && listed[id] != storiface.FTNone:
			return nil, fmt.Errorf("path %s has files of it, which only a Sealyard worker of this release can check: run one there", id)
		case err != nil && listed[id] != storiface.FTNone:
			// To go on would leave its files out for good.
			return nil, fmt.Errorf("path %s has files of it, and cannot be read: %w", id, err)
		}
		s.paths, s.files[id] = append(s.paths, id), found.Files
		s.descriptions, s.remarks = append(s.descriptions, found.Descriptions...), append(s.remarks, found.Unreadable...)
	}
	return s, nil
}

// searchElsewhere looks on the other paths too, where a sector that was moved by hand has left its description.
func (c *Cluster) searchElsewhere(ctx context.Context, number abi.SectorNumber, s *survey) {
	for _, id := range slices.Sorted(maps.Keys(c.Index.Stats())) {
		if !slices.Contains(s.paths, id) && c.keeps(ctx, id) && c.Sectors.InReach(id) {
			found, _ := c.find(ctx, id, number) // a path that cannot tell has none of the sector's files either
			s.descriptions = append(s.descriptions, found.Descriptions...)
		}
	}
}

func (c *Cluster) find(ctx context.Context, id storiface.PathID, number abi.SectorNumber) (storiface.OnPath, error) {
	host, err := c.HostOf(id)
	if err != nil {
		return storiface.OnPath{}, err
	}
	return host.StoredFind(ctx, id, c.id(number))
}

// holders gives the paths that have a file, with a preferred one first.
func (s *survey) holders(file storiface.SectorFileType, preferred storiface.PathID) (holders []storiface.PathID) {
	for _, id := range s.paths {
		switch {
		case !s.files[id].Has(file):
		case id == preferred:
			holders = slices.Insert(holders, 0, id)
		default:
			holders = append(holders, id)
		}
	}
	return holders
}
