// Package storage keeps sector files: on a host's own paths ([Local]), on any
// host's ([Peers]), and in the miner's record of them all ([Index]). The layout
// on disk and the /remote routes are Lotus's.
//
// Where a file has a primary copy, only primary copies count, and the others
// are stale. A file moves in an order that leaves a whole copy at every step:
// it is staged in fetching/, synced, renamed and declared, and only then are
// the other copies deleted.
//
// Between our own hosts a file travels in checksummed blocks, and a cut transfer
// goes on from the last good one: see transfer.go and blockserver.go.
package storage

import logging "github.com/ipfs/go-log/v2"

var log = logging.Logger("storage")
