package child

import (
	"runtime"

	"github.com/sealyard/sealyard/internal/host/hardware"
)

// Cores are the CPUs of a PC1 or an unsealing.
type Cores struct {
	// Own are the task's alone. It is started on them, and labels on them.
	Own []int
	// Box are all of the worker's. They serve the short steps that can use many:
	// the parent cache, tree-d, decoding and checking.
	Box []int
}

// spread moves this process from its own cores to the box's, and returns those
// to label on. A process that an executor has put elsewhere stays there.
func (c Cores) spread() (labelOn []int, err error) {
	if len(c.Own) == 0 {
		return nil, nil
	}
	moved, err := hardware.MoveProcess(c.Own, c.Box)
	if !moved {
		return nil, err
	}
	runtime.SetDefaultGOMAXPROCS()
	return c.Own, nil
}
