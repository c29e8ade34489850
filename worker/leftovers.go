package worker

import (
	"path/filepath"

	"github.com/sealyard/sealyard/internal/host/journal"
)

func journalIn(repo string) string { return filepath.Join(repo, "calls") }

// RunningTasks counts the tasks of a repo that are running, with or without their worker.
func RunningTasks(repo string) (int, error) { return journal.CountChildren(journalIn(repo)) }

// AbortTasks ends the tasks that a stopped worker left running in its repo, and
// returns once their processes are gone. The worker's next run tells the miner.
func AbortTasks(repo string) error { return journal.AbortChildren(journalIn(repo)) }
