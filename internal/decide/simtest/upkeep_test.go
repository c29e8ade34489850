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
	return m.command(number, order).Err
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
	m.logf("the %s files of %d are copied from %s to %s", order.Files, number, order.From, order.To)
	for _, file := range files {
		to.files[fileKey{number, file}] = &inode{content: from.files[fileKey{number, file}].content}
	}
	// Until the move has ended, its copies are like ones that were made by hand.
	t := m.truth(number)
	t.copying++
	err := m.command(number, order).Err
	t.copying, t.tampered = t.copying-1, t.tampered || err != nil
	return err
}

// isBeyondChecks reports whether a file is being rebuilt, and has no older checksum that would show what rots before its task has ended.
func (s *storm) isBeyondChecks(key fileKey) bool {
	record := s.db.records[key.sector]
	rebuild := record.Custody.Rebuild
	return rebuild != nil && rebuild.Files.Has(key.file) && (rebuild.Forced || !key.file.Has(sealed|update) || record.Checksums[key.file] == "")
}
