// Package paths keeps sector files on one host's own paths ([Local]), in Lotus's
// layout. It is the only package that gives a file Lotus's name or takes that away.
// It decides where a file goes and when; package transfer carries the bytes.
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
// Any path may be a dead mount. No lock that several paths need is held across I/O, and
// work that could do without a path touches it only in a way that it can leave: see mount.go.
package paths

import logging "github.com/ipfs/go-log/v2"

var log = logging.Logger("storage")
