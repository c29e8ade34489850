package hardware

import (
	"fmt"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// hardwareXids are the driver's errors after which a card needs a reset.
var hardwareXids = map[uint64]string{
	48:  "double-bit ECC error",
	62:  "internal microcontroller halted",
	64:  "failed to retire faulty memory",
	74:  "NVLink error",
	79:  "fallen off the bus",
	95:  "uncontained ECC error",
	119: "GSP timed out",
	120: "GSP error",
	140: "unrecovered ECC error",
}

// applicationXids follow from a task's own bug or from killing it. The task
// reports its failure, and the card is fine.
var applicationXids = []uint64{13, 31, 43, 45, 68, 109}

// maxXidsAtOnce keeps a card that floods the queue from stalling the monitor.
const maxXidsAtOnce = 1000

// An xidWatcher marks cards with the Xids that the driver raises for them.
type xidWatcher struct {
	library nvml.Interface
	// events is nil if the driver offers none.
	events nvml.EventSet
	// watched is keyed by handle, because a card that has fallen off the bus no
	// longer tells its UUID.
	watched map[nvml.Device]*nvmlCard

	setupProblems, waitProblems []string
}

func newXidWatcher(library nvml.Interface) *xidWatcher {
	w := &xidWatcher{library: library, watched: map[nvml.Device]*nvmlCard{}}
	caller := nvmlCaller{library: library}
	if events := ask(&caller, "nvmlEventSetCreate", library.EventSetCreate); events != nil {
		w.events = *events
	}
	w.setupProblems = caller.problems
	return w
}

// watch subscribes to a card's Xids, unless that has been done.
func (w *xidWatcher) watch(caller *nvmlCaller, device nvml.Device, c *nvmlCard) {
	if w.events == nil || w.watched[device] == c {
		return
	}
	register := func() nvml.Return { return device.RegisterEvents(nvml.EventTypeXidCriticalError, w.events) }
	if caller.do("nvmlDeviceRegisterEvents", register) {
		w.watched[device] = c
	}
}

// collect takes the queued Xids, without waiting for more.
func (w *xidWatcher) collect() {
	if len(w.watched) == 0 {
		return
	}
	caller := nvmlCaller{library: w.library}
	for range maxXidsAtOnce {
		event := ask(&caller, "nvmlEventSetWait", w.next)
		if event == nil || event.EventType != nvml.EventTypeXidCriticalError {
			break
		}
		if c := w.watched[event.Device]; c != nil {
			c.noteXid(event.EventData)
		}
	}
	w.waitProblems = caller.problems
}

// next returns an event without a type when the queue is empty.
func (w *xidWatcher) next() (nvml.EventData, nvml.Return) {
	event, status := w.events.Wait(0)
	if status == nvml.ERROR_TIMEOUT {
		return nvml.EventData{}, nvml.SUCCESS
	}
	return event, status
}

func (w *xidWatcher) problems() []string { return slices.Concat(w.setupProblems, w.waitProblems) }

func (w *xidWatcher) close() {
	if w.events != nil {
		caller := nvmlCaller{library: w.library}
		caller.do("nvmlEventSetFree", w.events.Free)
	}
}

// noteXid keeps the first hardware Xid, since later ones follow from it.
func (c *nvmlCard) noteXid(xid uint64) {
	meaning, hardware := hardwareXids[xid]
	switch {
	case c.xidFault != "" || slices.Contains(applicationXids, xid):
	case hardware:
		c.xidFault = fmt.Sprintf("Xid %d: %s", xid, meaning)
	default:
		c.xidWarning = fmt.Sprintf("%s: nvmlEventSetWait: Xid %d; the card stays in service", c.uuid, xid)
	}
}
