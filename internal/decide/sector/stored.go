package sector

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// The orders that make or delete the files that a sealed sector can do without: the
// unsealed copy, and after an update the sector key. And those that update it.
type (
	// Unseal sees to it that a sector's data can be read. Reply.Pending says whether that has yet to be waited for.
	Unseal struct{}
	// ReleaseUnsealed deletes the unsealed copy, once the replica has been read.
	ReleaseUnsealed struct{}
	// ReleaseKey deletes the replica from before an update, once the update has been read.
	ReleaseKey struct{}
	// RegenerateKey makes an updated sector's key again, from its replica and its data.
	RegenerateKey struct{}
	// CheckUpdate refuses a sector that cannot take an update, before the data is sent.
	CheckUpdate struct{}
	// BeginUpdate starts a snap update with data that has been uploaded.
	BeginUpdate struct {
		Pieces []Piece
		Upload string
	}
)

func (Unseal) carryOut(c *command) error {
	s := c.sector
	return c.onFiles(c.identifyCopies, func() error {
		next := *s.record
		c.reply.Pending = next.InFlow() && next.step().state == stateUnseal
		if c.reply.Pending || (s.available().Has(unsealed) && next.Step != StepRelease) {
			return nil
		}
		if next.HasData() {
			if err := c.ask(CheckUpload{Record: s.record}).Err; err == nil || isPending(err) {
				return err
			}
		}
		if err := cmp.Or(next.checkAtRest(), next.checkUnsealable(), s.checkIdentified()); err != nil {
			return err
		}
		next.keepFallback(unsealed)
		next.release(unsealed)
		s.beginFlow(next, StepUnseal)
		c.reply.Pending = true
		return nil
	})
}

func (r *Record) checkUnsealable() error {
	if _, commD := r.Content(); len(r.Ticket) == 0 || commD == "" {
		return fmt.Errorf("sector %d cannot be unsealed: it was downloaded without its --ticket and --comm-d", r.Number)
	}
	return nil
}

// ifWhole gives the stages of a command that will depend on a sealed sector's replica, and so
// reads all of that. allowed is the command's own check, which is made before and after.
func (c *command) ifWhole(refusal string, allowed func() error, act func()) []func() error {
	s := c.sector
	return []func() error{c.identifyCopies, func() error {
		if err := allowed(); err != nil {
			return err
		}
		if err := c.readBack(s.record.decodable()); err != nil {
			return fmt.Errorf("sector %d %s, as %w: `miner sectors check %[1]d` says more", s.record.Number, refusal, err)
		}
		act()
		return nil
	}}
}

func (ReleaseUnsealed) carryOut(c *command) error {
	s := c.sector
	allowed := func() error {
		r := s.record
		if err := r.checkAtRest(); err != nil {
			return err
		}
		if !r.Stored.Has(unsealed) {
			return fmt.Errorf("sector %d has no unsealed copy", r.Number)
		}
		return cmp.Or(r.checkUnsealable(), s.checkReplicaInReach())
	}
	return c.onFiles(c.ifWhole("keeps its unsealed copy", allowed, func() {
		next := *s.record
		next.keepFallback(unsealed)
		next.unstore(unsealed) // its locations stay, for the task to find it
		s.beginFlow(next, StepRelease)
	})...)
}

func (ReleaseKey) carryOut(c *command) error {
	s := c.sector
	allowed := func() error {
		switch r, err := s.record, s.record.checkAtRest(); {
		case err != nil:
			return err
		case !r.IsUpdated():
			return fmt.Errorf("sector %d has not been updated, so its sealed file is its only replica", r.Number)
		case !r.Stored.Has(sectorKey):
			return fmt.Errorf("sector %d has no sector key: it was released", r.Number)
		case len(r.Ticket) == 0:
			return fmt.Errorf("sector %d keeps its key: it was downloaded without its --ticket, so nothing else could decode its replica", r.Number)
		}
		return s.checkReplicaInReach()
	}
	return c.thenCleanUp(c.ifWhole("keeps its key", allowed, func() {
		s.edit(func(next *Record) {
			next.release(sectorKey)
			s.setUnidentifiedApart(next)
			s.noteDirtyPaths(next)
		})
	})...)
}

// checkReplicaInReach keeps a release from deleting what may be the last copy of the data.
func (s *state) checkReplicaInReach() error {
	if missing := s.record.decodable() &^ s.available(); missing != noFiles {
		return fmt.Errorf("nothing of sector %d is released while no path in reach holds its %s: `miner sectors check %[1]d` says more", s.record.Number, missing)
	}
	return nil
}

