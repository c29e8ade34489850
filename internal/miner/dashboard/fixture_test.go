package dashboard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const (
	gib = 1 << 30
	// hostile is a name and an error that would run if they were taken for markup.
	hostile = `"><img src=x onerror="document.title='run'"><script>document.title='run'</script>`
)

// A madeUp cluster has a GPU box for every three PC1 boxes, and records what is done to it.
type madeUp struct {
	*httptest.Server
	stats map[uuid.UUID]storiface.WorkerStats
	jobs  map[uuid.UUID][]storiface.WorkerJob

	mu      sync.Mutex
	census  map[api.SectorState]int
	actions []string
	revoked bool
}

var runningCall = uuid.New()

func newMadeUp(t testing.TB, boxes int, otherNames ...string) *madeUp {
	m := &madeUp{stats: map[uuid.UUID]storiface.WorkerStats{}, jobs: map[uuid.UUID][]storiface.WorkerJob{}}
	m.census = map[api.SectorState]int{
		api.StateAddPiece: 8 * boxes, api.StatePreCommit1: 6 * boxes, api.StatePreCommit2: boxes / 2, api.StateWaitSeed: 2 * boxes,
		api.StateCommit2: boxes, api.StateFinalize: 2, api.StateSealed: 83 * boxes, api.StateFailed: 1,
	}
	for i := range boxes {
		m.addBox(i, fmt.Sprintf("%s-%02d", map[bool]string{true: "gpu", false: "pc1"}[i%4 == 0], i+1))
	}
	for _, name := range otherNames {
		m.addBox(0, name)
	}
	m.Server = httptest.NewServer(Handler(m.cluster(), []byte("secret"), m.verify))
	t.Cleanup(m.Close)
	return m
}

var someProgress = storiface.Progress{Layer: 4, Layers: 11, Done: 0.31, Left: 144 * time.Minute}

func (m *madeUp) addBox(i int, name string) {
	session, report := uuid.New(), &storiface.WorkerReport{}
	stats := storiface.WorkerStats{Enabled: true, Report: report, CpuUse: 28, MemUsedMin: 392 * gib}
	stats.Info = storiface.WorkerInfo{Hostname: name, Resources: storiface.WorkerResources{CPUs: 32, MemPhysical: 512 * gib}}
	tasks := slices.Repeat([]storiface.TaskType{storiface.TTPreCommit1}, 7)
	if i%4 == 0 {
		tasks, stats.GpuUsed, stats.CpuUse, stats.MemUsedMin = []storiface.TaskType{storiface.TTPreCommit2, storiface.TTCommit2}, 2, 12, 60*gib
	}
	for n, task := range tasks {
		id := storiface.CallID{Sector: abi.SectorID{Number: abi.SectorNumber(1000 + 7*i + n)}, ID: runningCall}
		m.jobs[session] = append(m.jobs[session], storiface.WorkerJob{ID: id, Sector: id.Sector, Task: task, Start: time.Now()})
		if stats.GpuUsed > 0 {
			gpu := storiface.GPU{UUID: uuid.NewString(), Model: "RTX A5000", Live: storiface.GPUReadings{UtilizationPercent: new(uint32(97)), TemperatureCelsius: new(uint32(71))}}
			report.GPUs, stats.Info.Resources.GPUs = append(report.GPUs, gpu), append(stats.Info.Resources.GPUs, gpu.Model)
			report.Calls = append(report.Calls, storiface.LiveCall{ID: id, Task: task, GPUs: []string{gpu.UUID}})
		} else if n == 0 {
			report.Calls = append(report.Calls, storiface.LiveCall{ID: id, Task: task, Progress: someProgress})
		}
	}
	if i == 4 {
		report.GPUs[0].Fault, report.Calls = "Xid 79: fallen off the bus", report.Calls[1:]
	}
	m.stats[session] = stats
}

func (m *madeUp) verify(_ context.Context, token string) ([]api.Permission, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.revoked {
		return nil, errors.New("the token was revoked")
	}
	permissions, err := api.Permissions(token)
	return api.Terms{Allow: permissions}.Permissions(), err
}

func (m *madeUp) did(action ...any) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.actions = append(m.actions, strings.TrimSpace(fmt.Sprintln(action...)))
	return nil
}

func (m *madeUp) expectActions(t *testing.T, want ...string) {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Equal(m.actions, want) {
		t.Errorf("got the actions %q, want %q", m.actions, want)
	}
}

