package miner

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/miner/index"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// blockDelay is mainnet's, in seconds. Lotus's Version has the field.
	blockDelay = 30
	// shutdownDelay lets the reply to Shutdown out before the miner goes.
	shutdownDelay = 100 * time.Millisecond
)

func (m *miner) newServer() *api.Server {
	table := api.Guard(m.api(), m.permit)
	// A worker takes any error from this method for a verdict on the token.
	table.AuthVerify = m.access.api().AuthVerify
	server := api.NewServer(table, m.verifyToken)
	server.Ready = func(context.Context) error { return m.db.Held() }
	// The miner's paths hold sealed sectors, which no worker has a reason to delete.
	server.Handle("DELETE /remote/", m.local.Handler(), api.RoleDispatch)
	server.Handle("/remote/", m.local.Handler(), api.RoleWorker, api.RoleDispatch)
	server.Handle(api.PieceRoute, m.finder.SectorHandler())
	server.Handle(api.GatewayRoute, m.finder.Gateway(), api.RoleRetrieve)
	server.Handle("GET "+api.BackupRoute, http.HandlerFunc(m.serveBackup))
	server.Handle(api.HandOverRoute, m.pipeline.ChainHandler(), api.RoleAnyone)
	m.observer.serve(server, m, table, m.verifyToken)
	return server
}

// verifyToken lets nobody in once the miner is deposed.
func (m *miner) verifyToken(ctx context.Context, token string) ([]api.Permission, error) {
	if err := m.db.Held(); err != nil {
		return nil, fmt.Errorf("%w: %w", api.ErrUnreachable, err)
	}
	return m.access.verify(ctx, token)
}

func (m *miner) api() *api.Miner {
	return &api.Miner{
		Auth:      m.access.api(),
		Chain:     api.Chain{ChainStatus: m.pipeline.ChainStatus, ChainPause: m.pipeline.Pause, ChainForget: m.forgetChain},
		Fleet:     m.fleetAPI(),
		Sectors:   m.sectorsAPI(),
		Pieces:    m.piecesAPI(),
		Standings: m.standings.API(m.cordonCluster()),
		Overview:  m.overviewAPI(),
		Proving:   m.provingAPI(),
		Planning:  m.planningAPI(),
		Trash:     api.Trash{TrashList: m.pipeline.Trash, TrashRestore: m.pipeline.RestoreTrash, TrashEmpty: m.pipeline.EmptyTrash},
		Logs:      api.ProcessLogs(),
		Upkeep:    m.upkeepAPI(),
		Index:     m.vettedIndex(),
		Returns:   m.pipeline.Returns(),

		Version: func(context.Context) (api.Version, error) {
			return api.Version{Version: build.Version, APIVersion: build.MinerAPIVersion, BlockDelay: blockDelay, Agent: build.Agent}, nil
		},
		Session:         func(context.Context) (uuid.UUID, error) { return m.session, nil },
		ActorAddress:    m.actorAddress,
		ActorSectorSize: m.actorSectorSize,
		MinerInfo:       m.info,
		MinerStatus:     m.status,
		Shutdown:        func(context.Context) error { time.AfterFunc(shutdownDelay, m.shutDown); return nil },

		StorageLocal:          func(context.Context) (map[storiface.PathID]string, error) { return m.local.Dirs(), nil },
		StorageAddLocal:       m.thenCheckMover(m.paths.Attach),
		StorageDetachLocal:    m.thenCheckMover(m.paths.Detach),
		StorageRedeclareLocal: m.local.Redeclare,
		StorageOnlyCopies:     m.local.OnlyCopies,
		StorageStat:           func(_ context.Context, id storiface.PathID) (storiface.FsStat, error) { return m.index.Stat(id) },
	}
}

// vettedIndex is the index as hosts see it: the pipeline vets what they declare. It may be made before the pipeline is.
func (m *miner) vettedIndex() api.Index {
	vetted := index.WithDeclare(m.index.API(), func(ctx context.Context, path storiface.PathID, id abi.SectorID, files storiface.SectorFileType, primary bool) error {
		return m.pipeline.Declare(ctx, path, id, files, primary)
	})
	vetted.StorageDropSector = func(ctx context.Context, path storiface.PathID, id abi.SectorID, files storiface.SectorFileType) error {
		return m.pipeline.Drop(ctx, path, id, files)
	}
	vetted.StorageCallState = func(ctx context.Context, call storiface.CallID) (api.CallState, error) {
		return m.pipeline.CallState(ctx, call)
	}
	return vetted
}

func (m *miner) actorAddress(context.Context) (address.Address, error) {
	return address.NewIDAddress(uint64(m.identity.Actor))
}

func (m *miner) actorSectorSize(_ context.Context, actor address.Address) (abi.SectorSize, error) {
	if id, err := address.IDFromAddress(actor); err != nil || abi.ActorID(id) != m.identity.Actor {
		return 0, fmt.Errorf("this miner is f0%d, and knows no other actor", m.identity.Actor)
	}
	return m.identity.SectorSize, nil
}

func (m *miner) info(context.Context) (api.MinerInfo, error) {
	return api.MinerInfo{
		Address: m.self.Host(), LoopbackOnly: m.address.Addr().IsLoopback(), TLS: m.config.TLS != nil,
		SectorSize: m.identity.SectorSize, Key: m.keyStatus(),
	}, nil
}

func (m *miner) status(ctx context.Context) (api.MinerStatus, error) {
	warnings, err := m.chainWarnings(ctx)
	return api.MinerStatus{Sectors: m.pipeline.Census(), Warnings: append(warnings, m.upkeepWarnings()...)}, err
}

func (m *miner) thenCheckMover(change func(context.Context, string) error) func(context.Context, string) error {
	return func(ctx context.Context, dir string) error {
		defer m.scheduler.CheckWorker(m.session)
		return change(ctx, dir)
	}
}