func (RegenerateKey) carryOut(c *command) error {
	s := c.sector
	return c.onFiles(c.identifyCopies, func() error {
		next := *s.record
		switch err := cmp.Or(next.checkAtRest(), s.checkIdentified()); {
		case err != nil:
			return err
		case !next.IsUpdated():
			return fmt.Errorf("sector %d has not been updated, so it has no sector key", next.Number)
		case next.Stored.Has(sectorKey) && s.available().Has(sectorKey):
			return fmt.Errorf("sector %d has its sector key; if that is damaged, run `miner sectors release-key %[1]d` first", next.Number)
		case !next.Stored.Has(unsealed):
			return fmt.Errorf("the key is made from the data: run `miner sectors unseal %d --wait` first", next.Number)
		}
		next.keepFallback(sectorKey)
		next.release(sectorKey)
		s.beginFlow(next, StepRegenKey)
		return nil
	})
}

func (s *state) checkUpdatable() error {
	switch r, err := s.record, s.record.checkAtRest(); {
	case err != nil:
		return err
	case r.Update != nil:
		return fmt.Errorf("sector %d has been updated already, and that can be done only once", r.Number)
	case r.HasData() || r.CommD != s.m.config.EmptyCommD:
		return fmt.Errorf("sector %d holds data, and only an empty one can be updated: `miner sectors pledge` seals one", r.Number)
	}
	return s.checkIdentified()
}

func (CheckUpdate) carryOut(c *command) error {
	return c.onFiles(c.ifWhole("is not updated", c.sector.checkUpdatable, func() {})...)
}

func (o BeginUpdate) carryOut(c *command) error {
	s := c.sector
	return c.onFiles(func() error {
		if err := s.checkUpdatable(); err != nil {
			return err
		}
		c.exclusive = true // or a second update's data could take this one's place
		if err := c.ask(AdoptUpload{o.Upload}).Err; err != nil {
			return err
		}
		next := *s.record
		next.Update = &Update{Pieces: o.Pieces}
		next.release(unsealed) // it holds zeros, if it is there at all
		s.beginFlow(next, StepUpdateAddPiece)
		return nil
	})
}

// Download restores a sealed sector's files from URLs. With Replace, it
// first deletes their copies that are damaged. Use it through a pointer.
type Download struct {
	Files   map[storiface.SectorFileType]storiface.SectorLocation
	Replace bool

	deletions []*request
}

func (o *Download) carryOut(c *command) error {
	s, files := c.sector, filesIn(o.Files)
	return c.onFiles(c.identifyCopies, func() error { return o.deleteDamaged(c, files) }, func() error {
		for _, deletion := range o.deletions {
			if err := deletion.result().Err; err != nil {
				return err
			}
		}
		next := *s.record
		if err := next.checkAtRest(); err != nil {
			return err
		}
		if extra := files &^ (unsealed | replica | next.Stored); extra != noFiles {
			return fmt.Errorf("sector %d has not been updated, so it has no %s file", next.Number, extra)
		}
		for _, file := range files.Each() {
			if copies := s.listed(file); copies != nil {
				return fmt.Errorf("path %s has the %s file of sector %d; --replace deletes it first, if it fails `miner sectors check %[3]d`", copies[0].path, file, next.Number)
			}
			next.keepFallback(file)
			next.setLocations(file)
		}
		if err := s.checkIdentified(); err != nil {
			return err
		}
		next.Download = o.Files
		s.beginFlow(next, StepDownload)
		return nil
	})
}

// deleteDamaged deletes the copies of some files only if every one of them is shown to be missing or damaged.
func (o *Download) deleteDamaged(c *command, files storiface.SectorFileType) error {
	s := c.sector
	if !o.Replace {
		return nil
	}
	if err := s.record.checkAtRest(); err != nil {
		return err
	}
	for _, file := range files.Each() {
		for _, found := range c.checkFile(file, false) {
			if found.Status != FileDamaged && found.Status != FileMissing {
				return fmt.Errorf("the %s file on path %s is %s, so it is not replaced", file, found.Path, found.Status)
			}
		}
	}
	for _, damaged := range s.listed(files) {
		// A copy on a path with none of the sector's own files may be another miner's.
		if s.inReach(damaged.path) && slices.ContainsFunc(s.record.Stored.Each(), func(file storiface.SectorFileType) bool { return s.record.IsLocation(damaged.path, file) }) {
			o.deletions = append(o.deletions, s.send(Delete{
				Path: damaged.path, File: damaged.file, Reason: "it is damaged, and the operator replaces it with a download", Damaged: true,
			}))
		}
	}
	return nil
}
