package interop

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/peer/rig"
)

func TestAStockWorkerGetsAURLsBytesThroughOurMiner(t *testing.T) {
	site := newSite(t)
	miner := site.StartMiner()
	web := httptest.NewServer(http.FileServer(http.Dir(site.Path())))
	defer web.Close()
	content := site.File("good", 1000)
	list := "url,size\n" + web.URL + "/good,1000\n" + web.URL + "/gone,1000\n"
	rig.Must(t, os.WriteFile(site.Path("list.csv"), []byte(list), 0o600))
	miner.Run("pieces", "add", "--from", "list.csv")
	site.StartWorker(rig.LotusWorker, "stock", miner.Info("worker"))

	var pieces []api.PieceInfo
	rig.Eventually(t, "one piece is rejected, and the other written", func() bool {
		miner.JSON(&pieces, "pieces", "list")
		return pieces[0].PieceCID != "" && pieces[1].State == api.PieceRejected
	})
	if !strings.Contains(pieces[1].Reason, "404") || miner.Run("pieces", "read", "1") != string(content) {
		t.Errorf("got %+v", pieces)
	}
}
