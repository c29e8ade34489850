package worker

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

func TestSlowSectorsDoNotKeepTheTurnsToRead(t *testing.T) {
	const slow, healthy, slowTime = 6, 46, 5 * time.Minute
	synctest.Test(t, func(t *testing.T) {
		repo := t.TempDir()
		err := paths.InitRepo(repo, &storiface.PathConfig{ID: "a", CanStore: true})
		var sectors []storiface.PostSectorChallenge
		for number := range abi.SectorNumber(slow + healthy) {
			sectors = append(sectors, storiface.PostSectorChallenge{SectorNumber: number})
			name := storiface.SectorName(abi.SectorID{Number: number})
			err = errors.Join(err, os.MkdirAll(filepath.Join(repo, "sealed", name), 0o755), os.MkdirAll(filepath.Join(repo, "cache", name), 0o755))
		}
		index := &api.Index{StorageFindSector: func(context.Context, abi.SectorID, storiface.SectorFileType, abi.SectorSize, bool) ([]storiface.SectorStorageInfo, error) {
			return []storiface.SectorStorageInfo{{ID: "a"}}, nil
		}}
		var readInTime atomic.Int64
		began := time.Now()
		read := func(_ context.Context, request paths.PoStRequest, _, _ string) ([]byte, error) {
			if request.Sector.SectorNumber < slow {
				time.Sleep(slowTime)
			} else if time.Since(began) <= readTurnLimit {
				readInTime.Add(1)
			}
			return []byte("proof"), nil
		}
		local, openErr := paths.Open(paths.Config{Repo: repo, Peers: transfer.Peers{Index: index}, Prover: paths.Prover{PoSt: read}})
		if err := errors.Join(err, openErr); err != nil {
			t.Fatal(err)
		}

		w := &worker{local: local}
		failures, err := w.readChallenges(t.Context(), new(child.Request), sectors, semaphore.NewWeighted(slow))
		if err := errors.Join(append(failures, err)...); err != nil || readInTime.Load() != healthy {
			t.Errorf("%d healthy sectors were read in time, and the failures are: %v", readInTime.Load(), err)
		}
	})
}

func TestAPoStTakes4096SectorsAtMost(t *testing.T) {
	for count, wantRefusal := range map[int]bool{0: true, 4096: false, 4097: true} {
		_, err := postRequest(storiface.TTWindowPoSt, 0, 1000, make([]storiface.PostSectorChallenge, count), nil)
		if refused := err != nil && strings.Contains(err.Error(), "1 to 4096 sectors"); refused != wantRefusal {
			t.Errorf("%d sectors: got %v", count, err)
		}
	}
}
