package storiface

import (
	"slices"
	"testing"
)

// faultsOf lists what an entry lacks, or says against itself.
func faultsOf(task TaskTraits) (faults []string) {
	files, switchable, ownHandler := task.files, task.Offered != OfferedAlways, task.Transfer || task.Offered == OfferedAlone
	for fault, found := range map[string]bool{
		"no type":                          task.Type == "",
		"no short name":                    task.short == "",
		"no way of being offered":          task.Offered == 0,
		"no method":                        task.Method == "",
		"no flag, or a useless one":        switchable == (task.Flag == ""),
		"no params, or useless ones":       ownHandler != (task.Params == nil),
		"no time limit, or a useless one":  task.Transfer != (task.TimeLimit == 0),
		"no resource rows":                 task.rows == nil && !task.Transfer && files.Trims == FTNone,
		"no effect":                        task.Output == OutputNone && files.Writes|files.Changes|files.Trims == FTNone && !files.Varies,
		"a SNARK that it does not return":  task.Circuit != "" && task.Output != OutputBytes,
		"no files to run in place on":      files.InPlace && files.Reads == FTNone,
		"a switch, though it is in place":  files.InPlace && switchable,
		"a file in two roles":              files.Reads&files.Writes|files.Reads&files.Borrows|files.Writes&files.Borrows != FTNone,
		"a file that is missing in Reads":  (files.Changes|files.Grows|files.Trims|files.StockOnly)&^files.Reads != FTNone,
		"a file that is missing in Writes": files.Supersedes&^files.Writes|files.Completes&^(files.Writes|files.Changes) != FTNone,
		"a change to a mere copy":          files.CopiesReads && files.Changes|files.Grows|files.Trims != FTNone,
	} {
		if found {
			faults = append(faults, fault)
		}
	}
	return faults
}

func TestEveryTaskHasAWholeEntry(t *testing.T) {
	for i, task := range taskTable {
		for _, fault := range faultsOf(task) {
			t.Errorf("%s has %s", task.Type, fault)
		}
		for _, other := range taskTable[:i] {
			sameFlag := task.Flag != "" && task.Flag == other.Flag
			if sameFlag || task.Type == other.Type || task.short == other.short || task.order == other.order || task.Method == other.Method {
				t.Errorf("%s and %s share a name or a rank", task.Type, other.Type)
			}
		}
	}
}

func TestAMissingPartIsNoticed(t *testing.T) {
	for want, damage := range map[string]func(*TaskTraits){
		"no short name":                   func(task *TaskTraits) { task.short = "" },
		"no way of being offered":         func(task *TaskTraits) { task.Offered = 0 },
		"no method":                       func(task *TaskTraits) { task.Method = "" },
		"no params, or useless ones":      func(task *TaskTraits) { task.Params = nil },
		"no time limit, or a useless one": func(task *TaskTraits) { task.TimeLimit = 0 },
		"no resource rows":                func(task *TaskTraits) { task.rows = nil },
		"no effect":                       func(task *TaskTraits) { task.Output = OutputNone },
		"no files to run in place on":     func(task *TaskTraits) { task.files.Reads = FTNone },
	} {
		task := TTProveReplicaUpdate1.Traits()
		damage(&task)
		if got := faultsOf(task); !slices.Contains(got, want) {
			t.Errorf("got the faults %q, want %q", got, want)
		}
	}
}
