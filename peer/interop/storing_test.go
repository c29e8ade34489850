package interop

import (
	"archive/tar"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/peer/lotusminer"
	"github.com/sealyard/sealyard/peer/rig"
)

// A download takes a sector to long-term storage as sealing does, and needs no C2.
func TestStockWorkersStoreEachFileWhereFiltersAndWeightsSay(t *testing.T) {
	site := newSite(t)
	s := sealedByLotus(t, site)
	s.miner.Stop()
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := site.Path(lotusminer.Name, filepath.Base(r.URL.Path), "s-t01000-7")
		if r.URL.Path != "/cache" {
			w.Header().Set("Content-Type", "application/octet-stream")
			http.ServeFile(w, r, name)
			return
		}
		w.Header().Set("Content-Type", "application/x-tar")
		if err := tar.NewWriter(w).AddFS(os.DirFS(name)); err != nil {
			t.Error(err)
		}
	}))
	defer source.Close()

	miner := site.StartMiner()
	for name, settings := range map[string]string{
		"light": `"Weight": 1`,
		"heavy": `"Weight": 1000, "DenyTypes": ["unsealed"]`,
		"plain": `"Weight": 1000, "AllowTypes": ["unsealed"]`,
	} {
		// lotus-worker has no flags for the filters.
		config := fmt.Appendf(nil, `{"ID": %q, "CanStore": true, %s}`, name, settings)
		rig.Must(t, errors.Join(os.Mkdir(site.Path(name), 0o755), os.WriteFile(site.Path(name, "sectorstore.json"), config, 0o644)))
		keeper := site.StartWorker(rig.LotusWorker, name+"-keeper", miner.Info("worker"), "--no-default", "--no-local-storage")
		keeper.Run("storage", "attach", site.Path(name))
	}
	rig.Eventually(t, "the miner knows each worker's path", func() bool {
		workers, err := miner.API.WorkerProfiles(site.Context())
		rig.Must(t, err)
		return !slices.ContainsFunc(workers, func(w api.WorkerProfile) bool { return !w.Store })
	})
	site.StartWorker(rig.Worker, "ours", miner.Info("worker"), "--sector-download")

	miner.Run("sectors", "download", "1", "--comm-r", s.cids.Sealed.String(), "--wait",
		"--sealed", source.URL+"/sealed", "--cache", source.URL+"/cache", "--unsealed", source.URL+"/unsealed")
	rig.Eventually(t, "each file is on its path, and nowhere else", func() bool {
		return slices.Equal(site.FilesOf(1), []string{"heavy/cache", "heavy/sealed", "plain/unsealed"})
	})
	miner.Run("sectors", "check", "1")
}
