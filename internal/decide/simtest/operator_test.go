package simtest

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// highestNumber bounds the sectors of a run.
	highestNumber = 6

	backupURL = "a backup"
	wrongURL  = "another sector's backup"
)

// A verb is one of the operator's commands for a sector that exists. It runs in a process.
type verb func(*miner, abi.SectorNumber) error

var verbs = map[string]verb{
	"seed":             sending(func() sector.Order { return sector.GiveSeed{Seed: []byte("seed")} }),
	"retry":            (*miner).retry,
	"unseal":           sending(func() sector.Order { return sector.Unseal{} }),
	"release-key":      sending(func() sector.Order { return sector.ReleaseKey{} }),
	"regen-key":        sending(func() sector.Order { return sector.RegenerateKey{} }),
	"check":            (*miner).checkSector,
	"quick-check":      sending(func() sector.Order { return sector.Check{Quick: true} }),
	"release-unsealed": (*miner).releaseUnsealed,
	"update":           (*miner).update,
	"rebuild":          (*miner).rebuild,
	"move":             (*miner).relocate,
	"abort":            (*miner).abort,
	"cancel":           (*miner).cancel,
	"remove":           func(m *miner, number abi.SectorNumber) error { return m.remove(number, sector.Remove{}) },
	"remove-now": func(m *miner, number abi.SectorNumber) error {
		return m.remove(number, sector.Remove{Force: true, SkipTrash: true})
	},
	"restore":  (*miner).restore,
	"download": func(m *miner, number abi.SectorNumber) error { return m.download(number, sealed, backupURL) },
	"download-any": func(m *miner, number abi.SectorNumber) error {
		files := pick(m.world, sector.AllFiles.Each()...) | pick(m.world, noFiles, noFiles, cache)
		return m.download(number, files, pick(m.world, backupURL, backupURL, wrongURL))
	},
}

var verbNames = slices.Sorted(maps.Keys(verbs))

func sending(order func() sector.Order) verb {
	return func(m *miner, number abi.SectorNumber) error { return m.command(number, order()).Err }
}

// operate has the operator give a command. The result is errUnanswered until it has ended.
func (w *world) operate(name string, number abi.SectorNumber) (result *error) {
	return w.operateWith(fmt.Sprint(name, " ", number), func(m *miner) error { return verbs[name](m, number) })
}

var errUnanswered = errors.New("it has not ended")

func (w *world) operateWith(what string, command func(*miner) error) (result *error) {
	result = new(errUnanswered)
	w.spawn(func() {
		w.logf("the operator runs %s", what)
		if *result = errMinerDown; w.miner != nil {
			*result = errUnanswered
			*result = command(w.miner)
		}
		w.logf("the operator's %s ends: %v", what, *result)
	})
	return result
}

// submit starts a sector under the next free number, or under a given one.
func (m *miner) submit(withData, withSeed bool, first *abi.SectorNumber) error {
	reserve := sector.Reserve{Count: 1, First: first}
	record := sector.Record{ProofType: proofType, Step: sector.StepAddPiece, Pieces: emptyPieces}
	if withData {
		record.Pieces = dataPieces
	}
	if withSeed {
		record.Seed = []byte("seed")
	}
	if m.lotus != nil {
		record.Step, record.Seed, record.Chain = sector.StepChainAddPiece, nil, &sector.Chain{}
	}
	if m.lotus != nil && first == nil {
		reserve.Among = []abi.SectorNumber{1, 2, 3, 4, 5, 6}
	}
	return m.addSector(reserve, record, withData)
}

// takeIn downloads a sector that was sealed elsewhere.
func (m *miner) takeIn() error {
	backup := storiface.SectorLocation{URL: backupURL}
	return m.addSector(sector.Reserve{Count: 1}, sector.Record{
		ProofType: proofType, Step: sector.StepDownload, CommD: dataCommD.String(),
		Download: map[storiface.SectorFileType]storiface.SectorLocation{sealed: backup, cache: backup},
	}, false)
}

