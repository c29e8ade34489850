package retrieval

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/miner/pieces"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

// A slowCluster has sealed sectors without unsealed copies. Its unsealings, and
// its searches for a piece that is in no sector, last until release is closed.
type slowCluster struct {
	Sectors
	Hosts
	views      map[cid.Cid][]*sector.View
	release    chan struct{}
	unsealings atomic.Int32
}

func (c *slowCluster) Holding(wanted cid.Cid) []*sector.View { return c.views[wanted] }

func (c *slowCluster) Unseal(context.Context, abi.SectorNumber) (bool, error) {
	c.unsealings.Add(1)
	<-c.release
	return false, nil
}

func (c *slowCluster) OpenWaiting(_ context.Context, wanted cid.Cid) (*os.File, int64, error) {
	if c.views[wanted] == nil {
		<-c.release
	}
	return nil, 0, pieces.ErrNoPiece
}

func (*slowCluster) ExpectedFinish(context.Context, abi.SectorNumber) (time.Time, error) {
	return time.Time{}, nil
}

func (*slowCluster) OpenUnsealed(context.Context, abi.SectorID, abi.SectorSize, abi.PaddedPieceSize, abi.PaddedPieceSize) (*os.File, error) {
	return nil, os.ErrNotExist
}

func (*slowCluster) FindUnsealed(context.Context, storiface.SectorRef, abi.PaddedPieceSize, abi.PaddedPieceSize) (string, error) {
	return "", transfer.ErrAbsent
}

// startSlowCluster has sectors from 1 up to count, and sector N holds pieceOf(N).
func startSlowCluster(t *testing.T, count int) (*slowCluster, *Finder) {
	c := &slowCluster{views: map[cid.Cid][]*sector.View{}, release: make(chan struct{})}
	for n := 1; n <= count; n++ {
		held := sector.Piece{Length: 127, Size: 128, CID: pieceOf(t, n)}
		record := &sector.Record{Number: abi.SectorNumber(n), Step: sector.StepSealed, Pieces: []sector.Piece{held}}
		c.views[held.CID] = []*sector.View{{Record: record}}
	}
	return c, New(t.Context(), Config{SectorSize: 32 << 30, Sectors: c, Catalog: c, Paths: c, Cluster: c})
}

func pieceOf(t *testing.T, n int) cid.Cid {
	info, err := piece.Commit(bytes.NewReader(bytes.Repeat([]byte{byte(n)}, 127)), 127)
	if err != nil {
		t.Fatal(err)
	}
	return info.PieceCID
}

func expectStatus(t *testing.T, gateway http.Handler, wanted cid.Cid, want int) {
	t.Helper()
	reply := httptest.NewRecorder()
	gateway.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, api.GatewayRoute+wanted.String(), nil))
	if reply.Code != want {
		t.Errorf("got %d, want %d: %s", reply.Code, want, reply.Body)
	}
	if want != http.StatusNotFound && reply.Header().Get("Retry-After") == "" {
		t.Errorf("the status %d came without Retry-After", reply.Code)
	}
}

func TestTheGatewayTakes256ReadersAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, finder := startSlowCluster(t, 0)
		gateway, unknown := finder.Gateway(), pieceOf(t, 1)
		var readers sync.WaitGroup
		for range 256 {
			readers.Go(func() { expectStatus(t, gateway, unknown, http.StatusNotFound) })
		}
		synctest.Wait()
		readers.Go(func() { expectStatus(t, gateway, unknown, http.StatusTooManyRequests) })
		synctest.Wait()

		close(c.release)
		readers.Wait()
		expectStatus(t, gateway, unknown, http.StatusNotFound)
	})
}

func TestClientsStartEightUnsealingsAndTheOperatorMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, finder := startSlowCluster(t, 10)
		gateway := finder.Gateway()
		for n := 1; n <= 8; n++ {
			expectStatus(t, gateway, pieceOf(t, n), http.StatusServiceUnavailable)
		}
		expectStatus(t, gateway, pieceOf(t, 9), http.StatusTooManyRequests)
		expectStatus(t, gateway, pieceOf(t, 1), http.StatusServiceUnavailable) // which is under way already
		if _, err := finder.PrepareToRead(t.Context(), pieceOf(t, 10).String()); err != nil {
			t.Errorf("the operator was refused: %v", err)
		}
		synctest.Wait()
		if got := c.unsealings.Load(); got != 9 {
			t.Errorf("%d unsealings began, want 9", got)
		}

		close(c.release)
		finder.AwaitStop()
		expectStatus(t, gateway, pieceOf(t, 9), http.StatusServiceUnavailable)
		finder.AwaitStop()
	})
}
