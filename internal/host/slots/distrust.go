package slots

import (
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// distrustPrefix begins the name of a record that lists the GPUs which have lately failed one worker.
// Workers of other versions read these records, so the prefix stays.
const distrustPrefix = "doubt-"

// Distrust replaces the GPUs, by UUID, that this worker has reason to distrust. A
// failing card is idle more often than others, and would otherwise be the
// first choice of every PoSt on the machine.
func (a *Allocator) Distrust(gpus []string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if slices.Equal(gpus, a.distrusted) {
		return nil
	}
	return a.dir.inTurn(func() (err error) {
		if len(a.distrusted) > 0 {
			a.distrustRecord.withdraw()
		}
		a.distrusted = nil
		if len(gpus) == 0 {
			return nil
		}
		a.distrustRecord, err = a.dir.publish(distrustPrefix, gpus)
		if err == nil {
			a.distrusted = slices.Clone(gpus)
		}
		return err
	})
}

// claimTrustedGPUs is claimGPUs, but takes a distrusted card only where the request would otherwise wait.
func (u usage) claimTrustedGPUs(gpus []storiface.GPU, request Request) (c claim, ok bool) {
	distrusted := request.Distrusted
	if request.Urgent {
		distrusted = slices.Concat(distrusted, u.distrusted)
	}
	c, ok = u.claimGPUs(withheld(gpus, distrusted), request)
	if ok {
		return c, true
	}
	return u.claimGPUs(gpus, request)
}
