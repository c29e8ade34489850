package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// Stages are the tasks that a fleet file must give durations for, in order.
var Stages = []storiface.TaskType{
	storiface.TTAddPiece, storiface.TTPreCommit1, storiface.TTPreCommit2,
	storiface.TTCommit1, storiface.TTCommit2, storiface.TTFinalize,
}

// maxBoxHours keeps a run to about a minute.
const maxBoxHours = 500_000

// Check refuses a fleet that plainly cannot finish, or would take too long to simulate.
func Check(f *fleetfile.Fleet) error {
	for _, task := range Stages {
		if err := checkStage(f, task); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(f.Kinds, func(k fleetfile.Kind) bool { return k.Count > 0 && k.Store }) {
		return errors.New("no box stores the sealed sectors: give one store = true")
	}
	for i := range f.Kinds {
		if err := checkFollowUp(f, &f.Kinds[i]); err != nil {
			return err
		}
	}
	if hours := newModel(f, 1-f.Jitter).resourceBound() / 3600; hours < forever.Hours() && hours*float64(len(f.Boxes())) > maxBoxHours {
		return fmt.Errorf("the batch takes over %.0f days, which is too long to simulate on this many boxes: plan with fewer sectors", hours/24)
	}
	return nil
}

func checkStage(f *fleetfile.Fleet, task storiface.TaskType) error {
	err := fmt.Errorf("no box runs %s: add it to a box's tasks, with its duration", task.Short())
	for i := range f.Kinds {
		kind := &f.Kinds[i]
		if _, enabled := kind.Tasks[task]; !enabled || kind.Count == 0 {
			continue
		}
		count, lack := Slots(f, kind, task)
		if count > 0 {
			return nil
		}
		err = fmt.Errorf("%s%s fits on no box: %s: %s", lineOf(kind), task.Short(), kind.Name, lack)
	}
	return err
}

// checkFollowUp refuses a box that would strand the sectors that it takes through PC2.
func checkFollowUp(f *fleetfile.Fleet, kind *fleetfile.Kind) error {
	if count, _ := Slots(f, kind, storiface.TTPreCommit2); count == 0 || kind.Count == 0 {
		return nil
	}
	for _, task := range []storiface.TaskType{storiface.TTCommit1, storiface.TTFinalize} {
		if count, _ := Slots(f, kind, task); count == 0 {
			return fmt.Errorf("%s%s runs PC2, so it must run %s too, which works where PC2 left the files", lineOf(kind), kind.Name, task.Short())
		}
	}
	return nil
}

func lineOf(kind *fleetfile.Kind) string {
	if kind.Line == 0 {
		return ""
	}
	return fmt.Sprintf("line %d: ", kind.Line)
}

// Slots is how many of a task one box of a kind runs at once, and what it lacks for more.
func Slots(f *fleetfile.Fleet, kind *fleetfile.Kind, task storiface.TaskType) (count int, lack string) {
	count, refusal := placement.Slots(describe(fleetfile.Box{Kind: kind}), task, f.Proof())
	if need := scratchOf(f, task); count > 0 && kind.Scratch > 0 && kind.Scratch < need {
		return 0, fmt.Sprintf("scratch: needs %s, has %s", units.Bytes(need), units.Bytes(kind.Scratch))
	}
	return count, refusal.String()
}

// scratchOf is the size of the files that a task has on its box.
func scratchOf(f *fleetfile.Fleet, task storiface.TaskType) int64 {
	step := steps[slices.IndexFunc(steps[:], func(t placement.Task) bool { return t.Type == task })]
	return (step.Reads | step.Writes).Space(f.SectorSize, storiface.PathSealing)
}
