package api

import "github.com/sealyard/sealyard/internal/rpc"

// The errors that a client's calls wrap.
var (
	// ErrUnreachable means that no reply came. The call may have been carried out.
	ErrUnreachable = rpc.ErrUnreachable
	// ErrUnauthorized means that the token was refused.
	ErrUnauthorized = rpc.ErrUnauthorized
	// ErrUnsupported means that the peer lacks the method, as a stock peer lacks our extensions.
	ErrUnsupported = rpc.ErrUnsupported
)

// A ReplyError is the handler's own: the daemon has answered, and has refused the call or failed at it.
type ReplyError = rpc.ReplyError

// DialMiner returns a client, and a function that closes it. The client opens a
// websocket on first use, and again after losing it, to whichever of the
// endpoint's addresses answers. Each call returns when its context ends, and
// none is ever sent twice.
func DialMiner(e Endpoint) (*Miner, func()) { return dial[Miner](e) }

// DialWorker is DialMiner for a worker.
func DialWorker(e Endpoint) (*Worker, func()) { return dial[Worker](e) }

func dial[Table any](e Endpoint) (*Table, func()) {
	table := new(Table)
	return table, rpc.Dial(table, e.peers())
}

// peers lists the endpoint's addresses, the standbys last.
func (e Endpoint) peers() (peers []rpc.Peer) {
	for _, address := range append([]Endpoint{e}, e.Standbys...) {
		peers = append(peers, rpc.Peer{URL: address.URL(""), Host: address.Host(), Token: address.Token})
	}
	return peers
}
