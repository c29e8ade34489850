package miner

import (
	"github.com/sealyard/sealyard/api"
)

func (m *miner) sectorsAPI() api.Sectors {
	return api.Sectors{
		SectorSubmit: m.pipeline.Submit,
		SectorList:   m.pipeline.List,
		SectorInfo:   m.pipeline.Info,
		SectorWatch:  m.pipeline.Watch,
		SectorSeed:   m.pipeline.Seed,
		SectorVerify: m.pipeline.VerifySector,
		SectorRetry:  m.pipeline.Retry,
		SectorRemove: m.pipeline.Remove,

		SectorListBrief:       m.pipeline.ListBriefly,
		SectorRemoveWith:      m.pipeline.RemoveWith,
		SectorExpectedFinish:  m.pipeline.ExpectedFinish,
		SectorCheck:           m.scrubber.Check,
		SectorUnseal:          m.finder.UnsealSector,
		SectorReleaseUnsealed: m.pipeline.ReleaseUnsealed,
		SectorUpdate:          m.pipeline.Update,
		SectorReleaseKey:      m.pipeline.ReleaseKey,
		SectorRegenerateKey:   m.pipeline.RegenerateKey,
		SectorDownload:        m.pipeline.Download,
		SectorCancel:          m.pipeline.Cancel,
	}
}
