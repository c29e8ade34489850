package chain_test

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

	"github.com/sealyard/sealyard/internal/chain"
	"github.com/sealyard/sealyard/internal/chain/chaintest"
)

func newClient(t *testing.T, node *chain.FullNode, miner *chain.LotusMiner) *chain.Client {
	client, err := chain.NewClient(node, miner, 1000, 2048, 5*time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestATicketIsAskedForAsLotusMinerChecksIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lotus := chaintest.New(t)
		node := lotus.Node()
		node.StateGetRandomnessFromTickets = func(_ context.Context, purpose crypto.DomainSeparationTag, epoch abi.ChainEpoch, entropy []byte, at []cid.Cid) ([]byte, error) {
			if purpose != 5 || epoch != chaintest.FirstHeight-900 || hex.EncodeToString(entropy) != "4300e807" || len(at) != 1 {
				t.Errorf("asked for purpose %d at epoch %d with the entropy %x, on %s", purpose, epoch, entropy, at)
			}
			return []byte("short"), nil
		}
		client := newClient(t, node, lotus.Miner())
		if _, _, err := client.Ticket(t.Context()); err == nil || !errors.Is(client.Health().Node, err) {
			t.Errorf("a short ticket gave %v, and the node's health is %v", err, client.Health().Node)
		}
	})
}

func TestTheHeightGoesByTheClockWhileTheNodeIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lotus := chaintest.New(t)
		client := newClient(t, lotus.Node(), lotus.Miner())
		client.Refresh(t.Context())
		lotus.Set(func(s *chaintest.Settings) { s.NodeDown = true })
		time.Sleep(time.Hour)
		client.Refresh(t.Context())
		if health := client.Health(); health.Height != chaintest.FirstHeight+120 || health.Node == nil || health.Miner != nil {
			t.Errorf("got %+v", health)
		}
	})
}

func TestNodesOfAnotherMinerAreNotUsed(t *testing.T) {
	lotus := chaintest.New(t)
	lotus.Set(func(s *chaintest.Settings) { s.Actor = 1001 })
	client := newClient(t, lotus.Node(), lotus.Miner())
	client.Refresh(t.Context())
	_, err := client.Status(t.Context(), 1)
	if health := client.Health(); health.Node == nil || !errors.Is(health.Miner, chain.ErrMisconfigured) || !errors.Is(err, chain.ErrMisconfigured) {
		t.Errorf("got %+v, and for a sector %v", health, err)
	}
}

func TestATokenThatCannotHandOverIsFoundAtOnce(t *testing.T) {
	miner := chaintest.New(t).Miner()
	miner.SectorReceive = func(context.Context, chain.SectorMeta) error {
		return errors.New("missing permission to invoke 'SectorReceive' (need 'admin')")
	}
	if _, err := chain.Identify(t.Context(), miner); !errors.Is(err, chain.ErrMisconfigured) || !strings.Contains(err.Error(), "--perm admin") {
		t.Errorf("got %v", err)
	}
}

func TestAFailureIsShownWithoutTheSecretThatItQuotes(t *testing.T) {
	lotus := chaintest.New(t)
	miner := lotus.Miner()
	miner.SectorsStatus = func(context.Context, abi.SectorNumber, bool) (chain.SectorInfo, error) {
		trace := "requesting remote commit1:\n    lotus.handleCommitting\n        states.go:621\n  - Post " + chain.URL("http://miner.test", 7, "HUSH", chain.Commit1Part) + ": EOF"
		return chain.SectorInfo{State: chain.RemoteCommitFailed, Log: []chain.Event{{Trace: "an older one"}, {Trace: trace}}}, nil
	}
	status, err := newClient(t, lotus.Node(), miner).Status(t.Context(), 7)
	if want := "requesting remote commit1: Post http://miner.test/handover/7/SECRET/commit1: EOF"; err != nil || status.Problem != want {
		t.Errorf("got %q, %v", status.Problem, err)
	}
}
