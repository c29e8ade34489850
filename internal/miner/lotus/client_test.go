package lotus_test

import (
	"context"
	"encoding/hex"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/crypto"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/testkit/chaintest"
)

func newClient(t *testing.T, node *lotus.FullNode, miner *lotus.Miner) *lotus.Client {
	client, err := lotus.NewClient(node, miner, 1000, 2048, 5*time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestATicketIsAskedForAsLotusMinerChecksIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		double := chaintest.New(t)
		node := double.Node()
		node.StateGetRandomnessFromTickets = func(_ context.Context, purpose crypto.DomainSeparationTag, epoch abi.ChainEpoch, entropy []byte, at []cid.Cid) ([]byte, error) {
			if purpose != 5 || epoch != chaintest.FirstHeight-900 || hex.EncodeToString(entropy) != "4300e807" || len(at) != 1 {
				t.Errorf("asked for purpose %d at epoch %d with the entropy %x, on %s", purpose, epoch, entropy, at)
			}
			return []byte("short"), nil
		}
		client := newClient(t, node, double.Miner())
		if _, _, err := client.Ticket(t.Context()); err == nil || !errors.Is(client.Health().Node, err) {
			t.Errorf("a short ticket gave %v, and the node's health is %v", err, client.Health().Node)
		}
	})
}

func TestTheHeightGoesByTheClockWhileTheNodeIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		double := chaintest.New(t)
		client := newClient(t, double.Node(), double.Miner())
		client.Refresh(t.Context())
		double.Set(func(s *chaintest.Settings) { s.NodeDown = true })
		time.Sleep(time.Hour)
		client.Refresh(t.Context())
		if health := client.Health(); health.Height != chaintest.FirstHeight+120 || health.Node == nil || health.Miner != nil {
			t.Errorf("got %+v", health)
		}
	})
}

func TestNodesOfAnotherMinerAreNotUsed(t *testing.T) {
	double := chaintest.New(t)
	double.Set(func(s *chaintest.Settings) { s.Actor = 1001 })
	client := newClient(t, double.Node(), double.Miner())
	client.Refresh(t.Context())
	_, err := client.Status(t.Context(), 1)
	if health := client.Health(); health.Node == nil || !errors.Is(health.Miner, lotus.ErrMisconfigured) || !errors.Is(err, lotus.ErrMisconfigured) {
		t.Errorf("got %+v, and for a sector %v", health, err)
	}
}

func TestATokenThatCannotHandOverIsFoundAtOnce(t *testing.T) {
	miner := chaintest.New(t).Miner()
	miner.SectorReceive = func(context.Context, lotus.SectorMeta) error {
		return errors.New("missing permission to invoke 'SectorReceive' (need 'admin')")
	}
	if _, err := lotus.Identify(t.Context(), miner); !errors.Is(err, lotus.ErrMisconfigured) || !strings.Contains(err.Error(), "--perm admin") {
		t.Errorf("got %v", err)
	}
}

func TestAFailureIsShownWithoutTheSecretThatItQuotes(t *testing.T) {
	double := chaintest.New(t)
	miner := double.Miner()
	miner.SectorsStatus = func(context.Context, abi.SectorNumber, bool) (lotus.SectorInfo, error) {
		trace := "requesting remote commit1:\n    lotus.handleCommitting\n        states.go:621\n  - Post " + lotus.URL("http://miner.test", 7, "HUSH", lotus.Commit1Part) + ": EOF"
		return lotus.SectorInfo{State: lotus.RemoteCommitFailed, Log: []lotus.Event{{Trace: "an older one"}, {Trace: trace}}}, nil
	}
	status, err := newClient(t, double.Node(), miner).Status(t.Context(), 7)
	if want := "requesting remote commit1: Post http://miner.test/handover/7/SECRET/commit1: EOF"; err != nil || status.Problem != want {
		t.Errorf("got %q, %v", status.Problem, err)
	}
}
