// Package transfer carries sector files between hosts, over Lotus's /remote routes.
// [Peers] is the client: it copies, reads, checksums and deletes the copies that the
// index lists on any host. The Serve functions are the other end.
//
// The package knows nothing of paths, fences or the trash. Its caller names the copy
// to send and the private name to write to, and it touches no other file but
// the tree-d that empty sectors share.
//
// Between our own hosts a file travels in checksummed blocks, and a cut transfer goes
// on from the last good one: see copier.go and blockserver.go. A stock host ignores
// our queries and sends the whole file, so each operation has a way for either.
package transfer

import logging "github.com/ipfs/go-log/v2"

var log = logging.Logger("storage")
