package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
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
	"github.com/sealyard/sealyard/storiface"
)

const (
	gib = 1 << 30
	// hostile is a name and an error that would run if they were taken for markup.
	hostile = `"><img src=x onerror="document.title='run'"><script>document.title='run'</script>`
	// longName is a worker with shortFailures attempts of a second each, for the sectors from firstFailed on.
	longName                   = "pc1-13.rack-twelve.second-datacentre.storage.example.org"
	shortFailures, firstFailed = 6, 500
)

// A madeUp cluster has a GPU box for every three PC1 boxes, and records what is done to it.
type madeUp struct {
	*httptest.Server
	jobs  map[uuid.UUID][]storiface.WorkerJob
	notes sync.Map

	mu               sync.Mutex
	roster           []api.WorkerStatus
	census           map[api.SectorState]int
	actions          []string
	revoked, deposed bool
}

func (m *madeUp) change(edit func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edit()
}

func (m *madeUp) kill(name string) {
	m.change(func() {
		w := &m.roster[slices.IndexFunc(m.roster, func(w api.WorkerStatus) bool { return w.Name == name })]
		w.Session, w.State, w.Enabled, w.Troubles = uuid.Nil, api.WorkerDead, false, []string{"it is not attached"}
		w.LastContact = time.Now().Add(-47 * time.Minute)
	})
}

var runningCall = uuid.New()

func newMadeUp(t testing.TB, boxes int, otherNames ...string) *madeUp {
	m := &madeUp{jobs: map[uuid.UUID][]storiface.WorkerJob{}}
	m.census = map[api.SectorState]int{
		api.StateAddPiece: 8 * boxes, api.StatePreCommit1: 6 * boxes, api.StatePreCommit2: boxes / 2, api.StateWaitSeed: 2 * boxes,
		api.StateCommit2: boxes, api.StateFinalize: 2, api.StateSealed: 1000 * boxes, api.StateFailed: 1,
	}
	for i := range boxes {
		m.addBox(i, fmt.Sprintf("%s-%02d", map[bool]string{true: "gpu", false: "pc1"}[i%4 == 0], i+1))
	}
	for _, name := range otherNames {
		m.addBox(1, name)
	}
	slices.SortFunc(m.roster, func(a, b api.WorkerStatus) int { return strings.Compare(a.Name, b.Name) })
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
		if i > 0 || n > 0 {
			id.ID = uuid.New()
		}
		m.jobs[session] = append(m.jobs[session], storiface.WorkerJob{ID: id, Sector: id.Sector, Task: task, Start: time.Now()})
		if stats.GpuUsed > 0 {
			gpu := storiface.GPU{UUID: uuid.NewString(), Model: "RTX A5000", Live: storiface.GPUReadings{UtilizationPercent: new(uint32(97)), TemperatureCelsius: new(uint32(71))}}
			report.GPUs, stats.Info.Resources.GPUs = append(report.GPUs, gpu), append(stats.Info.Resources.GPUs, gpu.Model)
			report.Calls = append(report.Calls, storiface.LiveCall{ID: id, Task: task, GPUs: []string{gpu.UUID}})
		} else if n == 0 {
			report.Calls = append(report.Calls, storiface.LiveCall{ID: id, Task: task, Progress: someProgress})
		}
	}
	stats.Tasks = append(slices.Compact(tasks), storiface.TTFetch, storiface.TTFinalize)
	w := api.WorkerStatus{
		Name: name, Session: session, State: api.WorkerEnabled, Address: fmt.Sprintf("10.0.0.%d:3456", i+1), WorkerStats: stats,
		Paths: []storiface.PathID{storiface.PathID(session.String())},
	}
	speed := api.WorkerSpeed{Task: tasks[0], Runs: 9, Peers: 8, PeersTake: 200 * time.Minute}
	if i%4 == 0 {
		speed.PeersTake = 12 * time.Minute
	}
	speed.Takes = speed.PeersTake * time.Duration(98+i%5) / 100
	switch i {
	case 2:
		w.Standing = api.Standing{Worker: name, Cordoned: true, Draining: true}
	case 4:
		report.GPUs[0].Fault, report.Calls, w.GPUsOutOfService, w.GpuUsed = "Xid 79: fallen off the bus", report.Calls[1:], 1, 1
		w.Troubles = []string{"GPU-5ea14c07 is out of service: " + report.GPUs[0].Fault}
	case 9:
		speed.Takes, speed.Slow = 290*time.Minute, true
	}
	w.Speeds = []api.WorkerSpeed{speed}
	m.roster = append(m.roster, w)
}