func (m *miner) addSector(reserve sector.Reserve, record sector.Record, withUpload bool) error {
	reply := m.exchange(nil, func(id sector.CommandID) sector.Event {
		reserve.ID = id
		return reserve
	})
	if reply.Err != nil || len(reply.Numbers) == 0 {
		return reply.Err
	}
	record.Number = reply.Numbers[0]
	if record.Chain == nil {
		record.Ticket = fmt.Append(nil, "ticket ", record.Number)
	}
	m.sleep(m.jitter())
	err := errors.New("this run has no more numbers")
	if m.alive() && record.Number <= highestNumber {
		err = m.commit(func() {
			m.logf("  stored: %d is new; with data: %v", record.Number, withUpload)
			if _, used := m.db.records[record.Number]; used || m.db.lost[record.Number] {
				m.breakf("number %d is given out twice", record.Number)
			}
			m.db.records[record.Number] = record
			if withUpload {
				m.staging[record.Number], m.truth(record.Number).hasData = &staged{hasUpload: true}, true
			}
		})
	}
	if err != nil {
		m.post(sector.Unreserve{Numbers: reply.Numbers})
		return err
	}
	return m.exchange(nil, func(id sector.CommandID) sector.Event { return sector.Added{ID: id, Records: []sector.Record{record}} }).Err
}

func (m *miner) retry(number abi.SectorNumber) error {
	t := m.truth(number)
	t.repeated = t.repeated || (t.wentBack && t.finished != nil)
	return m.command(number, sector.Retry{}).Err
}

func (m *miner) checkSector(number abi.SectorNumber) error {
	reply := m.command(number, sector.Check{})
	for _, found := range reply.Checks {
		if found.Remedy != "" {
			return fmt.Errorf("its %s file on %q is %s: %s", found.File, found.Path, found.Status, found.Remedy)
		}
	}
	return reply.Err
}

func (m *miner) releaseUnsealed(number abi.SectorNumber) error {
	m.truth(number).mayLoseUnsealed = true
	return m.command(number, sector.ReleaseUnsealed{}).Err
}

func (m *miner) update(number abi.SectorNumber) error {
	if err := m.command(number, sector.CheckUpdate{}).Err; err != nil {
		return err
	}
	t := m.truth(number)
	t.mayLoseUnsealed = t.mayLoseUnsealed || m.db.records[number].Stored.Has(unsealed) // which holds zeros
	err := m.command(number, sector.BeginUpdate{Pieces: dataPieces, Upload: m.newID().String()}).Err
	t.hasData = t.hasData || (err == nil && !t.disturbed)
	return err
}

func (m *miner) abort(number abi.SectorNumber) error {
	m.truth(number).disturbed = true
	view := m.views[number]
	switch {
	case view == nil || view.Activity == nil:
		return m.command(number, sector.AbortCall{Call: m.newID()}).Err
	case len(view.Activity.Calls) > 0:
		return m.command(number, sector.AbortCall{Call: view.Activity.Calls[len(view.Activity.Calls)-1].ID}).Err
	}
	return m.command(number, sector.AbortTask{Task: view.Activity.Wait.Task}).Err
}

func (m *miner) cancel(number abi.SectorNumber) error {
	t := m.truth(number)
	t.disturbed = true
	t.uploadWithdrawn = t.rebuilt
	t.tampered = t.tampered || t.rebuilt // its old replica may be in the trash by now
	if record := m.db.records[number]; record.Update != nil && !record.IsUpdated() && (t.finished == nil || !t.finished.IsUpdated()) {
		t.hasData = false
	}
	return m.command(number, &sector.CancelFlow{}).Err
}

func (m *miner) remove(number abi.SectorNumber, order sector.Remove) error {
	t := m.truth(number)
	t.disturbed, t.removing = true, true
	return m.command(number, order).Err
}

func (m *miner) restore(number abi.SectorNumber) error {
	var order sector.Restore
	for _, d := range m.disks {
		session := uuid.Nil
		if host := d.host(); host != nil && !host.stock {
			session = host.session
		}
		for _, t := range d.trash {
			if t.Sector.Number == number && session != uuid.Nil {
				order.Trash = append(order.Trash, sector.Trashed{TrashedFile: t.TrashedFile, Session: session})
			}
		}
	}
	// What is in the trash may be older than what the sector has stored since, or be gone.
	m.truth(number).tampered = true
	return m.command(number, &order).Err
}

func (m *miner) download(number abi.SectorNumber, files storiface.SectorFileType, url string) error {
	order := sector.Download{Files: map[storiface.SectorFileType]storiface.SectorLocation{}, Replace: !m.oneIn(4)}
	for _, file := range files.Each() {
		order.Files[file] = storiface.SectorLocation{URL: url}
	}
	t := m.truth(number)
	t.disturbed, t.tampered = true, t.tampered || url == wrongURL
	if record := m.db.records[number]; url == wrongURL && files.Has(unsealed) && record.Checksums[unsealed]+record.Custody.Released[unsealed] == "" {
		t.mayLoseUnsealed = true
	}
	return m.command(number, &order).Err
}
