package miner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"github.com/gorilla/mux"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// blockDelay is mainnet's, in seconds. Lotus's Version has the field.
	blockDelay = 30
	// shutdownDelay lets the reply to Shutdown out before the miner goes.
	shutdownDelay = 100 * time.Millisecond
)

func (m *miner) api() *api.Miner {
	return &api.Miner{
		Index:   m.guardedIndex(),
		Returns: m.fleet.Returns(),

		Version: func(context.Context) (api.Version, error) {
			return api.Version{Version: build.Version, APIVersion: build.MinerAPIVersion, BlockDelay: blockDelay, Agent: build.Agent}, nil
		},
		Session:         func(context.Context) (uuid.UUID, error) { return m.session, nil },
		ActorAddress:    m.actorAddress,
		ActorSectorSize: m.actorSectorSize,
		MinerInfo:       m.info,
		Shutdown:        func(context.Context) error { time.AfterFunc(shutdownDelay, m.shutDown); return nil },

		AuthVerify: m.verifyToken,
		AuthNew: func(_ context.Context, permissions []api.Permission) ([]byte, error) {
			token, err := m.secret.Sign(permissions)
			return []byte(token), err
		},

		WorkerConnect: m.fleet.Connect,
		WorkerChanged: func(_ context.Context, session uuid.UUID) error { m.scheduler.CheckWorker(session); return nil },
		WorkerStats:   m.fleet.Stats,
		WorkerJobs:    m.fleet.Jobs,
		MachineList:   m.fleet.Machines,

		SealingSchedDiag: func(ctx context.Context, _ bool) (api.SchedDiag, error) { return m.fleet.Diagnose(ctx) },
		SealingAbort: func(ctx context.Context, call storiface.CallID) error {
			return m.fleet.Abort(ctx, call, m.pipeline.Abort)
		},
		SealingRemoveRequest: m.removeRequest,
		SealingWhy:           m.pipeline.Why,
		ComputeDataCid:       m.fleet.DataCid,

		StorageLocal:          func(context.Context) (map[storiface.PathID]string, error) { return m.local.Dirs(), nil },
		StorageAddLocal:       m.thenCheckMover(m.local.Attach),
		StorageDetachLocal:    m.thenCheckMover(m.local.Detach),
		StorageRedeclareLocal: m.local.Redeclare,
		StorageStat:           func(_ context.Context, id storiface.PathID) (storiface.FsStat, error) { return m.index.Stat(id) },

		SectorSubmit: m.pipeline.Submit,
		SectorList:   m.pipeline.List,
		SectorInfo:   m.pipeline.Info,
		SectorWatch:  m.pipeline.Watch,
		SectorSeed:   m.pipeline.Seed,
		SectorVerify: m.pipeline.VerifySector,
		SectorRetry:  m.pipeline.Retry,
		SectorRemove: m.pipeline.Remove,
	}
}

// guardedIndex is the index as hosts see it: the pipeline vets what they declare.
func (m *miner) guardedIndex() api.Index {
	index := m.index.API()
	index.StorageDeclareSector = m.pipeline.Declare
	return index
}

func (m *miner) verifyToken(_ context.Context, token string) ([]api.Permission, error) {
	return m.secret.Verify(token)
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
		Address: m.address.String(), LoopbackOnly: m.address.Addr().IsLoopback(),
		SectorSize: m.identity.SectorSize, Key: m.keyStatus(),
	}, nil
}

func (m *miner) removeRequest(ctx context.Context, id uuid.UUID) error {
	waiting, err := m.scheduler.Waiting(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(waiting, func(t scheduler.Task) bool { return t.ID == id }) {
		return errors.New("no such task is waiting: `miner sealing sched-diag` lists those that are")
	}
	m.pipeline.Abort(id)
	return nil
}

func (m *miner) thenCheckMover(change func(context.Context, string) error) func(context.Context, string) error {
	return func(ctx context.Context, dir string) error {
		defer m.scheduler.CheckWorker(m.session)
		return change(ctx, dir)
	}
}

func (m *miner) pieceHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		number, numberErr := strconv.ParseUint(mux.Vars(r)["number"], 10, 63)
		index, indexErr := strconv.Atoi(mux.Vars(r)["index"])
		err := errors.Join(numberErr, indexErr)
		if err == nil {
			err = m.pipeline.ReadPiece(r.Context(), abi.SectorNumber(number), index, func(data io.Reader, length int64) {
				// With the length announced, the client can tell a stream that was cut.
				w.Header().Set("Content-Type", "application/octet-stream")
				w.Header().Set("Content-Length", strconv.FormatInt(length, 10))
				if _, err := io.Copy(w, data); err != nil {
					log.Warnw("piece not sent whole", "sector", number, "error", err)
				}
			})
		}
		if err != nil {
			api.WriteError(w, http.StatusNotFound, err)
		}
	})
}
