package adoption

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/mailbox"
	"github.com/sealyard/sealyard/storiface"
)

var vaultedID = abi.SectorID{Miner: 1000, Number: 1}

// A vault is a cluster with one long-term path, which has one sealed sector.
type vault struct {
	Sectors
	Index
	described atomic.Bool
	writes    atomic.Int32
}

func (*vault) InReach(storiface.PathID) bool               { return true }
func (*vault) SectorsOn([]storiface.PathID) []abi.SectorID { return []abi.SectorID{vaultedID} }

func (*vault) Stats() map[storiface.PathID]*storiface.FsStat {
	return map[storiface.PathID]*storiface.FsStat{"vault": {}}
}

func (*vault) Record(number abi.SectorNumber) *sector.Record {
	return &sector.Record{
		Number: number, Step: sector.StepSealed, CommR: "replica", Stored: storiface.FTSealed, Locations: sector.Locations{storiface.FTSealed: {"vault"}},
	}
}

func (*vault) API() api.Index {
	return api.Index{StorageInfo: func(context.Context, storiface.PathID) (storiface.StorageInfo, error) {
		return storiface.StorageInfo{PathConfig: storiface.PathConfig{CanStore: true}}, nil
	}}
}

func (*vault) Proofs(context.Context, abi.SectorNumber, abi.SectorNumber) (map[abi.SectorNumber][]byte, error) {
	return map[abi.SectorNumber][]byte{}, nil
}

func (v *vault) host(storiface.PathID) (*api.Worker, error) {
	var host api.Worker
	host.StoredDescriptions = func(context.Context, storiface.PathID) (names []string, _ error) {
		if v.described.Load() {
			names = append(names, storiface.DescriptionName(vaultedID, "replica"))
		}
		return names, nil
	}
	host.StoredDescribe = func(context.Context, storiface.PathID, []storiface.Description) error {
		v.described.Store(true)
		v.writes.Add(1)
		return nil
	}
	return &host, nil
}

func TestADeletedDescriptionIsWrittenAgainWithinSixHours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := &vault{}
		cluster := Cluster{Actor: vaultedID.Miner, Sectors: v, Index: v, Store: v, HostOf: v.host}
		go (&Scribe{Cluster: cluster, Rested: mailbox.New[abi.SectorNumber](), Tick: time.Minute}).Run(t.Context())
		expectAfter := func(passed time.Duration, writes int32) {
			t.Helper()
			time.Sleep(passed)
			if synctest.Wait(); v.writes.Load() != writes {
				t.Fatalf("it was written %d times, want %d", v.writes.Load(), writes)
			}
		}
		expectAfter(time.Minute, 1)
		v.described.Store(false)
		expectAfter(6*time.Hour-time.Minute, 1)
		expectAfter(time.Minute, 2)
		expectAfter(24*time.Hour, 2) // an intact one is left alone
	})
}
