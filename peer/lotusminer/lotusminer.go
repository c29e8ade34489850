// Package lotusminer is lotus-miner without its chain: Lotus's own sealing
// manager, index, storage, tokens and RPC server, in the test's process. The
// test takes the place of the sealing state machine, which needs a full node.
package lotusminer

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-statestore"
	"github.com/filecoin-project/lotus/api"
	"github.com/filecoin-project/lotus/api/client"
	"github.com/filecoin-project/lotus/build"
	"github.com/filecoin-project/lotus/node"
	"github.com/filecoin-project/lotus/node/config"
	"github.com/filecoin-project/lotus/node/impl"
	"github.com/filecoin-project/lotus/node/impl/common"
	"github.com/filecoin-project/lotus/node/modules/dtypes"
	"github.com/filecoin-project/lotus/storage/paths"
	"github.com/filecoin-project/lotus/storage/sealer"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
	"github.com/gbrlsnchs/jwt/v3"
	"github.com/google/uuid"
	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"

	"github.com/sealyard/sealyard/peer/rig"
)

// Name is that of the miner's repo, which is also its long-term path.
const Name = "lotus-miner"

func init() { api.RunningNodeType = api.NodeMiner }

// A Miner runs no task itself, except those that Lotus's always does: it
// finalizes what it holds, and fetches sectors into its long-term path.
type Miner struct {
	*sealer.Manager
	Index  *paths.MemIndex
	Remote *paths.Remote

	t       testing.TB
	site    *rig.Site
	size    abi.SectorSize
	address string
	token   string
	stop    func()

	// These outlive a restart, as they do in a real repo.
	common *common.CommonAPI
	work   datastore.Batching
}

// Start returns a miner that serves until the test ends.
func Start(t testing.TB, site *rig.Site, size abi.SectorSize) *Miner {
	t.Helper()
	m := &Miner{
		t: t, site: site, size: size, address: site.Address(),
		common: &common.CommonAPI{BuildVersion: build.MinerUserVersion(), APISecret: (*dtypes.APIAlg)(jwt.NewHS256([]byte(rand.Text())))},
		work:   dssync.MutexWrap(datastore.NewMapDatastore()),
	}
	token, err := m.common.AuthNew(t.Context(), api.AllPermissions)
	rig.Must(t, err)
	m.token = string(token)
	m.writeRepo()
	m.Start()
	t.Cleanup(m.Stop)
	return m
}

func (m *Miner) writeRepo() {
	repo := m.site.Path(Name)
	path, err := json.Marshal(storiface.LocalStorageMeta{ID: storiface.ID(uuid.NewString()), Weight: 10, CanStore: true})
	rig.Must(m.t, err)
	rig.Must(m.t, os.MkdirAll(filepath.Join(repo, "keystore"), 0o700))
	for name, content := range map[string]string{"sectorstore.json": string(path), "api": rig.Multiaddr(m.address), "token": m.token} {
		rig.Must(m.t, os.WriteFile(filepath.Join(repo, name), []byte(content), 0o600))
	}
	rig.Must(m.t, config.WriteStorageFile(filepath.Join(repo, "storage.json"), storiface.StorageConfig{StoragePaths: []storiface.LocalPath{{Path: repo}}}))
}

// Start serves again after Stop: with a new session, an empty index and no workers.
func (m *Miner) Start() {
	m.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	defaults := config.DefaultStorageMiner()
	storage := &paths.BasicLocalStorage{PathToJSON: m.site.Path(Name, "storage.json")}

	m.Index = paths.NewMemIndex(nil)
	local, err := paths.NewLocal(ctx, storage, m.Index, []string{"http://" + m.address + "/remote"})
	rig.Must(m.t, err)
	m.Remote = paths.NewRemote(local, m.Index, m.Header(), defaults.Storage.ParallelFetchLimit, &paths.DefaultPartialFileHandler{})
	m.Manager, err = sealer.New(ctx, local, m.Remote, storage, m.Index, config.SealerConfig{LocalWorkerName: Name}, defaults.Proving,
		statestore.New(dssync.MutexWrap(datastore.NewMapDatastore())), statestore.New(m.work))
	rig.Must(m.t, err)

	server := &http.Server{
		Handler: m.handler(&impl.StorageMinerAPI{
			Common: m.common, LocalStore: local, RemoteStore: m.Remote,
			StorageMgr: m.Manager, IStorageMgr: m.Manager, WorkerReturn: m.Manager, SectorIndex: m.Index,
		}),
		BaseContext: func(net.Listener) context.Context { return ctx }, // Close alone leaves websockets open
	}
	listener, err := net.Listen("tcp", m.address)
	rig.Must(m.t, err)
	go func() { _ = server.Serve(listener) }() // ends with Close
	m.stop = func() {
		_ = server.Close()
		cancel()
		_ = m.Close(context.Background())
	}
}

// Stop ends the miner without a word to its workers.
func (m *Miner) Stop() {
	m.stop()
	m.stop = func() {}
}

func (m *Miner) handler(miner *impl.StorageMinerAPI) http.Handler {
	rpc, err := node.MinerHandler(chainless{miner, uuid.New(), m.size}, true)
	rig.Must(m.t, err)
	// Lotus adds /remote only for its own implementation.
	files, err := node.MinerHandler(miner, true)
	rig.Must(m.t, err)
	routes := http.NewServeMux()
	routes.Handle("/", rpc)
	routes.Handle("/remote/", files)
	return routes
}

// chainless answers what Lotus would ask its full node, or holds once per process.
type chainless struct {
	*impl.StorageMinerAPI
	session uuid.UUID
	size    abi.SectorSize
}

func (c chainless) Session(context.Context) (uuid.UUID, error) { return c.session, nil }

func (c chainless) ActorAddress(context.Context) (address.Address, error) {
	return address.NewIDAddress(uint64(rig.Actor))
}

func (c chainless) ActorSectorSize(context.Context, address.Address) (abi.SectorSize, error) {
	return c.size, nil
}

// Info is the MINER_API_INFO variable that leads to this miner.
func (m *Miner) Info() string { return "MINER_API_INFO=" + m.token + ":" + rig.Multiaddr(m.address) }

// Header carries the miner's token, which its workers accept too.
func (m *Miner) Header() http.Header { return http.Header{"Authorization": {"Bearer " + m.token}} }

// Dial returns Lotus's client for one of this miner's workers.
func (m *Miner) Dial(worker rig.Daemon) api.Worker {
	m.t.Helper()
	return DialWorker(m.t, worker, m.Header())
}

// DialWorker returns Lotus's client for a worker of any miner.
func DialWorker(t testing.TB, worker rig.Daemon, header http.Header) api.Worker {
	t.Helper()
	remote, hangUp, err := client.NewWorkerRPCV0(t.Context(), "http://"+worker.Address+"/rpc/v0", header)
	rig.Must(t, err)
	t.Cleanup(hangUp)
	return remote
}
