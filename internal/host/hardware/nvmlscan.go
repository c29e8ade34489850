package hardware

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/sealyard/sealyard/storiface"
)

// nvidiaUUIDPrefix starts the UUID of every NVIDIA card.
const nvidiaUUIDPrefix = "GPU-"

// An nvmlScanner follows NVIDIA's cards from one scan to the next. It knows them
// by UUID, since their indexes shift when one is lost.
type nvmlScanner struct {
	root fs.FS
	load func() (nvml.Interface, error)

	// library is nil until the driver has been loaded.
	library nvml.Interface
	xids    *xidWatcher
	closed  bool
	// kernelCards are the cards that the kernel knew when the library was loaded.
	kernelCards []string
	// count is the last number of cards that NVML gave.
	count int

	cards    []*nvmlCard
	problems []string
}

// An nvmlCard is a card as it last answered, and what has befallen it since.
type nvmlCard struct {
	card
	mig bool
	// fault lasts until the card answers again.
	fault string
	// xidFault lasts as long as the process: after a hardware Xid, a card may
	// answer and still compute wrongly.
	xidFault string
	// xidWarning is about the latest Xid of unclear cause.
	xidWarning string
}

// scan reads every card afresh.
func (s *nvmlScanner) scan() findings {
	if s.closed {
		return s.findings()
	}
	s.collectXids() // Before the library, and its queue, may be replaced.
	s.problems = nil
	for _, c := range s.cards {
		c.fault, c.problems = "NVML no longer reaches the card", nil
	}

	switch err := s.ensureLoaded(); {
	case err == nil:
		s.scanCards()
	case !errors.Is(err, errNoDriver) || len(s.cards) > 0:
		s.problems = append(s.problems, err.Error())
	}
	return s.findings()
}

// checkXids is the cheap part of a scan.
func (s *nvmlScanner) checkXids() findings {
	s.collectXids()
	return s.findings()
}

func (s *nvmlScanner) close() {
	s.unload()
	s.closed = true
}

// ensureLoaded loads the library if it is not yet, and again when the kernel has
// a new card: NVML knows only those that were there when it was initialized.
func (s *nvmlScanner) ensureLoaded() error {
	kernelCards := entryNames(s.root, "proc/driver/nvidia/gpus")
	if slices.ContainsFunc(kernelCards, func(name string) bool { return !slices.Contains(s.kernelCards, name) }) {
		s.unload()
	}
	s.kernelCards = kernelCards
	if s.library != nil {
		return nil
	}
	library, err := s.load()
	if err != nil {
		return err
	}
	s.library, s.xids = library, newXidWatcher(library)
	return nil
}

func (s *nvmlScanner) unload() {
	if s.library == nil {
		return
	}
	s.xids.close()
	_ = s.library.Shutdown() // Nothing could be done about a failure.
	s.library, s.xids = nil, nil
}

func (s *nvmlScanner) scanCards() {
	caller := nvmlCaller{library: s.library}
	// If only the count fails, the cards that we know can keep their work.
	if count := ask(&caller, "nvmlDeviceGetCount", s.library.DeviceGetCount); count != nil {
		s.count = *count
	}
	s.problems = append(s.problems, caller.problems...)

	for index := range s.count {
		if device, uuid := s.identify(index); uuid != "" {
			s.read(device, s.remember(uuid, index))
		}
	}
}

// identify returns no UUID for a card that does not answer.
func (s *nvmlScanner) identify(index int) (device nvml.Device, uuid string) {
	caller := nvmlCaller{library: s.library, subject: fmt.Sprintf("GPU %d", index)}
	handle := ask(&caller, "nvmlDeviceGetHandleByIndex", func() (nvml.Device, nvml.Return) {
		return s.library.DeviceGetHandleByIndex(index)
	})
	if handle != nil {
		device, uuid = *handle, askText(&caller, "nvmlDeviceGetUUID", (*handle).GetUUID)
	}
	s.problems = append(s.problems, caller.problems...)
	return device, uuid
}

// remember returns the card with a UUID, adding it if it is new.
func (s *nvmlScanner) remember(uuid string, index int) *nvmlCard {
	for _, c := range s.cards {
		if c.uuid == uuid {
			return c
		}
	}
	c := &nvmlCard{card: card{uuid: uuid, index: index}}
	s.cards = append(s.cards, c)
	return c
}

func (s *nvmlScanner) read(device nvml.Device, c *nvmlCard) {
	caller := &nvmlCaller{library: s.library, subject: c.uuid}
	s.xids.watch(caller, device, c)

	board := describeBoard(caller, device)
	board.NUMANode = pciNUMANode(s.root, board.PCIBusID)
	if mig := migEnabled(caller, device); mig != nil {
		c.mig = *mig
	}
	var devices []storiface.GPU
	if c.mig {
		devices = describeSlices(caller, device, board)
	} else {
		devices = []storiface.GPU{describeDevice(caller, device, c.uuid, board)}
	}

	c.fault, c.problems = caller.fault, caller.problems
	// A card that died while it was read is better described by the last scan.
	if c.fault == "" || c.devices == nil {
		c.devices = devices
	}
}

func (s *nvmlScanner) collectXids() {
	if s.xids != nil {
		s.xids.collect()
	}
}

func (s *nvmlScanner) findings() findings {
	found := findings{problems: slices.Clone(s.problems)}
	if s.xids != nil {
		found.problems = append(found.problems, s.xids.problems()...)
	}
	for _, c := range s.cards {
		current := c.card
		if fault := cmp.Or(c.xidFault, c.fault); fault != "" {
			current = current.outOfService(fault)
		}
		if c.xidWarning != "" {
			current.problems = append(slices.Clone(c.problems), c.xidWarning)
		}
		found.cards = append(found.cards, current)
	}
	return found
}
