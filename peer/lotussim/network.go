package lotussim

import (
	"time"

	"github.com/filecoin-project/lotus/storage/sealer/storiface"
)

// fetchLimit is lotus-worker's default for --parallel-fetch-limit.
const fetchLimit = 5

// A transfer has the smaller of its equal shares of the sender's and the receiver's link.
type transfer struct {
	from, to *box
	// left is the bytes that remained at since, and rate their speed from then on.
	left, rate float64
	since      time.Time
	done       *time.Timer
}

// fetch moves the files that are not on a disk yet there, one after the other.
func (s *sector) fetch(kinds storiface.SectorFileType, to *disk) error {
	s.mu.Lock()
	moving := map[storiface.SectorFileType]file{}
	var reserved int64
	for _, kind := range kinds.AllSet() {
		if f, found := s.files[kind]; !found {
			s.mu.Unlock()
			return errLost
		} else if f.disk != to {
			moving[kind] = f
			reserved += f.size
		}
	}
	err := to.reserve(reserved)
	s.mu.Unlock()
	if err != nil {
		return err
	}

	for _, kind := range kinds.AllSet() {
		f, found := moving[kind]
		if !found {
			continue
		}
		err := s.carry(f.size, f.disk.box, to.box)
		s.mu.Lock()
		if err != nil {
			to.grow(-reserved)
			s.mu.Unlock()
			return err
		}
		reserved -= f.size
		s.put(kind, file{to, f.size})
		if to.info.CanSeal {
			s.result.ScratchMoved += f.size
		}
		s.mu.Unlock()
	}
	return nil
}

// carry returns once the bytes have arrived, or either box has died.
func (w *world) carry(bytes int64, from, to *box) error {
	if from == to || bytes == 0 {
		return nil
	}
	select {
	case to.fetchSlots <- struct{}{}:
		defer func() { <-to.fetchSlots }()
	case <-to.life.Done():
		return errDead
	}
	t := &transfer{from: from, to: to, left: float64(bytes), since: time.Now(), done: time.NewTimer(stallLimit)}
	defer t.done.Stop()
	w.reshare(func() { w.transfers[t] = struct{}{} })
	defer w.reshare(func() { delete(w.transfers, t) })
	select {
	case <-t.done.C:
		return nil
	case <-from.life.Done():
	case <-to.life.Done():
	}
	return errDead
}

// reshare changes the set of transfers, and gives each its new rate.
func (w *world) reshare(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	sends, receives := map[*box]float64{}, map[*box]float64{}
	for t := range w.transfers {
		sends[t.from]++
		receives[t.to]++
	}
	for t := range w.transfers {
		t.left = max(0, t.left-t.rate*time.Since(t.since).Seconds())
		t.since, t.rate = time.Now(), min(t.from.Network/sends[t.from], t.to.Network/receives[t.to])
		t.done.Reset(time.Duration(t.left / t.rate * float64(time.Second)))
	}
}
