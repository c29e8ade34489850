// Package lotussim runs Lotus's own scheduler over fake workers, on the fleets
// that our planner reads and under the planner's model of tasks, links and disks.
package lotussim

import (
	"context"
	"math"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-statestore"
	"github.com/filecoin-project/lotus/node/config"
	"github.com/filecoin-project/lotus/storage/paths"
	"github.com/filecoin-project/lotus/storage/sealer"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"
)

// Fake paths report when they change, not every ten seconds.
func init() { paths.SkippedHeartbeatThresh = math.MaxInt64 }

// NewManager returns Lotus's manager with its default assigner, its state in
// memory and no storage of its own. The caller ends ctx and closes it.
func NewManager(ctx context.Context) (*sealer.Manager, *paths.MemIndex, error) {
	index := paths.NewMemIndex(nil)
	local, err := paths.NewLocal(ctx, noPaths{}, index, nil)
	if err != nil {
		return nil, nil, err
	}
	manager, err := sealer.New(ctx, local, noCopies{}, noPaths{}, index, config.SealerConfig{}, config.ProvingConfig{}, inMemory(), inMemory())
	return manager, index, err
}

func inMemory() *statestore.StateStore {
	return statestore.New(dssync.MutexWrap(datastore.NewMapDatastore()))
}

type noPaths struct{ paths.LocalStorage }

func (noPaths) GetStorage() (storiface.StorageConfig, error) { return storiface.StorageConfig{}, nil }

// noCopies is a store in which files are only ever moved.
type noCopies struct{ paths.Store }

func (noCopies) RemoveCopies(context.Context, abi.SectorID, storiface.SectorFileType) error {
	return nil
}
