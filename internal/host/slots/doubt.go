package slots

import (
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// doubtPrefix begins the name of a record that lists the GPUs which have lately failed one worker.
const doubtPrefix = "doubt-"

// Doubt replaces the GPUs, by UUID, that this worker has reason to distrust. A
// failing card is idle more often than others, and would otherwise be the
// first choice of every PoSt on the machine.
func (a *Allocator) Doubt(gpus []string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if slices.Equal(gpus, a.doubted) {
		return nil
	}
	return a.dir.inTurn(func() (err error) {
		if len(a.doubted) > 0 {
			a.doubt.withdraw()
		}
		a.doubted = nil
		if len(gpus) == 0 {
			return nil
		}
		if a.doubt, err = a.dir.publish(doubtPrefix, gpus); err == nil {
			a.doubted = slices.Clone(gpus)
		}
		return err
	})
}

// claimTrustedGPUs is claimGPUs, but takes a doubted card only where the request would otherwise wait.
func (u usage) claimTrustedGPUs(gpus []storiface.GPU, request Request) (c claim, ok bool) {
	doubted := request.Doubted
	if request.Urgent {
		doubted = slices.Concat(doubted, u.doubted)
	}
	if c, ok = u.claimGPUs(withheld(gpus, doubted), request); ok {
		return c, true
	}
	return u.claimGPUs(gpus, request)
}