func (m *madeUp) cluster() Cluster {
	miner := &api.Miner{}
	miner.MinerStatus = func(context.Context) (api.MinerStatus, error) { return api.MinerStatus{}, nil }
	miner.WorkerLoads = func(context.Context) (map[uuid.UUID]storiface.WorkerStats, error) { return m.stats, nil }
	miner.WorkerJobs = func(context.Context) (map[uuid.UUID][]storiface.WorkerJob, error) { return m.jobs, nil }
	miner.WorkerStandings = func(context.Context) ([]api.Standing, error) {
		return []api.Standing{{Worker: "pc1-03", Cordoned: true, Draining: true}}, nil
	}
	miner.StorageInfo = func(context.Context, storiface.PathID) (storiface.StorageInfo, error) {
		return storiface.StorageInfo{}, nil
	}
	miner.StorageStat = func(context.Context, storiface.PathID) (storiface.FsStat, error) {
		return storiface.FsStat{Capacity: 8192 * gib, Available: 4300 * gib}, nil
	}
	miner.SectorInfo = madeUpSector
	miner.PieceSummary = func(context.Context) (api.PieceSummary, error) {
		return api.PieceSummary{States: map[api.PieceState]int{api.PieceSealing: 1, api.PieceRejected: 1}, WaitingBytes: 3 * gib, DealsAtRisk: 1, HeldUp: hostile}, nil
	}
	miner.PieceList = func(context.Context, api.PieceQuery) (api.PiecePage, error) {
		return api.PiecePage{Next: "2", Pieces: []api.PieceInfo{
			{
				ID: 1, Name: "first.car", PieceCID: "baga6ea4seaq" + strings.Repeat("a", 52), Size: 17 * gib, State: api.PieceSealing,
				Sector: new(abi.SectorNumber(2)), SectorState: api.StatePreCommit1, Deal: &api.PieceDeal{Allocation: 77, Deadline: 5000, AtRisk: true},
			},
			{ID: 2, Name: hostile, State: api.PieceRejected, Reason: hostile},
		}}, nil
	}
	miner.PieceFind = func(_ context.Context, text string) ([]api.PieceInfo, error) {
		return nil, errors.New("there is no piece " + text)
	}
	miner.SealingWhy = func(context.Context, abi.SectorNumber) (api.Wait, error) {
		return api.Wait{Groups: []api.RefusalGroup{{Count: 3, Example: api.WorkerRefusal{Worker: hostile, Reason: "GPU: needs 1, 0 free"}}}}, nil
	}
	miner.WorkerCordon = func(_ context.Context, name string, drain bool) error { return m.did("cordon", name, drain) }
	miner.WorkerUncordon = func(_ context.Context, name string) error { return m.did("uncordon", name) }
	miner.SectorRetry = func(_ context.Context, number abi.SectorNumber) error { return m.did("retry", number) }
	miner.SealingAbort = func(_ context.Context, call storiface.CallID) error { return m.did("abort", call.ID) }
	return Cluster{
		Miner: miner, History: madeUpHistory{}, Backlog: m.backlog,
		Census: func() map[api.SectorState]int {
			m.mu.Lock()
			defer m.mu.Unlock()
			return m.census
		},
		InState: func(_ api.SectorState, from abi.SectorNumber, limit int) (numbers []abi.SectorNumber) {
			for i := range abi.SectorNumber(limit) {
				numbers = append(numbers, max(1, from)+i)
			}
			return numbers
		},
		PathsOf: func(uuid.UUID) []storiface.PathID { return []storiface.PathID{"scratch"} },
	}
}

func (m *madeUp) backlog(context.Context) ([]scheduler.Backlog, error) {
	wait := func(task storiface.TaskType, count int, age time.Duration, first abi.SectorNumber, rule scheduler.Rule, summary string) scheduler.Backlog {
		return scheduler.Backlog{Type: task, Count: count, Since: time.Now().Add(-age), Sectors: []abi.SectorNumber{first, first + 1, first + 2}, Rule: rule, Summary: summary}
	}
	return []scheduler.Backlog{
		wait(storiface.TTPreCommit2, 3, 7*time.Minute, 991, scheduler.RuleGPU, "PC2 waits for GPU: needs 1, 0 free"),
		wait(storiface.TTCommit2, 9, 38*time.Minute, 954, scheduler.RuleGPU, "C2 waits for GPU: needs 1, 0 free"),
		wait(storiface.TTAddPiece, 92, 5*time.Hour, 1090, scheduler.RulePace, "AP waits for pace: enough sectors are ahead of it"),
	}, nil
}