func (m *madeUp) verify(_ context.Context, token string) ([]api.Permission, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.deposed {
		return nil, api.ErrUnreachable
	}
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
	miner.WorkerRoster = func(context.Context) (roster []api.WorkerStatus, _ error) {
		m.change(func() { roster = slices.Clone(m.roster) })
		return roster, nil
	}
	miner.WorkerJobs = func(context.Context) (map[uuid.UUID][]storiface.WorkerJob, error) { return m.jobs, nil }
	miner.WorkerDrainStatuses = func(_ context.Context, names []string) ([]api.DrainStatus, error) {
		return []api.DrainStatus{{Worker: names[0], Unfinished: []api.HeldSector{{Number: 991, State: api.StatePreCommit2}, {Number: 992, State: api.StatePreCommit2}}}}, nil
	}
	miner.WorkerAttempts, miner.SealingQueue, miner.SealedHistory, miner.StorageHealth = madeUpAttempts, madeUpQueue, madeUpHistory, m.storage
	miner.SealingBottleneck = func(context.Context) (api.Bottleneck, error) {
		return api.Bottleneck{Resource: "GPUs", SectorsPerDay: 412.5}, nil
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
	miner.SealingAbortStart = func(_ context.Context, call storiface.CallID) error {
		return m.did("abort", call.Sector.Number, call.ID)
	}
	return Cluster{
		Miner: miner, Store: m, Sectors: m,
		PiecesBefore: func(context.Context, api.PieceQuery) (string, error) { return "earlier", nil },
	}
}

func (m *madeUp) Census() (census map[api.SectorState]int) {
	m.change(func() { census = m.census })
	return census
}

func (*madeUp) InState(_ api.SectorState, from abi.SectorNumber, limit int) (numbers []abi.SectorNumber) {
	for i := range abi.SectorNumber(limit) {
		numbers = append(numbers, max(1, from)+i)
	}
	return numbers
}

func (*madeUp) InStateBefore(_ api.SectorState, number abi.SectorNumber, limit int) (numbers []abi.SectorNumber) {
	for ; number > 1 && len(numbers) < limit; number-- {
		numbers = append(numbers, number-1)
	}
	return numbers
}

func (m *madeUp) SetNote(_ context.Context, name string, value any) error {
	encoded, err := json.Marshal(value)
	m.notes.Store(name, encoded)
	return err
}

func (m *madeUp) Note(_ context.Context, name string, into any) error {
	if encoded, found := m.notes.Load(name); found {
		return json.Unmarshal(encoded.([]byte), into)
	}
	return nil
}

// storage has a pool of the miner's, and a scratch path on each worker.
func (m *madeUp) storage(context.Context) (health api.StorageHealth, _ error) {
	const tib = 1024 * gib
	health.Capacity, health.Available, health.Filling = 1200*tib, 410*tib, api.Filling{BytesPerDay: 12 * tib, DaysUntilFull: new(34.2)}
	pool := api.PathStatus{
		Attached: true, Workers: []string{"miner"}, LocalPath: "/mnt/pool", Sectors: 12000, Filling: health.Filling,
		Stat: storiface.FsStat{Capacity: health.Capacity, Available: health.Available},
	}
	pool.ID, pool.CanStore = storiface.PathID(uuid.NewString()), true
	health.Paths = []api.PathStatus{pool}
	m.change(func() {
		for _, w := range m.roster {
			path := api.PathStatus{Attached: true, Workers: []string{w.Name}, Sectors: 9, Stat: storiface.FsStat{Capacity: 8 * tib, Available: 4300 * gib}}
			if path.ID, path.CanSeal = w.Paths[0], true; w.IsGone() {
				path.Attached, path.CanSeal, path.Problem = false, false, "it is not attached, since its worker "+w.Name+" is dead"
				health.InTrouble++
			}
			health.Paths = append(health.Paths, path)
		}
	})
	slices.SortFunc(health.Paths, func(a, b api.PathStatus) int { return strings.Compare(string(a.ID), string(b.ID)) })
	return health, nil
}

func madeUpQueue(context.Context) ([]api.QueueGroup, error) {
	wait := func(task storiface.TaskType, count int, age time.Duration, first abi.SectorNumber, reason string) api.QueueGroup {
		return api.QueueGroup{Task: task, Count: count, Since: time.Now().Add(-age), Sectors: []abi.SectorNumber{first, first + 1, first + 2}, Reason: reason}
	}
	return []api.QueueGroup{
		wait(storiface.TTAddPiece, 92, 5*time.Hour, 1090, "AP waits: pc1-02: pace: enough sectors are ahead of it (and 8 more)"),
		wait(storiface.TTCommit2, 9, 38*time.Minute, 954, "C2 waits: gpu-01: GPU: needs 1, 0 free (and 2 more)"),
		wait(storiface.TTPreCommit2, 3, 7*time.Minute, 991, "PC2 waits: gpu-01: GPU: needs 1, 0 free (and 2 more)"),
	}, nil
}

// madeUpAttempts has 120 for each worker.
func madeUpAttempts(_ context.Context, name string, skip, limit int) (attempts []api.SectorAttempt, _ error) {
	for i := skip; i < min(120, skip+limit); i++ {
		ended := time.Now().Truncate(time.Hour).Add(-time.Duration(i) * time.Hour)
		attempts = append(attempts, api.SectorAttempt{Sector: abi.SectorNumber(900 - i), Attempt: api.Attempt{
			Task: "PC1", Worker: name, Outcome: api.OutcomeDone, Started: ended.Add(-200 * time.Minute), Ended: ended,
		}})
	}
	return attempts, nil
}

func madeUpHistory(context.Context) (history api.SealedHistory, _ error) {
	for hour := range 24 {
		history.Hours = append(history.Hours, 14+hour*7%6)
		history.Last24Hours += history.Hours[hour]
	}
	for day := range 30 {
		history.Days = append(history.Days, api.SealedDay{Date: fmt.Sprintf("2026-01-%02d", day+1), Sectors: min(390, 180+14*day) + day*37%23})
		history.Last30Days += history.Days[day].Sectors
	}
	return history, nil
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

func (*madeUp) RecentAttempts(_ context.Context, workers []string, since time.Time, limit int) (all []sector.Attempt, _ error) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, worker := range workers {
		for i := 0; worker == longName && i < shortFailures; i++ {
			start := time.Now().Truncate(time.Minute).Add(time.Duration(2*i-20) * time.Second)
			all = append(all, sector.Attempt{
				Sector: abi.SectorNumber(firstFailed + i), Task: storiface.TTAddPiece, Worker: worker,
				Outcome: sector.OutcomeFailed, Error: "no space left on device", Started: start, Ended: start.Add(time.Second),
			})
		}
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
