//go:build ffi

package test

import (
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/repo"
)

// What each token opens is spelled out here, so that a new method is closed until it is listed.
const (
	basicsOfMiner = "Version Session ActorAddress ActorSectorSize AuthVerify StorageInfo StorageList StorageFindSector StorageBestAlloc "
	readOfMiner   = basicsOfMiner + "MinerInfo WorkerStats WorkerJobs MachineList SealingSchedDiag SealingWhy " +
		"StorageLocal StorageStat StorageGetLocks SectorList SectorInfo SectorWatch"
	workerOfMiner = basicsOfMiner + "WorkerConnect WorkerChanged StorageAttach StorageDetach StorageReportHealth " +
		"StorageDeclareSector StorageDropSector StorageLock StorageTryLock ReturnDataCid ReturnAddPiece ReturnSealPreCommit1 " +
		"ReturnSealPreCommit2 ReturnSealCommit1 ReturnSealCommit2 ReturnFinalizeSector ReturnReleaseUnsealed ReturnMoveStorage ReturnFetch"

	workerOfWorker   = "Version Session ProcessSession Enabled Info TaskTypes Paths Report "
	dispatchOfWorker = workerOfWorker + "DataCid AddPiece SealPreCommit1 SealPreCommit2 SealCommit1 SealCommit2 " +
		"FinalizeSector ReleaseUnsealed MoveStorage Fetch CallCancel Remove"
)

func forgedToken(t *testing.T) string {
	token, err := api.Secret("not the miner's secret").Sign([]api.Permission{"read", "write", "sign", "admin"})
	must(t, err)
	return token
}

func request(t *testing.T, e api.Endpoint, token, method, route, body string) (status int, reply string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, e.URL(route), strings.NewReader(body))
	must(t, err)
	r.Header, r.Close = api.Endpoint{Token: token}.Header(), true
	response, err := http.DefaultClient.Do(r)
	must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(content)
}

func methodsOf[Table any]() (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Table]()) {
		if field.Type.Kind() == reflect.Func {
			names = append(names, field.Name)
		}
	}
	return names
}

// expectOpen calls every method with too many parameters, so that one which
// admits the token complains of those and does nothing.
func expectOpen(t *testing.T, e api.Endpoint, methods []string, who, token, open string) {
	t.Helper()
	for _, method := range methods {
		call := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"Filecoin.%s","params":[0,0,0,0,0,0,0,0,0]}`, method)
		status, reply := request(t, e, token, http.MethodPost, "/rpc/v0", call)
		admitted := strings.Contains(reply, "parameters of "+method)
		refused := status == http.StatusUnauthorized || strings.Contains(reply, "missing permission")
		if want := slices.Contains(strings.Fields(open), method); admitted != want || refused == want {
			t.Errorf("%s with %s: got %d %s, want admitted=%t", method, who, status, reply, want)
		}
	}
}

func TestEachTokenOpensOnlyItsMethods(t *testing.T) {
	c := startCluster(t)
	worker, err := repo.Endpoint(c.startWorker("box").repo)
	must(t, err)
	created := func(role string) string { return strings.TrimSpace(c.miner.ok("auth", "create-token", "--perm", role)) }
	ofMiner, ofWorker := methodsOf[api.Miner](), methodsOf[api.Worker]()

	for _, test := range []struct{ who, token, atMiner, atWorker string }{
		{"no token", "", "Version", "Version"},
		{"a forged token", forgedToken(t), "", ""},
		{"a read token", created("read"), readOfMiner, "Version"},
		{"a sign token", created("sign"), readOfMiner, "Version"},
		{"a worker token", created("worker"), workerOfMiner, workerOfWorker},
		{"the miner's token for workers", c.token("dispatch"), "Version", dispatchOfWorker},
		{"the worker's own token", worker.Token, "", strings.Join(ofWorker, " ")},
		{"an admin token", created("admin"), strings.Join(ofMiner, " "), strings.Join(ofWorker, " ")},
	} {
		expectOpen(t, c.endpoint, ofMiner, test.who, test.token, test.atMiner)
		expectOpen(t, worker, ofWorker, test.who, test.token, test.atWorker)
	}
}

func TestNoSectorFileIsOpenWithoutAToken(t *testing.T) {
	c := startCluster(t)
	worker, err := repo.Endpoint(c.startWorker("box", "--precommit1=false").repo)
	must(t, err)
	content := c.file("data", 100)
	c.miner.ok("sectors", "seal", "data")
	c.awaitState(1, api.StatePreCommit1)

	const file, piece = "/remote/unsealed/s-t01000-1", "/sectors/1/pieces/0"
	refused := func(e api.Endpoint, token, method, route string) {
		if status, reply := request(t, e, token, method, route, ""); status != http.StatusUnauthorized {
			t.Errorf("%s %s with the token %q: got %d %q", method, e.URL(route), token, status, reply)
		}
	}
	for _, token := range []string{"", forgedToken(t), c.token("read")} {
		for _, daemon := range []api.Endpoint{c.endpoint, worker} {
			refused(daemon, token, http.MethodGet, file)
			refused(daemon, token, http.MethodDelete, file)
			refused(daemon, token, http.MethodGet, file+"/5/allocated/0/127")
			refused(daemon, token, http.MethodGet, "/remote/stat/any")
		}
		refused(c.endpoint, token, http.MethodGet, piece)
	}
	refused(c.endpoint, c.token("read", "worker"), http.MethodDelete, "/remote/sealed/s-t01000-1")
	refused(c.endpoint, c.token("read", "worker"), http.MethodGet, piece)

	if status, _ := request(t, worker, c.token("read", "worker"), http.MethodGet, file, ""); status != http.StatusOK {
		t.Errorf("a worker token got status %d", status)
	}
	if _, got := request(t, c.endpoint, c.endpoint.Token, http.MethodGet, piece, ""); got != string(content) {
		t.Errorf("an admin token got %q", got)
	}
}

func TestAPIInfoLeadsAClientToTheMiner(t *testing.T) {
	c := startCluster(t)
	got := c.miner.try("auth", "api-info", "--perm", "Read")
	expectIn(t, got.stderr, "loopback")
	elsewhere := c.miner.with("SEALYARD_MINER_PATH="+c.path("none"), strings.TrimSpace(got.stdout)+"\r")
	elsewhere.shows("sealing workers", "Worker miner")
	c.miner.refuses("admin, worker or read", "auth", "api-info", "--perm", "root")
	c.miner.refuses("--perm", "auth", "api-info")
}
