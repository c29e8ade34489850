package storiface

import (
	"fmt"
	"slices"
	"strings"
)

// A TaskType is one kind of work on a sector.
type TaskType string

// The task types, under their wire names.
const (
	TTWinningPoSt           TaskType = "post/v0/winningproof"
	TTWindowPoSt            TaskType = "post/v0/windowproof"
	TTFinalizeUnsealed      TaskType = "seal/v0/finalizeunsealed"
	TTFinalize              TaskType = "seal/v0/finalize"
	TTDownloadSector        TaskType = "seal/v0/download/sector"
	TTFetch                 TaskType = "seal/v0/fetch"
	TTFinalizeReplicaUpdate TaskType = "seal/v0/finalize/replicaupdate"
	TTUnseal                TaskType = "seal/v0/unseal"
	TTCommit1               TaskType = "seal/v0/commit/1"
	TTCommit2               TaskType = "seal/v0/commit/2"
	TTPreCommit2            TaskType = "seal/v0/precommit/2"
	TTPreCommit1            TaskType = "seal/v0/precommit/1"
	TTProveReplicaUpdate1   TaskType = "seal/v0/provereplicaupdate/1"
	TTProveReplicaUpdate2   TaskType = "seal/v0/provereplicaupdate/2"
	TTReplicaUpdate         TaskType = "seal/v0/replicaupdate"
	TTAddPiece              TaskType = "seal/v0/addpiece"
	TTDataCid               TaskType = "seal/v0/datacid"
	TTRegenSectorKey        TaskType = "seal/v0/regensectorkey"
)

var taskTraits = map[TaskType]struct {
	short string
	order int
}{
	TTWinningPoSt:           {"WNP", -6},
	TTWindowPoSt:            {"WDP", -5},
	TTFinalizeUnsealed:      {"FUS", -4},
	TTFinalize:              {"FIN", -3},
	TTDownloadSector:        {"DL", -2},
	TTFetch:                 {"GET", -1},
	TTFinalizeReplicaUpdate: {"FRU", 0},
	TTUnseal:                {"UNS", 1},
	TTCommit1:               {"C1", 2},
	TTCommit2:               {"C2", 3},
	TTPreCommit2:            {"PC2", 4},
	TTPreCommit1:            {"PC1", 5},
	TTProveReplicaUpdate1:   {"PR1", 6},
	TTProveReplicaUpdate2:   {"PR2", 7},
	TTReplicaUpdate:         {"RU", 8},
	TTAddPiece:              {"AP", 9},
	TTDataCid:               {"DC", 10},
	TTRegenSectorKey:        {"GSK", 11},
}

// TaskTypes lists every task type, in queue order.
func TaskTypes() []TaskType {
	types := make([]TaskType, 0, len(taskTraits))
	for task := range taskTraits {
		types = append(types, task)
	}
	slices.SortFunc(types, func(a, b TaskType) int { return a.Order() - b.Order() })
	return types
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
func (t TaskType) Short() string {
	if traits, ok := taskTraits[t]; ok {
		return traits.short
	}
	return "UNK"
}

// Order ranks tasks of equal priority: lower goes first, so sectors in flight
// finish before new ones start. A negative order goes first at any priority.
func (t TaskType) Order() int { return taskTraits[t].order }
