package interop

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/peer/rig"
)

// A visitor is a browser without a script, which is signed in to our miner's dashboard.
type visitor struct {
	t      *testing.T
	client *http.Client
	root   string
}

func signIn(t *testing.T, miner *rig.MinerDaemon) visitor {
	jar, _ := cookiejar.New(nil)
	v := visitor{t, &http.Client{Jar: jar}, "http://" + miner.Address + "/dashboard/"}
	v.read(v.client.Get(strings.TrimSpace(miner.Run("dashboard"))))
	return v
}

func (v visitor) read(response *http.Response, err error) string {
	v.t.Helper()
	rig.Must(v.t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	rig.Must(v.t, err)
	if response.StatusCode != http.StatusOK {
		v.t.Fatalf("got %s:\n%s", response.Status, page)
	}
	return string(page)
}

func (v visitor) get(page string) string {
	v.t.Helper()
	return v.read(v.client.Get(v.root + page))
}

func (v visitor) do(action, target, back string) string {
	v.t.Helper()
	return v.read(v.client.PostForm(v.root+"do/"+action, url.Values{"target": {target}, "back": {"/dashboard/" + back}}))
}

func (v visitor) await(page string, texts ...string) {
	v.t.Helper()
	rig.Eventually(v.t, page+" shows "+strings.Join(texts, ", "), func() bool {
		shown := v.get(page)
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown, text) })
	})
}

func TestTheDashboardShowsAndSteersAStockWorker(t *testing.T) {
	h := holdPC2(t, "--worker-timeout", "6s")
	v := signIn(t, h.miner)
	expectText(t, v.get("workers?name=stock"), "lotus-worker", "PC2 1", "PC1 takes", "Scratch")
	expectText(t, v.get(""), "none in trouble")
	expectText(t, v.get("storage"), pathID(t, h.site, "stock"))
	expectText(t, v.do("drain", "stock", "workers"), "Not safe to stop", "the PC2 of sector")

	// A lotus-worker cannot stop a task, so the abort is pending until the task ends.
	attempts := h.miner.Await(1, "its attempts", func(api.Sector) bool { return true }).Attempts
	expectText(t, v.do("abort", "1/"+attempts[len(attempts)-1].Call.String(), "sectors/1"), "Abort pending")
	h.gate.Open()
	v.await("timeline", "PC2 of sector 1: aborted")

	h.stock.Kill()
	h.miner.Restart()
	v.await("worker?name=stock", ">dead<", "lotus-worker", "PC1 of sector 1")
	v.do("forget", "stock", "")
	expectText(t, v.get("workers?name=stock"), "No worker matches")
}
