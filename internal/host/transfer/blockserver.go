package transfer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
)

// Our extension of GET /remote/{type}/{sector} is a query, which a stock host
// ignores, answering with the file. It names a path, and what to send of the copy there:
//
//	send=manifest                      the manifest, as JSON
//	send=digests&version=&first=&end=  the digest of each of those blocks
//	send=blocks&version=&first=&end=   each of those blocks, followed by its digest
//	the same, and &packed=1            those, with a block of one repeated node as that node
//
// A copy that is not of that version, before or after it is read, is never sent to its end.
const (
	SendManifest = "manifest"
	SendDigests  = "digests"
	SendBlocks   = "blocks"

	manifestMediaType = "application/vnd.sealyard.manifest+json"
	// AbsentField marks the failure of a request for a file that is known not to be there.
	AbsentField = "Sealyard-Absent"
	// digestFlushInterval keeps a client from taking a slow disk for a stall.
	digestFlushInterval = 5 * time.Second
)

var errChanged = errors.New("the file changed while it was being read")

// ServeCopy answers such a query for the copy at root. It returns an error only before it has written anything.
func ServeCopy(w http.ResponseWriter, r *http.Request, file sectorfile.ID, root string) error {
	query := r.URL.Query()
	m, err := manifestOf(file, root)
	if err != nil {
		return err
	}
	send := query.Get("send")
	if send == SendManifest {
		m.Packs = true
		out := newSender(w, r, manifestMediaType)
		out.WriteHeader(http.StatusOK)
		out.finish(json.NewEncoder(out).Encode(m))
		return nil
	}
	first, end, err := m.requested(query)
	if err != nil {
		return err
	}

	length := (end - first) * digestSize
	if send == SendBlocks {
		length += m.bytesBefore(end) - m.bytesBefore(first)
	}
	out := newPlainSender(w, fileMediaType)
	packed := send == SendBlocks && query.Has("packed")
	if !packed {
		out.Header().Set("Content-Length", strconv.FormatInt(length, 10))
	}
	out.WriteHeader(http.StatusOK)
	left, flushed := end-first, time.Now()
	out.finish(m.read(root, first, end, func(block []byte) error {
		left--
		if left == 0 {
			if now, err := manifestOf(file, root); err != nil || now.Version != m.Version {
				return cmp.Or(err, errChanged)
			}
		}
		err := writeFrame(out, block, send, packed)
		if time.Since(flushed) > digestFlushInterval {
			flushed = time.Now()
			_ = http.NewResponseController(w).Flush() // the next write shows a broken connection
		}
		return cmp.Or(err, r.Context().Err())
	}))
	return nil
}

func writeFrame(out io.Writer, block []byte, send string, packed bool) error {
	if packed {
		return writePacked(out, block)
	}
	sum := digestOf(block)
	if send == SendDigests {
		block = block[:0]
	}
	_, err := out.Write(append(block, sum[:]...))
	return err
}

func (m manifest) requested(query url.Values) (first, end int64, err error) {
	if query.Get("version") != m.Version {
		return 0, 0, errChanged
	}
	first, firstErr := strconv.ParseInt(query.Get("first"), 10, 64)
	end, endErr := strconv.ParseInt(query.Get("end"), 10, 64)
	if firstErr != nil || endErr != nil || first < 0 || first > end || end > m.blocks() {
		return 0, 0, fmt.Errorf("first and end are not a range within the file's %d blocks", m.blocks())
	}
	return first, end, nil
}
