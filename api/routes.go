package api

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/rpc"
)

// PieceRoute is where the miner serves a piece's original bytes, as a gorilla/mux pattern.
const PieceRoute = "/sectors/{number:[0-9]+}/pieces/{index:[0-9]+}"

// ReadPiece streams one of a sector's files from the miner. The first has index 0.
func (e Endpoint) ReadPiece(ctx context.Context, number abi.SectorNumber, index int) (io.ReadCloser, error) {
	return e.Get(ctx, fmt.Sprintf("/sectors/%d/pieces/%d", number, index))
}

// GatewayRoute is where the miner serves a piece as a Piece Gateway does. The piece's CID follows it.
const GatewayRoute = "/piece/"

// Get streams a route's content from whichever address answers. A daemon may take
// hours to produce it, so a socket beside the request tells a slow one from a dead one.
func (e Endpoint) Get(ctx context.Context, path string) (io.ReadCloser, error) {
	return rpc.Get(ctx, e.peers(), path)
}

// WriteError refuses an HTTP request in the form that clients read.
func WriteError(w http.ResponseWriter, status int, err error) { rpc.WriteError(w, status, err) }
