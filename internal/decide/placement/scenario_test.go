package placement

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// TestScenarios plays the scripts in testdata against the core. Its README has
// the commands; -rewrite records new output.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata/scenarios", func(t *testing.T, path string) {
		s := newScenario()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "start" {
				s = newScenario()
			}
			s.T = t
			s.output.Reset()
			for line := range strings.Lines(d.Input) {
				s.play(strings.Fields(line))
			}
			return s.output.String()
		})
	})
}

const (
	workerTimeout = 10 * time.Minute

	gib      = 1 << 30
	proof32G = abi.RegisteredSealProof_StackedDrg32GiBV1_1
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func idOf(name string) uuid.UUID { return uuid.NewSHA1(uuid.Nil, []byte(name)) }

func sectorID(number int) abi.SectorID {
	return abi.SectorID{Miner: 1000, Number: abi.SectorNumber(number)}
}

type scenario struct {
	*testing.T
	core    *Core
	names   map[uuid.UUID]string
	workers map[string]options
	paths   map[string]options
	output  strings.Builder
}

func newScenario() *scenario {
	return &scenario{
		core: New(epoch, workerTimeout), names: map[uuid.UUID]string{},
		workers: map[string]options{}, paths: map[string]options{},
	}
}

// options are the KEY=VALUE and bare words that follow a command's subject.
type options map[string]string

func (o options) has(key string) bool { _, ok := o[key]; return ok }

func (o options) list(key string) []string {
	return strings.FieldsFunc(o[key], func(r rune) bool { return r == ',' })
}

// over returns these options on top of earlier ones.
func (o options) over(earlier ...options) options {
	merged := options{}
	for _, layer := range append(earlier, o) {
		maps.Copy(merged, layer)
	}
	return merged
}

// parse reads a value, or gives the zero value for none.
func parse[T any](s *scenario, read func(string) (T, error), text string) (value T) {
	s.Helper()
	if text == "" {
		return value
	}
	value, err := read(text)
	if err != nil {
		s.Fatal(err)
	}
	return value
}

func (s *scenario) printf(format string, args ...any) { fmt.Fprintf(&s.output, format+"\n", args...) }

// play applies one line, and then prints what the core decides.
func (s *scenario) play(words []string) {
	words = append(words, "")
	command, subject, o := words[0], words[1], options{}
	for _, word := range words[2:] {
		key, value, _ := strings.Cut(word, "=")
		o[key] = value
	}
	if !s.changeFleet(command, subject, o) && !s.changeTasks(command, subject, o) && !s.query(command, subject) {
		s.Fatalf("unknown command %q", command)
	}
	s.printEffects(s.core.Decide())
}

func (s *scenario) changeFleet(command, subject string, o options) (known bool) {
	switch command {
	case "worker":
		s.describeWorker(subject, o)
	case "silent":
		s.core.CheckFailed(idOf(subject), ErrSilent)
	case "disabled":
		s.core.CheckFailed(idOf(subject), errors.New("disabled by hand"))
	case "restarted":
		s.core.DropWorker(idOf(subject))
	case "path":
		s.reportPath(subject, o)
	case "detach":
		s.core.RemovePath(storiface.PathID(subject))
	case "files":
		s.placeFiles(subject, o)
	case "wait":
		s.core.Advance(epoch.Add(s.core.now + parse(s, time.ParseDuration, subject)))
	case "later":
		s.changeFleet("wait", subject, o)
		s.heartbeats()
	case "knows":
		s.restoreSpeeds(subject, o)
	default:
		return false
	}
	return true
}

func (s *scenario) changeTasks(command, subject string, o options) (known bool) {
	event, known := map[string]func(Task){
		"submit":    func(t Task) { s.core.Submit(t, nil) },
		"urge":      func(t Task) { s.core.Prioritize(t.ID, t.Priority) },
		"done":      func(t Task) { s.core.StepEnded(t.ID, nil) },
		"fail":      func(t Task) { s.core.StepEnded(t.ID, errors.New("failed")) },
		"not-begun": func(t Task) { s.core.StepNotBegun(t.ID) },
		"cancel":    func(t Task) { s.core.Cancel(t.ID, errors.New("aborted")) },
		"overrun":   func(t Task) { s.core.Cancel(t.ID, ErrOverrun) },
	}[command]
	if known {
		for _, task := range s.tasks(subject, o) {
			event(task)
		}
	}
	return known
}

func (s *scenario) query(command, subject string) (known bool) {
	switch command {
	case "why":
		wait := s.core.Why(idOf(subject))
		if wait.NeverFits {
			wait.Summary += " [never fits]"
		}
		if !wait.ExpectedStart.IsZero() {
			wait.Summary += " [in " + units.Duration(wait.ExpectedStart.Sub(epoch)-s.core.now) + "]"
		}
		s.printf("%s: %s", subject, wait.Summary)
	case "groups":
		for _, g := range s.core.Why(idOf(subject)).Groups {
			s.printf("%d like %s: %s", g.Count, g.Example.Worker, g.Example.Refusal)
		}
	case "backlog":
		for _, b := range s.core.Backlog() {
			s.printf("%d since %s, sectors %v: %s", b.Count, b.Since.Sub(epoch), b.Sectors, b.Summary)
		}
	case "speeds":
		s.printSpeeds()
	case "ask":
		for _, r := range s.core.Why(idOf(subject)).Workers {
			s.printf("%s on %s: %s", subject, r.Worker, r.Refusal)
		}
	case "show":
		s.show()
	case "load":
		for _, view := range s.core.Workers() {
			stats := view.Stats
			s.printf("%s uses %d threads, %s of memory, %s of virtual memory, %g GPUs",
				stats.Info.Hostname, stats.CpuUse, units.Bytes(stats.MemUsedMin), units.Bytes(stats.MemUsedMax), stats.GpuUsed)
		}
	case "space":
		s.printf("%s has %s free", subject, units.Bytes(s.core.paths[storiface.PathID(subject)].free()))
	default:
		return false
	}
	return true
}

// numbers reads 3 or 1-7.
func (s *scenario) numbers(text string) (numbers []int) {
	first, last, _ := strings.Cut(text, "-")
	from := parse(s, strconv.Atoi, first)
	for n := from; n <= max(from, parse(s, strconv.Atoi, last)); n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func (s *scenario) fileTypes(names []string) (types storiface.SectorFileType) {
	for _, name := range names {
		types |= parse(s, storiface.ParseFileType, name)
	}
	return types
}

// tasks reads a list such as PC1/1-7,C2/9.
func (s *scenario) tasks(list string, o options) (tasks []Task) {
	o = o.over(options{"proof": strconv.Itoa(int(proof32G))})
	var excluded []uuid.UUID
	for _, name := range o.list("exclude") {
		excluded = append(excluded, idOf(name))
	}
	for group := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		short, numbers, _ := strings.Cut(group, "/")
		for _, number := range s.numbers(numbers) {
			name := fmt.Sprintf("%s/%d", short, number)
			s.names[idOf(name)] = name
			tasks = append(tasks, Task{
				ID: idOf(name), Type: parse(s, storiface.ParseTaskType, short), Priority: parse(s, strconv.Atoi, o["priority"]),
				Sector: storiface.SectorRef{ID: sectorID(number), ProofType: abi.RegisteredSealProof(parse(s, strconv.Atoi, o["proof"]))},
				Reads:  s.fileTypes(o.list("reads")), Writes: s.fileTypes(o.list("writes")),
				Ticketed: o.has("ticketed"), InPlace: o.has("in-place"), Store: o.has("store"), Avoid: idOf(o["avoid"]), Exclude: excluded,
			})
		}
	}
	return tasks
}

func (s *scenario) describeWorker(name string, o options) {
	earlier, known := s.workers[name]
	adopted := o["adopt"]
	o = o.over(options{"cpus": "64", "memory": "512G", "tasks": "AP,PC1,PC2,C1,C2,FIN,GET"}, earlier)
	s.workers[name], s.names[idOf(name)] = o, name

	size := func(key string) uint64 { return parse(s, units.ParseBytes, o[key]) }
	d := Description{Machine: idOf(cmp.Or(o["machine"], name)), Local: o.has("local"), Stock: o.has("stock"), Unready: map[storiface.TaskType]string{}, Info: storiface.WorkerInfo{
		Hostname: name, IgnoreResources: o.has("ignore-resources"),
		Resources: storiface.WorkerResources{
			CPUs: size("cpus"), MemPhysical: size("memory"), MemSwap: size("swap"), MemUsed: size("used"), Resources: s.table(o),
		},
	}}
	d.Cordoned, d.Draining = o["standing"] == "cordoned", o["standing"] == "draining"
	if o["slow"] != "" {
		d.Slowness = Slowness{Reason: "too slow for a ticket", Barred: o["slow"] == "barred"}
	}
	for _, task := range o.list("tasks") {
		d.Tasks = append(d.Tasks, parse(s, storiface.ParseTaskType, task))
	}
	for _, task := range o.list("unready") {
		d.Unready[parse(s, storiface.ParseTaskType, task)] = "no parameters"
	}
	for _, id := range o.list("paths") {
		d.Paths = append(d.Paths, storiface.PathID(id))
	}
	for i, gpu := range o.list("gpus") {
		if gpu == "faulty" {
			d.GPUs = append(d.GPUs, storiface.GPU{UUID: strconv.Itoa(i), Fault: gpu})
		} else {
			d.GPUs = append(d.GPUs, storiface.GPU{UUID: strconv.Itoa(i), Memory: new(parse(s, units.ParseBytes, gpu))})
		}
	}
	if known {
		s.core.CheckPassed(idOf(name), d)
	} else {
		s.core.AddWorker(idOf(name), d)
	}
	for _, task := range s.tasks(adopted, nil) {
		s.core.Adopt(idOf(name), task, nil)
	}
}

// table has a 32 GiB row for each task that the options override, and no others.
func (s *scenario) table(o options) storiface.ResourceTable {
	table := storiface.ResourceTable{}
	for key, value := range o {
		short, field, isOverride := strings.Cut(key, "_")
		if !isOverride {
			continue
		}
		task := parse(s, storiface.ParseTaskType, short)
		row := table.Need(task, proof32G)
		switch field {
		case "MIN_MEMORY":
			row.MinMemory = parse(s, units.ParseBytes, value)
		case "MAX_MEMORY":
			row.MaxMemory = parse(s, units.ParseBytes, value)
		case "GPU_MEMORY":
			row.GPUMemory = parse(s, units.ParseBytes, value)
		case "MAX_PARALLELISM":
			row.MaxParallelism = parse(s, strconv.Atoi, value)
		case "MAX_CONCURRENT":
			row.MaxConcurrent = parse(s, strconv.Atoi, value)
		case "GPU_UTILIZATION":
			row.GPUUtilization = parse(s, func(text string) (float64, error) { return strconv.ParseFloat(text, 64) }, value)
		default:
			s.Fatalf("unknown override %q", key)
		}
		table[task] = map[abi.RegisteredSealProof]storiface.Resources{proof32G: row}
	}
	return table
}

func (s *scenario) reportPath(name string, o options) {
	o = o.over(options{"size": "100T", "free": "100T", "weight": "10"}, s.paths[name])
	s.paths[name] = o
	size := func(key string) int64 { return int64(parse(s, units.ParseBytes, o[key])) }
	var listed *storiface.Reservations
	if o.has("lists") {
		listed = new(storiface.Reservations)
		for _, item := range o.list("lists") {
			number, bytes, _ := strings.Cut(item, ":")
			listed.Sectors = append(listed.Sectors, storiface.SectorReservation{Sector: sectorID(s.numbers(number)[0]), Bytes: int64(parse(s, units.ParseBytes, bytes))})
		}
	}
	s.core.SetPath(Path{
		Config: storiface.PathConfig{
			ID: storiface.PathID(name), Weight: parse(s, units.ParseBytes, o["weight"]), CanSeal: o.has("seal") || !o.has("store"), CanStore: o.has("store"),
			Groups: o.list("groups"), AllowTo: o.list("allow-to"),
			AllowTypes: o.list("allow-types"), DenyTypes: o.list("deny-types"),
			AllowMiners: o.list("allow-miners"), DenyMiners: o.list("deny-miners"),
		},
		Health: storiface.HealthReport{Stat: storiface.FsStat{
			Capacity: size("size"), Available: size("free"), Reserved: size("reserved"), Max: size("max"), FSAvailable: size("disk-free"),
			Filesystem: o["filesystem"], Unwritable: o["unwritable"], MinerRepo: o.has("repo"),
		}, Err: o["error"], Reservations: listed},
	})
}

func (s *scenario) placeFiles(sectors string, o options) {
	for _, number := range s.numbers(sectors) {
		holders := Holders{}
		for name := range o {
			for _, id := range o.list(name) {
				file := s.fileTypes([]string{name})
				holders[file] = append(holders[file], storiface.PathID(id))
			}
		}
		s.core.SetFiles(sectorID(number), holders)
	}
}

// heartbeats has every path and every enabled worker report as it last did.
func (s *scenario) heartbeats() {
	for _, name := range slices.Sorted(maps.Keys(s.paths)) {
		s.reportPath(name, nil)
	}
	for _, w := range s.core.workers {
		if w.enabled() {
			s.describeWorker(w.Info.Hostname, nil)
		}
	}
}

func (s *scenario) restoreSpeeds(machine string, o options) {
	speeds := Speeds{Machine: idOf(machine), Link: parse(s, units.ParseRate, o["link"])}
	for _, task := range storiface.TaskTypes() {
		speeds.Tasks = append(speeds.Tasks, TaskSpeed{task, 32 * gib, parse(s, time.ParseDuration, o[task.Short()]), 1})
	}
	s.core.RestoreSpeeds([]Speeds{speeds})
}

func (s *scenario) printSpeeds() {
	var lines []string
	for _, speeds := range s.core.Speeds() {
		line := s.names[speeds.Machine] + ":"
		if speeds.Link > 0 {
			line += " link " + units.Rate(speeds.Link)
		}
		for _, t := range speeds.Tasks {
			line += fmt.Sprintf(" %s %s", t.Task.Short(), units.Duration(t.Duration))
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	s.printf("%s", strings.Join(lines, "\n"))
}

// printEffects puts neighbouring effects that differ only in their task on one line.
func (s *scenario) printEffects(effects []Effect) {
	for len(effects) > 0 {
		first := effects[0]
		var tasks []string
		for len(effects) > 0 && effects[0].Action == first.Action && effects[0].Worker == first.Worker && errors.Is(effects[0].Err, first.Err) {
			tasks, effects = append(tasks, s.names[effects[0].Task]), effects[1:]
		}
		line := strings.NewReplacer("WORKER", s.names[first.Worker], "TASKS", strings.Join(tasks, " ")).Replace(map[Action]string{
			DoPrepare: "WORKER fetches for TASKS", DoRun: "WORKER runs TASKS", DoAdopt: "WORKER goes on with TASKS",
			DoStop: "WORKER is told to stop TASKS", DoFinish: "finished TASKS",
			DoCheckSlowly: "WORKER is lost", DoDrop: "WORKER is dropped",
		}[first.Action])
		if first.Action == DoFinish && first.Err != nil {
			line += ": " + first.Err.Error()
		}
		s.printf("%s", line)
	}
}

func (s *scenario) show() {
	for _, view := range s.core.Workers() {
		var parts []string
		if !view.Stats.Enabled {
			parts = append(parts, fmt.Sprintf("%s, %d windows", view.Stats.Problem, view.OpenWindows))
		}
		for runWait, label := range []string{"running", "preparing", "window 1", "window 2"} {
			var names []string
			for _, task := range view.Tasks {
				if task.RunWait == runWait {
					names = append(names, s.names[task.Task.ID])
				}
			}
			if len(names) > 0 {
				parts = append(parts, label+": "+strings.Join(names, " "))
			}
		}
		if len(parts) == 0 {
			parts = []string{"idle"}
		}
		s.printf("%s", strings.Join(slices.Insert(parts, 0, view.Stats.Info.Hostname), " | "))
	}
	var names []string
	for _, task := range s.core.Waiting().Sorted() {
		names = append(names, s.names[task.ID])
	}
	if len(names) > 0 {
		s.printf("queue: %s", strings.Join(names, " "))
	}
}
