package sim

import (
	"math"
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// The resources of limits.go stand each by itself, so a box seems to have all of its scratch for its
// own sectors and again for those that it fetches. Here a linear program shares out every box at once,
// over the three routes that a replica can take: it stays, it is sent away, or it is fetched.

// maxGroups keeps the program to a fraction of a second.
const maxGroups = 12

// A group is the boxes of one kind that come and go together.
type group struct {
	modelBox
	count float64
}

func (m *model) groups() (groups []group) {
	for _, b := range m.boxes {
		at := slices.IndexFunc(groups, func(g group) bool { return g.Kind == b.Kind && g.from == b.from && g.until == b.until })
		switch {
		case b.slots[pc1]+b.slots[pc2]+b.slots[c2] == 0:
		case at >= 0:
			groups[at].count++
		case len(groups) == maxGroups:
			return nil
		default:
			groups = append(groups, group{b, 1})
		}
	}
	return groups
}

// routes is what every group can do by a deadline. Its model has the shortest durations that jitter allows.
type routes struct {
	*model
	program
	deadline float64
	// firstPC1 is when the first PC1 can end.
	firstPC1 float64
	// done and extra are each stage's tasks, and how much longer than the shortest they take, in tasks.
	done, extra   map[storiface.TaskType]sum
	sent, fetched sum
}

// routeBound raises a bound to the time by which the boxes together could seal the batch.
func (m *model) routeBound(bound float64) float64 {
	groups, sectors := m.groups(), float64(m.Sectors)
	if len(groups) == 0 || bound >= forever.Seconds() {
		return bound
	}
	firstPC1 := m.timeOfPC1(1)
	enough := func(deadline float64) bool { return m.mostSealed(groups, firstPC1, deadline) >= sectors }
	if enough(bound) {
		return bound
	}
	// A thousandth is as close as is worth the solver's time.
	for step := bound; step > bound/1000 && bound < forever.Seconds(); {
		if enough(bound + step) {
			step /= 2
		} else {
			bound += step
		}
	}
	return bound
}

func (m *model) mostSealed(groups []group, firstPC1, deadline float64) float64 {
	r := &routes{
		model: m, deadline: deadline, firstPC1: firstPC1,
		done: map[storiface.TaskType]sum{}, extra: map[storiface.TaskType]sum{},
	}
	for _, g := range groups {
		r.addGroup(g)
	}
	sealed := r.newVariable()
	r.noMoreThan(r.fetched, r.sent)
	for _, task := range []storiface.TaskType{pc1, pc2, c2} {
		r.noMoreThan(sealed, r.done[task])
		if m.Jitter > 0 {
			r.noMoreThan(sealed.times(meanStretch(m.Fleet, task, m.Sectors)/(1-m.Jitter)-1), r.extra[task])
		}
	}
	return r.maximum(sealed)
}

// A share is what one group does. busy has the seconds that its slots spend on each stage.
type share struct {
	group
	kept, sent, fetched sum
	busy                map[storiface.TaskType]sum
}

func (r *routes) addGroup(g group) {
	variableIf := func(possible bool) sum {
		if possible {
			return r.newVariable()
		}
		return nil
	}
	s := share{
		group: g, busy: map[storiface.TaskType]sum{},
		kept: variableIf(g.slots[pc1] > 0 && g.slots[pc2] > 0), sent: variableIf(g.slots[pc1] > 0), fetched: variableIf(g.slots[pc2] > 0),
	}
	r.sent, r.fetched = add(r.sent, s.sent), add(r.fetched, s.fetched)

	t := r.least
	afterPC2 := r.afterPC2()
	arrives := r.firstPC1
	if g.slots[pc1] == 0 {
		arrives += r.crossing(g.modelBox)
	}
	leaves := t[pc2] + afterPC2
	if g.slots[pc2] == 0 {
		leaves += r.crossing(g.modelBox)
	}
	r.addStage(&s, pc1, add(s.kept, s.sent), r.span(g, t[ap], leaves))
	r.addStage(&s, pc2, add(s.kept, s.fetched), r.span(g, arrives, afterPC2))
	r.addStage(&s, c2, variableIf(g.slots[c2] > 0), r.span(g, r.firstPC1+r.fetch+t[pc2]+r.SeedWait.Seconds()+t[c1], t[fin]))

	gpuTime := add(s.busy[pc2].times(g.gpuShare(r.model, pc2)), s.busy[c2].times(g.gpuShare(r.model, c2)))
	r.within(g, gpuTime, float64(g.GPUs), r.span(g, r.firstPC1+r.fetch, t[fin]))
	for _, crossed := range []sum{s.sent, s.fetched} {
		r.within(g, crossed.times(r.replicaBytes/g.Network), 1, r.span(g, r.firstPC1, t[pc2]+afterPC2))
	}
	r.shareMemory(&s, leaves)
	if g.Scratch > 0 {
		r.shareScratch(&s)
	}
}

// span is the seconds that a box is there between a start and so long before the deadline.
func (r *routes) span(g group, start, beforeDeadline float64) float64 {
	return max(0, min(g.until, r.deadline-beforeDeadline)-max(g.from, start))
}

// within holds the seconds spent on something to what each box has of it, over a span.
func (r *routes) within(g group, seconds sum, each, span float64) {
	const hour = 3600 // the solver is most exact with factors near 1
	r.atMost(seconds.times(1.0/hour), g.count*each*span/hour)
}

func (r *routes) addStage(s *share, task storiface.TaskType, done sum, span float64) {
	if s.slots[task] == 0 {
		return
	}
	var extra sum
	if r.Jitter > 0 {
		extra = r.newVariable()
		r.noMoreThan(extra, done.times(2*r.Jitter/(1-r.Jitter)))
	}
	r.done[task], r.extra[task] = add(r.done[task], done), add(r.extra[task], extra)
	s.busy[task] = add(done, extra).times(s.takes[task])
	r.within(s.group, s.busy[task], float64(s.slots[task]), span)
	if task == pc1 {
		r.atMost(done, s.count*float64(r.pc1sOf(s.modelBox, span)))
	}
}

// shareMemory counts the PC1 slots that a C2 closes while it runs. At the end, when it is too late for a PC1, that costs nothing.
func (r *routes) shareMemory(s *share, tooLate float64) {
	if s.slots[pc1] == 0 || s.slots[c2] == 0 {
		return
	}
	labels, proves := s.Resources.Need(pc1, r.Proof()), s.Resources.Need(c2, r.Proof())
	// Whichever task was admitted last needed its base memory too.
	memory := float64(s.Memory) - float64(min(labels.BaseMinMemory, proves.BaseMinMemory))
	slots, closed := float64(s.slots[pc1]), math.Inf(1)
	for c2s := 1.0; c2s <= float64(s.slots[c2]); c2s++ {
		beside := math.Floor((memory - c2s*float64(proves.MaxMemory)) / float64(max(1, labels.MaxMemory)))
		closed = min(closed, max(0, slots-beside)/c2s)
	}
	slotTime := slots*r.span(s.group, r.least[ap], tooLate) + closed*float64(s.slots[c2])*(tooLate-r.least[fin])
	r.within(s.group, add(s.busy[pc1], s.busy[c2].times(closed)), 1, slotTime)
}

// shareScratch counts the time for which each route keeps files on a box. The unsealed file stays
// where PC1 ran until its sector is finalized, even if the replica has left.
func (r *routes) shareScratch(s *share) {
	t, crossing := r.least, r.crossing(s.modelBox)
	afterPC2 := r.afterPC2()
	start, beforeDeadline := t[ap], 0.0
	if s.slots[pc1] == 0 {
		start = r.firstPC1
	} else if s.slots[pc2] == 0 {
		beforeDeadline = t[pc2] + afterPC2
	}
	stay := r.stay(s.modelBox)
	ownReplicas := add(s.busy[pc1], s.sent.times(crossing), s.kept.times(stay))
	r.within(s.group, add(ownReplicas, s.fetched.times(crossing+stay)), r.replicas(s.modelBox), r.span(s.group, start, beforeDeadline))
	if s.slots[pc1] == 0 || !math.IsInf(s.until, 1) {
		return
	}

	// Say that a disk holds 4 sectors and 1 more unsealed file. While 2 to 4 unsealed files linger
	// there, it holds only 3 sectors. So each lingering file beyond the spare one costs a third of a sector.
	whole := scratchOf(r.Fleet, pc1)
	sectors, spare := float64(s.Scratch/whole), float64(s.Scratch%whole/scratchOf(r.Fleet, ap))
	if spare < sectors {
		lingering := s.sent.times(min(t[pc2]+afterPC2, s.takes[pc1]) / (sectors - spare))
		r.within(s.group, add(ownReplicas, lingering), sectors+spare/(sectors-spare), r.span(s.group, start, 0))
	}
}
