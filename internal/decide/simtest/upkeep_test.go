package simtest

import (
	"errors"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// rebuild is mostly forced, since few replicas of a run are damaged.
func (m *miner) rebuild(number abi.SectorNumber) error {
	record, t := m.db.records[number], m.truth(number)
	order := &sector.Rebuild{Force: !m.oneIn(4), Proof: record.Proof}
	if record.HasData() && !m.oneIn(4) {
		order.Upload = m.newID().String()
	}
	t.rebuilt = true
	t.cursed = t.cursed || record.CommR == "" // a sector that was taken in has none to compare with
	err := m.command(number, order).Err
	t.uploadWithdrawn = t.uploadWithdrawn || (err != nil && order.Upload != "")
	return err
}

// relocate is both halves of a move. Its host copies only a file that matches its checksum, and replaces nothing.
func (m *miner) relocate(number abi.SectorNumber) error {
	record, to := m.db.records[number], pick(m.world, m.disks...)
	if record.InFlow() || len(record.Locations[cache]) == 0 || !to.config.CanStore || to.host() == nil || to.hasStockHost() || to.unmounted {
		return errors.New("it cannot move there now")
	}
	from := m.disk(record.Locations[cache][0])
	order := sector.Relocate{From: from.config.ID, To: to.config.ID}
	files := slices.DeleteFunc(record.Stored.Each(), func(file storiface.SectorFileType) bool { return !record.IsLocation(order.From, file) })
	for _, file := range files {
		key := fileKey{number, file}
		if held := from.files[key]; held == nil || held.String() != record.Checksums[file] || to.files[key] != nil || from.hasStockHost() {
			return errors.New("its host refuses the copy")
		}
		order.Files |= file
	}
	for _, file := range files {
		to.staged[fileKey{number, file}] = from.files[fileKey{number, file}].content
	}
	// A copy that has got its name, and has not come to count, is like one that was made by hand.
	t := m.truth(number)
	published := t.published
	err := m.command(number, order).Err
	t.tampered = t.tampered || (err != nil && t.published > published)
	return err
}

func (m *miner) publish(number abi.SectorNumber, what sector.Publish) error {
	d := m.disk(what.Path)
	return m.toHost(d, 0, heartbeat, func(*box) error {
		if d.unmounted {
			return errUnmounted
		}
		m.logf("the copies of the %s files of %d get their names on %s", what.Files, number, what.Path)
		m.truth(number).published++
		for _, file := range what.Files.Each() {
			if key := (fileKey{number, file}); d.files[key] == nil {
				d.files[key] = &inode{content: d.staged[key]}
			}
		}
		return nil
	})
}

// isBeyondChecks reports whether a file is being rebuilt, and has no older checksum that would show what rots before its task has ended.
func (s *storm) isBeyondChecks(key fileKey) bool {
	record := s.db.records[key.sector]
	rebuild := record.Custody.Rebuild
	return rebuild != nil && rebuild.Files.Has(key.file) && (rebuild.Forced || !key.file.Has(sealed|update) || record.Checksums[key.file] == "")
}
