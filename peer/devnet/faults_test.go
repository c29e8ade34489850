package devnet

import (
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/api/v1api"
	"github.com/filecoin-project/lotus/chain/actors/builtin/miner"
	"github.com/filecoin-project/lotus/chain/types"
	"github.com/filecoin-project/lotus/itests/kit"
	"github.com/filecoin-project/lotus/node"
	"github.com/filecoin-project/lotus/node/modules"
)

// A relay stands between lotus-miner and our miner, and refuses the first request.
type relay struct {
	target  atomic.Pointer[url.URL]
	refused atomic.Bool
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if !r.refused.Swap(true) {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	httputil.NewSingleHostReverseProxy(r.target.Load()).ServeHTTP(w, request)
}

// A stumblingNode is the full node as lotus-miner sees it. It fails the first check before a precommit.
type stumblingNode struct {
	v1api.FullNode
	stumbled atomic.Bool
}

func (s *stumblingNode) option() kit.NodeOpt {
	return kit.ConstructorOpts(node.Override(new(v1api.FullNode), func(raw v1api.RawFullNodeAPI) v1api.FullNode {
		s.FullNode = modules.MakeUuidWrapper(raw)
		return s
	}))
}

func (s *stumblingNode) StateSectorPreCommitInfo(ctx context.Context, actor address.Address, number abi.SectorNumber, at types.TipSetKey) (*miner.SectorPreCommitOnChainInfo, error) {
	if !s.stumbled.Swap(true) {
		return nil, errors.New("the full node is down")
	}
	return s.FullNode.StateSectorPreCommitInfo(ctx, actor, number, at)
}
