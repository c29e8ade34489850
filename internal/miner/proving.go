package miner

import (
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/params"
	"github.com/sealyard/sealyard/internal/proving"
	"github.com/sealyard/sealyard/storiface"
)

func (m *miner) provingAPI() api.Proving {
	prover := &proving.Prover{
		Actor: m.identity.Actor, Scheduler: m.scheduler,
		Sealed: m.provableSectors, Worker: m.postWorker, Read: m.local.VanillaPoSt,
		Execute: m.scratch.Run,
		Key:     func(circuit params.Circuit) params.Set { return circuit.Find(m.identity.SectorSize, params.Verifying) },
	}
	return prover.API()
}

func (m *miner) provableSectors() []storiface.PostSectorChallenge {
	var sectors []storiface.PostSectorChallenge
	for _, replica := range m.pipeline.Provable() {
		sectors = append(sectors, storiface.PostSectorChallenge{
			SealProof: replica.Sector.ProofType, SectorNumber: replica.Sector.ID.Number, SealedCID: replica.CommR, Update: replica.Updated,
		})
	}
	return sectors
}

func (m *miner) postWorker(session uuid.UUID) (*api.Worker, string, error) {
	identity, err := m.fleet.Identify(session)
	if err != nil {
		return nil, "", err
	}
	worker, err := m.fleet.Worker(session)
	return worker, identity.Name, err
}