// Sector 1 has failed, 2 and 99 are running, and the others wait.
func madeUpSector(_ context.Context, number abi.SectorNumber) (api.Sector, error) {
	now := time.Now()
	info := api.Sector{Number: number, State: api.StatePreCommit2, Ticket: strings.Repeat("1a", 32), Pieces: []api.Piece{{Name: hostile, Size: gib}}, Attempts: []api.Attempt{
		{Task: "PC1", Worker: "pc1-02", Outcome: api.OutcomeDone, Started: now.Add(-4 * time.Hour), Ended: now.Add(-time.Hour)},
		{Task: "PC2", Worker: hostile, Outcome: api.OutcomeFailed, Error: "killed by SIGKILL\n" + hostile, Started: now.Add(-time.Hour), Ended: now},
	}}
	switch number {
	case 0:
		return info, errors.New("there is no sector 0")
	case 1:
		info.State, info.Error = api.StateFailed, hostile
	case 2:
		info.Attempts = append(info.Attempts, api.Attempt{Task: "PC2", Worker: "gpu-01", Call: runningCall, Outcome: api.OutcomeRunning, Started: now})
	case 99:
		info.Attempts = []api.Attempt{{Task: "PC1", Worker: "pc1-02", Outcome: api.OutcomeRunning, Progress: someProgress, Started: now}}
	default:
		info.Waiting = "PC2 waits for GPU: needs 1, 0 free"
	}
	return info, nil
}

type madeUpHistory struct{}

func (madeUpHistory) DoneByHour(_ context.Context, _ storiface.TaskType, hours int) (counts []int, _ error) {
	for hour := range hours {
		counts = append(counts, 14+hour*7%6)
	}
	return counts, nil
}

func (madeUpHistory) RecentAttempts(_ context.Context, workers []string, since time.Time, limit int) (all []sector.Attempt, _ error) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, worker := range workers {
		lanes, length := slices.Repeat([]storiface.TaskType{storiface.TTPreCommit1}, 3), 200*time.Minute
		if !strings.HasPrefix(worker, "pc1") {
			lanes, length = []storiface.TaskType{storiface.TTPreCommit2, storiface.TTCommit2}, 12*time.Minute
		}
		for _, task := range lanes {
			for start := since.Add(-time.Duration(random.Int64N(int64(length)))); start.Before(time.Now()); start = start.Add(length + time.Minute) {
				all = append(all, sector.Attempt{Sector: 3, Task: task, Worker: worker, Outcome: sector.OutcomeDone, Started: start, Ended: start.Add(length)})
			}
			last := &all[len(all)-1]
			last.Outcome, last.Ended = sector.OutcomeRunning, time.Time{}
		}
	}
	return all[:min(len(all), limit)], nil
}

// A visitor is a browser without a script.
type visitor struct {
	t      testing.TB
	client *http.Client
	base   string
}

func (m *madeUp) visitor(t testing.TB) visitor {
	jar, _ := cookiejar.New(nil)
	return visitor{t, &http.Client{Jar: jar}, m.URL}
}

// do sends a request with headers given as name, value, name, value.
func (v visitor) do(method, path, form string, headers ...string) (status int, body string) {
	v.t.Helper()
	r, err := http.NewRequestWithContext(v.t.Context(), method, v.base+path, strings.NewReader(form))
	if err != nil {
		v.t.Fatal(err)
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response, err := v.client.Do(r)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(content)
}

func (v visitor) expect(want int, method, path, form string, headers ...string) string {
	v.t.Helper()
	status, body := v.do(method, path, form, headers...)
	if status != want {
		v.t.Fatalf("%s %s: got %d, want %d\n%.500s", method, path, status, want, body)
	}
	return body
}

func (v visitor) get(path string) string { return v.expect(http.StatusOK, http.MethodGet, path, "") }

// link takes a token that is named after its role.
func (v visitor) link(token, query string) string {
	return v.expect(http.StatusOK, http.MethodGet, LinkRoute+query, "", "Authorization", "Bearer "+token)
}

func (m *madeUp) signIn(t testing.TB, token, query string) visitor {
	v := m.visitor(t)
	v.get(v.link(token, query))
	return v
}
