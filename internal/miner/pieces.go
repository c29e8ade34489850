package miner

import (
	"cmp"
	"context"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/miner/pieces"
	"github.com/sealyard/sealyard/internal/miner/retrieval"
)

func (m *miner) newShelf() *pieces.Shelf {
	shelf := &pieces.Shelf{Settings: m.config.Pieces, Actor: m.identity.Actor, SectorSize: m.identity.SectorSize, Store: m.watermark, Paths: m.local}
	shelf.SealTime, shelf.SourceTimeout = cmp.Or(shelf.SealTime, pieces.DefaultSealTime), cmp.Or(shelf.SourceTimeout, pieces.DefaultSourceTimeout)
	if m.lotus != nil {
		shelf.Chain = m.lotus
	}
	return shelf
}

func (m *miner) newFinder(ctx context.Context) *retrieval.Finder {
	config := retrieval.Config{
		Actor: m.identity.Actor, SectorSize: m.identity.SectorSize,
		Sectors: m.pipeline, Catalog: m.catalog, Paths: m.local, Cluster: m.peers(m.index.API()),
	}
	if m.lotus != nil {
		config.Lotus = &retrieval.Lotus{Hosts: transfer.Peers{Index: m.lotus.Index(), Header: m.config.Chain.LotusMiner.Header()}, Unseal: m.lotus.Unseal}
	}
	return retrieval.New(ctx, config)
}

func (m *miner) piecesAPI() api.Pieces {
	return api.Pieces{
		PieceCheck:  m.catalog.Check,
		PieceAdd:    m.catalog.Add,
		PieceUpload: m.catalog.Upload,
		PieceFlush:  m.catalog.Flush,

		PieceList:    m.catalog.List,
		PieceSummary: func(context.Context) (api.PieceSummary, error) { return m.catalog.Summary(), nil },
		PieceFind:    m.catalog.Find,

		PieceRetry:  m.catalog.Retry,
		PieceRemove: m.catalog.Remove,
		PieceUnseal: m.finder.PrepareToRead,
	}
}
