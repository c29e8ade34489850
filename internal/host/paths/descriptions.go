package paths

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

// descriptionsDir has a directory for each thousand sector numbers, so that finding one sector's
// descriptions takes a short listing. Lotus looks only into the directories of its file types.
const (
	descriptionsDir       = "descriptions"
	descriptionsPerFolder = 1000
	// maxDescription has room for 4,096 files with long names.
	maxDescription = 16 << 20
)

func (p *localPath) descriptionsOf(sector abi.SectorID) string {
	return filepath.Join(p.dir, descriptionsDir, fmt.Sprint(sector.Number/descriptionsPerFolder*descriptionsPerFolder))
}

// onPath does some work on one of this host's paths, unless that is not mounted or hangs.
func (l *Local) onPath(ctx context.Context, id storiface.PathID, work func(context.Context, *localPath) error) error {
	p := l.path(id)
	if p == nil {
		return fmt.Errorf("this daemon has no path %.128q", id)
	}
	return p.mount.attend(ctx, hangLimit, func(ctx context.Context) error {
		if err := p.checkMounted(); err != nil {
			return err
		}
		return work(ctx, p)
	})
}

// Descriptions lists the names of those on a path that can be read.
func (l *Local) Descriptions(ctx context.Context, id storiface.PathID) ([]string, error) {
	var names []string
	err := l.onPath(ctx, id, func(_ context.Context, p *localPath) error {
		found, err := fs.Glob(os.DirFS(p.dir), descriptionsDir+"/*/*.json")
		for _, name := range found {
			if _, err := readDescription(filepath.Join(p.dir, name)); err == nil {
				names = append(names, filepath.Base(name))
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

// Describe writes those of some descriptions that a path lacks, or has damaged.
func (l *Local) Describe(ctx context.Context, id storiface.PathID, descriptions []storiface.Description) error {
	return l.onPath(ctx, id, func(ctx context.Context, p *localPath) error {
		for _, d := range descriptions {
			commR, err := cid.Decode(d.Latest().CommR) // which makes it safe in a name
			if err := cmp.Or(err, ctx.Err(), l.permit()); err != nil {
				return err
			}
			name := filepath.Join(p.descriptionsOf(d.Sector), storiface.DescriptionName(d.Sector, commR.String()))
			if _, err := readDescription(name); err == nil {
				continue
			}
			if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
				return err
			}
			if err := writeJSON(name, d); err != nil {
				return err
			}
		}
		return nil
	})
}

// Find says what a path has under a sector's name.
func (l *Local) Find(ctx context.Context, id storiface.PathID, sector abi.SectorID) (storiface.OnPath, error) {
	var found storiface.OnPath
	err := l.onPath(ctx, id, func(_ context.Context, p *localPath) error {
		for _, fileType := range storiface.FTAll.Each() {
			if !absent(sectorfile.ID{Sector: sector, Type: fileType}.In(p.dir)) {
				found.Files |= fileType
			}
		}
		return p.readDescriptions(sector, &found)
	})
	if err != nil {
		return storiface.OnPath{}, err
	}
	return found, nil
}

func (p *localPath) readDescriptions(sector abi.SectorID, into *storiface.OnPath) error {
	entries, err := os.ReadDir(p.descriptionsOf(sector))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), storiface.SectorName(sector)+".") || filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		name := filepath.Join(p.descriptionsOf(sector), entry.Name())
		if d, err := readDescription(name); err != nil {
			into.Unreadable = append(into.Unreadable, fmt.Sprintf("%s: %v", name, err))
		} else {
			into.Descriptions = append(into.Descriptions, d)
		}
	}
	return err
}

func readDescription(name string) (d storiface.Description, _ error) {
	file, err := os.Open(name)
	if err != nil {
		return d, err
	}
	defer file.Close()
	text, err := transfer.ReadAtMost(file, maxDescription)
	if err != nil {
		return d, err
	}
	return d, json.Unmarshal(text, &d)
}

// ProveStored answers challenges from the files on given paths, which need not be listed, and drops the proof.
func (l *Local) ProveStored(ctx context.Context, request storiface.StoredProof) error {
	on := pairing{l.path(request.Replica), l.path(request.Cache)}
	if on.replica == nil || on.cache == nil {
		return fmt.Errorf("a proof needs one daemon that has both path %.128q, with the replica, and path %.128q, with its cache", request.Replica, request.Cache)
	}
	_, err := l.proveFrom(ctx, PoStRequest{Miner: request.Miner, Sector: request.Sector, ProofType: request.ProofType}, on)
	return err
}

// HoldsRanges reports whether the unsealed file on a path, which need not be listed, has all of some ranges.
func (l *Local) HoldsRanges(ctx context.Context, id storiface.PathID, sector storiface.SectorRef, ranges []storiface.Range) (bool, error) {
	size, err := sector.ProofType.SectorSize()
	if err != nil {
		return false, err
	}
	errLacks := errors.New("it lacks a range")
	err = l.onPath(ctx, id, func(_ context.Context, p *localPath) error {
		for _, r := range ranges {
			held, err := piece.Holds(sectorfile.ID{Sector: sector.ID, Type: storiface.FTUnsealed}.In(p.dir), size, r.Offset, r.Size)
			if !held {
				return cmp.Or(err, errLacks)
			}
		}
		return nil
	})
	if errors.Is(err, errLacks) {
		return false, nil
	}
	return err == nil, err
}
