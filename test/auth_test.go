//go:build ffi

package test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
)

// What each token opens is spelled out here, so that a new method or route is closed until it is listed.
const (
	basicsOfMiner = "Version Session ActorAddress ActorSectorSize AuthVerify StorageInfo StorageList StorageFindSector StorageBestAlloc LogList "
	readOfMiner   = basicsOfMiner + "MinerInfo MinerStatus ChainStatus WorkerStats WorkerJobs MachineList SealingSchedDiag SealingWhy " +
		"StorageLocal StorageStat StorageGetLocks SectorList SectorListBrief SectorInfo SectorWatch SectorExpectedFinish WorkerStandings WorkerDrainStatus " +
		"PieceList PieceSummary PieceFind WorkerLoads WorkerProfiles StorageOnlyCopies TrashList SectorImportable MoveList ScrubStatus " +
		"WorkerRoster WorkerAttempts WorkerDrainStatuses SealingQueue SealingBottleneck SealedHistory StorageHealth " +
		"GET/debug/metrics /dashboard/ GET/ HEAD/ GET/dashboard HEAD/dashboard "
	workerOfMiner = basicsOfMiner + "WorkerConnect WorkerChanged CallWanted CallWarning CallChecksums StorageCallState StorageAttach StorageDetach StorageReportHealth " +
		"StorageDeclareSector StorageDeclareSectors StorageDropSector StorageLock StorageTryLock ReturnDataCid ReturnAddPiece ReturnSealPreCommit1 " +
		"ReturnSealPreCommit2 ReturnSealCommit1 ReturnSealCommit2 ReturnFinalizeSector ReturnReleaseUnsealed ReturnMoveStorage ReturnFetch " +
		"ReturnUnsealPiece ReturnDownloadSector ReturnReplicaUpdate ReturnProveReplicaUpdate1 ReturnProveReplicaUpdate2 " +
		"ReturnFinalizeReplicaUpdate ReturnGenerateSectorKeyFromData /remote/ "
	dispatchOfMiner = "Version /remote/ DELETE/remote/ "

	readOfWorker     = "Version LogList GET/debug/metrics "
	workerOfWorker   = "Version Session ProcessSession Enabled Info TaskTypes Paths Report /remote/ DELETE/remote/ "
	dispatchOfWorker = workerOfWorker + "DataCid AddPiece AddPieceFrom SealPreCommit1 SealPreCommit2 SealCommit1 SealCommit2 " +
		"FinalizeSector ReleaseUnsealed MoveStorage Fetch UnsealPiece DownloadSectorData ReplicaUpdate ProveReplicaUpdate1 " +
		"ProveReplicaUpdate2 FinalizeReplicaUpdate GenerateSectorKeyFromData GenerateWinningPoSt GenerateWindowPoSt " +
		"CallStart CallCancel GPUSetAside TasksChange Remove TrashList TrashRestore TrashEmpty " +
		"StoredFind StoredHolds StoredProve StoredCopy StoredPublish StoredDescriptions StoredDescribe "

	// tokenless routes look at no token, and so take a bad one too.
	tokenless = "GET/health/livez HEAD/health/livez GET/health/readyz HEAD/health/readyz " +
		"HEAD/rpc/streams/v0/push/{id} POST/rpc/streams/v0/push/{id} "
	everything = "*"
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

// A surface is all that a daemon serves: its table's methods, and its router's routes.
type surface struct {
	endpoint        api.Endpoint
	methods, routes []string
}

func surfaceOf[Table any](t *testing.T, e api.Endpoint) surface {
	s := surface{endpoint: e, methods: methodsOf[Table]()}
	_, routes := request(t, e, e.Token, http.MethodGet, "/debug/routes", "")
	must(t, json.Unmarshal([]byte(routes), &s.routes))
	if !slices.Contains(s.routes, "/remote/") {
		t.Fatalf("got the routes %q", s.routes)
	}
	return s
}

var routeVariable = regexp.MustCompile(`\{[^}]*\}`)

// expectOpen tries everything in a way that does nothing once the token is admitted.
func (s surface) expectOpen(t *testing.T, who, token, open string) {
	t.Helper()
	// Two routes take any caller whose token is not bad: one checks each method, and the other a sector's secret.
	listed := func(name string) bool {
		return open == everything || slices.Contains(strings.Fields(open+" "+tokenless), name) || (name == "/rpc/v0" || name == api.HandOverRoute) && open != ""
	}
	for _, method := range s.methods {
		call := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"Filecoin.%s","params":[%s0]}`, method, strings.Repeat("0,", 20))
		status, reply := request(t, s.endpoint, token, http.MethodPost, "/rpc/v0", call)
		admitted := strings.Contains(reply, "parameters of "+method)
		refused := status == http.StatusUnauthorized || strings.Contains(reply, "missing permission")
		if want := listed(method); admitted != want || refused == want {
			t.Errorf("%s with %s: got %d %s, want admitted=%t", method, who, status, reply, want)
		}
	}
	for _, route := range s.routes {
		want := listed(strings.ReplaceAll(route, " ", ""))
		if want && (route == "/debug/pprof/profile" || route == "/debug/pprof/trace") {
			continue // these would record for seconds
		}
		method, path, ok := strings.Cut(route, " ")
		if !ok {
			method, path = http.MethodGet, route
		}
		status, reply := request(t, s.endpoint, token, method, routeVariable.ReplaceAllString(path, "1"), "")
		if admitted := status != http.StatusUnauthorized; admitted != want {
			t.Errorf("%s with %s: got %d %.200s, want admitted=%t", route, who, status, reply, want)
		}
	}
}

func TestEachTokenOpensOnlyItsMethodsAndRoutes(t *testing.T) {
	c := startCluster(t)
	created := func(role string, flags ...string) string {
		return strings.TrimSpace(c.miner.ok(append([]string{"auth", "create-token", "--perm", role}, flags...)...))
	}
	expired, revoked := created("admin", "--expires", "1s"), created("admin")
	c.miner.ok("auth", "revoke", revoked)
	box, err := repo.Endpoint(c.startWorker("box").repo)
	must(t, err)
	miner, worker := surfaceOf[api.Miner](t, c.endpoint), surfaceOf[api.Worker](t, box)
	c.eventually("the token expire", func() bool { return api.UnverifiedTerms(expired).CheckExpiry() != nil })

	for _, test := range []struct{ who, token, atMiner, atWorker string }{
		{"no token", "", "Version", "Version"},
		{"a forged token", forgedToken(t), "", ""},
		{"an expired token", expired, "", ""},
		{"a revoked token", revoked, "", ""},
		{"a read token", created("read"), readOfMiner, readOfWorker},
		{"a sign token", created("sign"), readOfMiner, readOfWorker},
		{"a retrieve token", created("retrieve"), "Version /piece/", "Version"},
		{"a worker token", created("worker"), workerOfMiner, workerOfWorker + "LogList"},
		{"a dispatch token", c.token("dispatch"), dispatchOfMiner, dispatchOfWorker},
		{"the token that the miner shows another worker", c.tokenShownToAWorker(), "", ""},
		{"the worker's own token", box.Token, "", everything},
		{"an admin token", created("admin", "--expires", "30d"), everything, everything},
	} {
		miner.expectOpen(t, test.who, test.token, test.atMiner)
		worker.expectOpen(t, test.who, test.token, test.atWorker)
	}
}

// tokenShownToAWorker plays a worker for as long as the miner takes to dial it.
func (c *cluster) tokenShownToAWorker() string {
	shown := make(chan string, 1)
	server := api.NewServer(&api.Worker{}, func(_ context.Context, token string) ([]api.Permission, error) {
		select {
		case shown <- token:
		default:
		}
		return nil, errors.New("not a worker")
	})
	listener := c.listen()
	go func() { _ = server.Serve(c.t.Context(), listener, patience) }()
	if err := c.api.WorkerConnect(c.t.Context(), "http://"+listener.Addr().String()+"/rpc/v0"); err == nil || len(shown) == 0 {
		c.t.Fatalf("the miner showed no token: %v", err)
	}
	token := <-shown
	_, err := c.api.AuthVerify(c.t.Context(), token)
	must(c.t, err)
	return token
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

	if status, reply := request(t, worker, c.token("read", "worker"), http.MethodDelete, file, ""); status != http.StatusForbidden {
		t.Errorf("a worker token that deletes the last copy got %d %s", status, reply)
	}
	if status, _ := request(t, worker, c.token("read", "worker"), http.MethodGet, file, ""); status != http.StatusOK {
		t.Errorf("a worker token got status %d", status)
	}
	if _, got := request(t, c.endpoint, c.endpoint.Token, http.MethodGet, piece, ""); got != string(content) {
		t.Errorf("an admin token got %q", got)
	}
}

func TestAPIInfoLeadsAClientToTheMiner(t *testing.T) {
	c := startCluster(t)
	got := c.miner.try("auth", "api-info", "--perm", "Read", "--standby", "127.0.0.1:1")
	expectIn(t, got.stdout, "/http,", ":/ip4/127.0.0.1/tcp/1/http")
	expectIn(t, got.stderr, "loopback")
	elsewhere := c.miner.with("SEALYARD_MINER_PATH="+c.path("none"), strings.TrimSpace(got.stdout)+"\r")
	elsewhere.shows("sealing workers", "Worker miner")
	c.miner.refuses("admin, worker or read", "auth", "api-info", "--perm", "root")
	c.miner.refuses("--perm", "auth", "api-info")
	c.miner.refuses("HOST:PORT", "auth", "api-info", "--perm", "read", "--standby", "box")
	c.miner.refuses("30d", "auth", "api-info", "--perm", "read", "--expires", "30")
}
