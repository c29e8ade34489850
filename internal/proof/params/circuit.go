package params

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// A Circuit is one kind of proof. Each has its own parameters for each sector size.
type Circuit string

// The circuits, under the names that users and the generator know.
const (
	Seal        Circuit = "seal"
	Update      Circuit = "update"
	WindowPoSt  Circuit = "window"
	WinningPoSt Circuit = "winning"
)

// Circuits lists them all.
func Circuits() []Circuit { return []Circuit{Seal, Update, WindowPoSt, WinningPoSt} }

// CircuitOf returns the circuit that a task proves, if it needs parameters at all.
func CircuitOf(task storiface.TaskType) (Circuit, bool) {
	return Circuit(task.Traits().Circuit), task.MakesSNARK()
}

// CircuitsOf returns the circuits that any of the tasks proves, in the order of Circuits.
func CircuitsOf(tasks []storiface.TaskType) []Circuit {
	return slices.DeleteFunc(Circuits(), func(circuit Circuit) bool {
		return !slices.ContainsFunc(tasks, func(task storiface.TaskType) bool { return Circuit(task.Traits().Circuit) == circuit })
	})
}

// ParseCircuits reads lists of circuits, and returns each circuit once, in the
// order given. The names of tasks and of worker flags are understood too.
func ParseCircuits(lists ...string) ([]Circuit, error) {
	var circuits []Circuit
	for _, name := range strings.Fields(strings.ReplaceAll(units.Trim(strings.Join(lists, ",")), ",", " ")) {
		named := circuitsNamed(name)
		if named == nil {
			return nil, fmt.Errorf("%q is not a circuit: use seal, update, window, winning, post (both PoSts) or all", name)
		}
		for _, circuit := range named {
			if !slices.Contains(circuits, circuit) {
				circuits = append(circuits, circuit)
			}
		}
	}
	if circuits == nil {
		return nil, errors.New("no circuit is named: use seal, update, window, winning, post (both PoSts) or all")
	}
	return circuits, nil
}

func circuitsNamed(name string) []Circuit {
	switch strings.ToLower(name) {
	case "seal", "sealing", "porep", "c2":
		return []Circuit{Seal}
	case "update", "snap", "pr2":
		return []Circuit{Update}
	case "window", "windowpost", "wdp":
		return []Circuit{WindowPoSt}
	case "winning", "winningpost", "wnp":
		return []Circuit{WinningPoSt}
	case "post":
		return []Circuit{WindowPoSt, WinningPoSt}
	case "all":
		return Circuits()
	}
	return nil
}

// Describe names one use's files in a sentence, as in "Window PoSt verifying key".
func (c Circuit) Describe(use Use) string {
	return map[Circuit]string{Update: "update ", WindowPoSt: "Window PoSt ", WinningPoSt: "Winning PoSt "}[c] + use.String()
}
