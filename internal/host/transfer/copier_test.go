package transfer

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/go-cmp/cmp"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

const (
	sealed = storiface.FTSealed
	cache  = storiface.FTCache
)

var sector = abi.SectorID{Miner: 1000, Number: 1}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// pipedPeer answers every request with these bytes, and then with silence.
func pipedPeer(answer string) http.RoundTripper {
	return &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			_, _ = server.Read(make([]byte, 4096))
			_, _ = io.WriteString(server, answer)
			_, _ = io.Copy(io.Discard, server)
		}()
		return client, nil
	}}
}

func TestStalledPeerTimesOut(t *testing.T) {
	for _, answer := range []string{"", "HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\nContent-Length: 9\r\n\r\npart"} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			stalled := copier{Peers: Peers{Transport: pipedPeer(answer)}, target: filepath.Join(t.TempDir(), "file"), limit: 2048}
			err := stalled.run(t.Context(), []Source{{sectorfile.ID{Sector: sector, Type: sealed}, "a", "http://a.invalid/remote"}})
			equal(t, true, errors.Is(err, errStalled))
			equal(t, StallLimit, time.Since(began))
		})
	}
}

func TestASenderThatFailsBreaksTheConnection(t *testing.T) {
	defer func() { equal(t, true, recover() == any(http.ErrAbortHandler)) }()
	newPlainSender(httptest.NewRecorder(), archiveMediaType).finish(os.ErrNotExist)
}
