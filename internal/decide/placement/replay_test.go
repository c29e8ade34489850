package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/storiface"
)

// Under seed 19, what a query has cached or noted would change a later decision.
var replaySeeds = []uint64{0, 1, 2, 3, 4, 5, 6, 19}

const replayEvents = 600

// Go walks a map in another order each time, so two runs in one process show any reliance on it.
func TestTheSameEventsGiveTheSameEffectsAndAnswers(t *testing.T) {
	for _, seed := range replaySeeds {
		first := playRandomScript(t, seed, true)
		for _, effect := range []string{" runs ", " fetches for ", "finished ", " waits: "} {
			if !strings.Contains(first.withAnswers.String(), effect) {
				t.Fatalf("seed %d never printed %q", seed, effect)
			}
		}
		requireSameTrace(t, seed, first.withAnswers.String(), playRandomScript(t, seed, true).withAnswers.String())
	}
}

// A simulation that asks more questions to explain a failure must still replay it.
func TestQueriesChangeNoDecision(t *testing.T) {
	for _, seed := range replaySeeds {
		requireSameTrace(t, seed, playRandomScript(t, seed, false).effects.String(), playRandomScript(t, seed, true).effects.String())
	}
}

func requireSameTrace(t *testing.T, seed uint64, first, second string) {
	t.Helper()
	a, b := strings.Split(first, "\n"), strings.Split(second, "\n")
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			t.Fatalf("seed %d, line %d:\n%s\nfirst run:  %s\nsecond run: %s", seed, i+1, strings.Join(a[max(0, i-10):i], "\n"), a[i], b[i])
		}
	}
	if len(a) != len(b) {
		t.Fatalf("seed %d gave %d lines, and then %d", seed, len(a), len(b))
	}
}

// A randomScript makes up the lines of a scenario as it plays them.
type randomScript struct {
	*scenario
	random         *rand.Rand
	boxes, sectors int
	// effects has each event and what the core decided. withAnswers has the queries too.
	effects, withAnswers strings.Builder
}

func playRandomScript(t *testing.T, seed uint64, askQuestions bool) *randomScript {
	r := &randomScript{scenario: newScenario(), random: rand.New(rand.NewPCG(seed, 0))}
	r.T = t
	// The largest fleet has more workers than are asked for one task.
	r.boxes = []int{3, 6, 12, 40}[seed%4]
	for box := range r.boxes {
		r.addBox(fmt.Sprint("box", box))
	}
	for range replayEvents {
		r.randomEvent()
		if askQuestions {
			r.askQuestions()
		}
	}
	return r
}

func (r *randomScript) oneOf(choices ...string) string { return choices[r.random.IntN(len(choices))] }

func (r *randomScript) anyBox() string { return fmt.Sprint("box", r.random.IntN(r.boxes)) }

// say plays one line, and returns it with its output.
func (r *randomScript) say(line string) string {
	r.output.Reset()
	r.play(strings.Fields(line))
	text := "> " + line + "\n" + r.output.String()
	r.withAnswers.WriteString(text)
	return text
}

func (r *randomScript) event(format string, args ...any) {
	r.effects.WriteString(r.say(fmt.Sprintf(format, args...)))
}

func (r *randomScript) askQuestions() {
	if r.withAnswers.Len()%4 > 0 {
		return
	}
	r.say("backlog")
	r.say("speeds")
	if waiting := r.core.Waiting().Sorted(); len(waiting) > 0 {
		r.say("why " + r.names[waiting[0].ID])
		r.say("ask " + r.names[waiting[len(waiting)-1].ID])
	}
}

func (r *randomScript) addBox(name string) {
	size := r.oneOf("1T", "2T", "20T")
	r.event("path %s size=%s free=%[2]s %s", name, size, r.oneOf("", "", "", "filesystem=nas", "groups=a allow-to=a"))
	r.event("worker %s paths=%[1]s memory=%s %s", name, r.oneOf("256G", "512G"),
		r.oneOf("gpus=24G", "gpus=24G,24G stock", "tasks=AP,PC1", "tasks=PC2,C1,C2 gpus=24G"))
}

func (r *randomScript) randomEvent() {
	box := r.anyBox()
	switch n := r.random.IntN(100); {
	case n < 30:
		r.submitTask(box)
	case n < 65:
		r.endStep()
	case n < 75:
		r.event("later %s", r.oneOf("5s", "1m", "20m"))
	case n < 82:
		r.event("wait %s", r.oneOf("3s", "11s"))
	case n < 90:
		r.event("worker %s standing=%s used=%s", box, r.oneOf("", "", "", "cordoned", "draining"), r.oneOf("0", "100G"))
	case n < 93:
		r.event("path %s free=%s error=%s", box, r.oneOf("100G", "600G", "1T"), r.oneOf("", "", "", "broken"))
	case n < 95:
		r.event("%s %s", r.oneOf("silent", "disabled"), box)
	case n < 96:
		r.event("restarted %s", box)
		delete(r.workers, box)
		r.addBox(box)
	default:
		if waiting := r.core.Waiting().Sorted(); len(waiting) > 0 {
			r.event("%s %s priority=2", r.oneOf("urge", "cancel"), r.names[waiting[r.random.IntN(len(waiting))].ID])
		}
	}
}

func (r *randomScript) submitTask(box string) {
	first := r.sectors + 1
	r.sectors += 1 + r.random.IntN(3)
	sectors := fmt.Sprintf("%d-%d", first, r.sectors)
	extra := r.oneOf("", "", "", "priority=1", "avoid="+box, "exclude="+r.anyBox())
	switch task := r.oneOf("AP", "PC1", "PC2", "C1", "C2"); task {
	case "AP":
		r.event("submit AP/%s writes=unsealed %s", sectors, extra)
	case "PC1":
		r.event("files %s unsealed=%s", sectors, box)
		r.event("submit PC1/%s reads=unsealed writes=sealed,cache %s", sectors, extra)
	case "C2":
		r.event("submit C2/%s %s", sectors, extra)
	default:
		r.event("files %s sealed=%s cache=%[2]s", sectors, box)
		r.event("submit %s/%s reads=sealed,cache %s %s", task, sectors, map[string]string{"C1": "in-place"}[task], extra)
	}
}

// endStep ends a fetch or a run on some worker.
func (r *randomScript) endStep() {
	views := r.core.Workers()
	view := views[r.random.IntN(len(views))]
	steps := slices.DeleteFunc(view.Tasks, func(t TaskView) bool { return t.RunWait >= storiface.RunWaitAssigned })
	if len(steps) == 0 {
		return
	}
	task := steps[r.random.IntN(len(steps))].Task
	if r.random.IntN(10) == 0 {
		r.event("fail %s", r.names[task.ID])
		return
	}
	var files string
	for _, fileType := range task.Reads.Each() {
		files += fmt.Sprintf(" %v=%s", fileType, view.Stats.Info.Hostname)
	}
	r.event("files %d%s", task.Sector.ID.Number, files)
	r.event("done %s", r.names[task.ID])
}
