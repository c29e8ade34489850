package storiface

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A TaskType is one kind of work on a sector.
type TaskType string

// TaskTraits is one task type's entry in the table of tasks.
type TaskTraits struct {
	Type TaskType
	// Offered says which workers take the task, and Flag is the switch of `worker run` for it, if it has one.
	Offered Offered
	Flag    string

	// Method is the method of api.Worker that starts the task.
	Method string
	// Params names the Method's parameters after the context, and so tells a worker how to pass them to
	// the task's child process. A PoSt and a Transfer have handlers of their own, and no Params.
	Params []string
	// Output is what a complete result holds.
	Output TaskOutput

	// Transfer marks a task that only moves files. Any other runs in a child process.
	Transfer bool
	// RunsSDR marks a task that computes a sector's layers, on cores of its own.
	RunsSDR bool
	// Circuit names the Groth parameters of a task that makes a SNARK.
	Circuit string
	// TimeLimit is how long the child may run by default, for a 32GiB sector.
	TimeLimit time.Duration

	short string
	order int
	files TaskFiles
	// rows is nil for a task that costs nothing.
	rows *rowsBySize
}

// Offered says which workers take a task.
type Offered int

// The ways in which a task is offered.
const (
	// OfferedAlways is for a task that goes wherever its files are, so that every sealing worker must take it.
	OfferedAlways Offered = iota + 1
	// OfferedByDefault is for a task that a sealing worker takes unless it is switched off.
	OfferedByDefault
	// OfferedOnRequest is for a task that a sealing worker takes once it is switched on.
	OfferedOnRequest
	// OfferedAlone is for a PoSt: a worker that takes it takes nothing else.
	OfferedAlone
)

// A TaskOutput is the kind of value that a task returns.
type TaskOutput int

// The kinds of output.
const (
	OutputNone   TaskOutput = iota
	OutputPiece             // a piece's size and commitment
	OutputCids              // CommR and CommD
	OutputBytes             // a proof, or the input of the next task
	OutputProofs            // vanilla proofs, one for each partition
)

// TaskFiles says what a task does with its sector's files. The miner places and
// locks by it, and the worker fetches and reserves by it.
type TaskFiles struct {
	// Reads must be on the worker before the task runs. They are moved there, or
	// with CopiesReads copied, so that the source stays the primary copy.
	Reads       SectorFileType
	CopiesReads bool
	// InPlace sends the task only to a worker that already holds its Reads.
	InPlace bool
	// Borrows are stored files that the worker copies for itself. They have no say in where the task runs.
	Borrows SectorFileType
	// Writes are the files that the task creates.
	Writes SectorFileType

	// Changes are the Reads that the task rewrites in place, Grows those that it
	// adds to, and Trims those from which it only deletes.
	Changes, Grows, Trims SectorFileType
	// StockOnly are the Reads that only a stock lotus-worker opens.
	StockOnly SectorFileType
	// Supersedes are the Writes whose older copies, on any host, the task makes worthless.
	Supersedes SectorFileType
	// Completes are the files whose content is final once the task is done, so their checksums are taken.
	Completes SectorFileType
	// Scratch asks for a temporary directory with the room of a cache.
	Scratch bool

	// Varies means that the task has further files, which depend on the call or on the sector's past.
	Varies bool
}

var tasksByType = indexTasks()

func indexTasks() map[TaskType]*TaskTraits {
	index := map[TaskType]*TaskTraits{}
	for i := range taskTable {
		index[taskTable[i].Type] = &taskTable[i]
	}
	return index
}

var unknownTask = TaskTraits{short: "UNK"}

func (t TaskType) entry() *TaskTraits { return cmp.Or(tasksByType[t], &unknownTask) }

// Tasks lists the table's entries, in the order in which operators are shown them.
// Callers must not change an entry's Params.
func Tasks() []TaskTraits { return slices.Clone(taskTable) }

// TaskTypes lists every task type, in queue order.
func TaskTypes() []TaskType {
	return slices.SortedFunc(maps.Keys(tasksByType), func(a, b TaskType) int { return a.Order() - b.Order() })
}

// ParseTaskType reads a short name such as PC1, in any case, or a wire name.
func ParseTaskType(name string) (TaskType, error) {
	name = strings.TrimSpace(name)
	var known []string
	for _, task := range TaskTypes() {
		if strings.EqualFold(name, task.Short()) || name == string(task) {
			return task, nil
		}
		known = append(known, task.Short())
	}
	return "", fmt.Errorf("%q is not a task: use one of %s", name, strings.Join(known, ", "))
}

// Short is the name that operators use, or UNK for a type that we do not know.
func (t TaskType) Short() string { return t.entry().short }

// Order ranks tasks of equal priority: lower goes first, so sectors in flight
// finish before new ones start. A negative order goes first at any priority.
func (t TaskType) Order() int { return t.entry().order }

// Traits returns the task's entry in the table, which is blank for a type that we do not know.
func (t TaskType) Traits() TaskTraits { return *t.entry() }

// Files says what the task does with its sector's files.
func (t TaskType) Files() TaskFiles { return t.entry().files }

// IsPoSt reports whether the task proves that sectors are still stored, and so has a deadline.
func (t TaskType) IsPoSt() bool { return t.entry().Offered == OfferedAlone }

// MakesSNARK reports whether the task needs Groth parameters.
func (t TaskType) MakesSNARK() bool { return t.entry().Circuit != "" }
