// Package storage keeps sector files: on a host's own paths ([Local]), on any
// host's ([Peers]), and in the miner's record of them all ([Index]). The layout
// on disk and the /remote routes are Lotus's.
//
// Where a file has a primary copy, only primary copies count, and the others
// are stale. A file moves in an order that leaves a whole copy at every step:
// it is staged in fetching/, synced, renamed and declared, and only then are
// the other copies deleted.
//
// A call writes only behind a fence, which its successor revokes: see fence.go.
// A file that has had Lotus's name leaves a path only through dispose, which on a
// long-term path puts it in the trash. docs/safety.md has the rules.
//
// Between our own hosts a file travels in checksummed blocks, and a cut transfer
// goes on from the last good one: see transfer.go and blockserver.go.
package storage

import logging "github.com/ipfs/go-log/v2"

var log = logging.Logger("storage")
