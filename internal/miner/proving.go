package miner

import (
	"context"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/miner/post"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/storiface"
)

func (m *miner) provingAPI() api.Proving {
	prover := &post.Prover{
		Actor: m.identity.Actor, Scheduler: m.scheduler,
		Sealed: m.provableSectors, Worker: m.postWorker, Read: m.local.VanillaPoSt,
		Execute: m.scratch.Run,
		Key:     func(circuit params.Circuit) params.Set { return circuit.Find(m.identity.SectorSize, params.Verifying) },
	}
	return prover.API()
}

func (m *miner) provableSectors(ctx context.Context) ([]post.Sector, error) {
	sectors, err := m.attachedSectors(ctx)
	if err != nil {
		return nil, err
	}
	for _, replica := range m.pipeline.Provable() {
		sectors[replica.Sector.ID.Number] = post.Sector{PostSectorChallenge: storiface.PostSectorChallenge{
			SealProof: replica.Sector.ProofType, SectorNumber: replica.Sector.ID.Number, SealedCID: replica.CommR, Update: replica.Updated,
		}}
	}
	return slices.Collect(maps.Values(sectors)), nil
}

// attachedSectors are those in the miner's own long-term paths that it has no
// record of, as in a path that Lotus wrote.
func (m *miner) attachedSectors(ctx context.Context) (map[abi.SectorNumber]post.Sector, error) {
	declared, err := m.index.API().StorageList(ctx)
	if err != nil {
		return nil, err
	}
	found := map[abi.SectorNumber]map[storiface.SectorFileType][]string{}
	for _, path := range m.local.Paths() {
		for _, decl := range declared[path.ID] {
			if !path.CanStore || decl.Miner != m.identity.Actor {
				continue
			}
			if found[decl.Number] == nil {
				found[decl.Number] = map[storiface.SectorFileType][]string{}
			}
			for _, file := range decl.SectorFileType.Each() {
				found[decl.Number][file] = append(found[decl.Number][file], path.LocalPath)
			}
		}
	}
	const anyState = ""
	for _, number := range m.pipeline.InState(anyState, 0, math.MaxInt) {
		delete(found, number)
	}

	sectors := map[abi.SectorNumber]post.Sector{}
	for number, dirs := range found {
		sector := post.Sector{PostSectorChallenge: storiface.PostSectorChallenge{SealProof: sealProofOf(m.identity.SectorSize), SectorNumber: number}}
		cache := sectorfile.ID{Sector: abi.SectorID{Miner: m.identity.Actor, Number: number}, Type: storiface.FTCache}
		if dirs[storiface.FTUpdate] != nil {
			sector.Update, cache.Type = true, storiface.FTUpdateCache
		} else if dirs[storiface.FTSealed] == nil {
			continue
		}
		sector.Cache = cacheWithRoots(cache, dirs[cache.Type])
		sectors[number] = sector
	}
	return sectors, nil
}

// cacheWithRoots names the first copy of a cache that has a whole p_aux, on a path
// that answers. The CommRs of all sectors are read in one child, which a dead mount would stop.
func cacheWithRoots(cache sectorfile.ID, dirs []string) string {
	const rootsSize = 64
	for _, dir := range dirs {
		info, err := paths.Read(dir, func(dir string) (os.FileInfo, error) { return os.Stat(filepath.Join(cache.In(dir), "p_aux")) })
		if err == nil && info.Size() == rootsSize {
			return cache.In(dir)
		}
	}
	return ""
}

// sealProofOf may pick any of the size, since a PoSt is the same for all.
func sealProofOf(size abi.SectorSize) abi.RegisteredSealProof {
	proof := abi.RegisteredSealProof_StackedDrg2KiBV1_1
	for proof < abi.RegisteredSealProof_StackedDrg64GiBV1_1 && abi.SealProofInfos[proof].SectorSize != size {
		proof++
	}
	return proof
}

func (m *miner) postWorker(session uuid.UUID) (*api.Worker, string, error) {
	identity, err := m.fleet.Identify(session)
	if err != nil {
		return nil, "", err
	}
	worker, err := m.fleet.Worker(session)
	return worker, identity.Name, err
}
