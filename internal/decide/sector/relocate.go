package sector

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// The kinds of refusal that a mover tells apart.
var (
	// ErrBusy is one that is worth repeating later.
	ErrBusy = errors.New("not now")
	// ErrDiffers is for a file on the new path that is not the stored one.
	ErrDiffers = errors.New("the copy differs")
)

// Identify has the copies that were moved by hand count, if they match their checksums.
type Identify struct{}

func (Identify) carryOut(c *command) error { return c.onFiles(c.identifyCopies) }

// Relocate ends a move of stored files, whose copies a host has staged on the path To. They get their names there, and count
// once they have been read. For a moment both paths are listed, so that a reader which has just looked the files up still finds
// them. Then the old copies are leftovers. Other commands wait meanwhile, or a copy could be left that no record accounts for.
type Relocate struct {
	From, To storiface.PathID
	Files    storiface.SectorFileType
}

func (o Relocate) carryOut(c *command) error {
	s := c.sector
	return c.thenCleanUp(func() error { return o.publish(c) }, func() error { return o.addCopies(c) }, func() error {
		if !c.hasLasted(s.m.config.RetryInterval) {
			return errPending
		}
		return nil
	}, func() error { return o.dropOriginals(c) })
}

func (o Relocate) check(s *state) error {
	r := s.record
	if err := r.checkAtRest(); err != nil {
		return Mark(err, ErrBusy)
	}
	switch {
	case o.From == o.To:
		return fmt.Errorf("the files of sector %d are on path %s already", r.Number, o.To)
	case o.Files&^r.Stored != noFiles:
		return Mark(fmt.Errorf("sector %d has released its %s file meanwhile", r.Number, o.Files&^r.Stored), ErrBusy)
	case slices.ContainsFunc(o.Files.Each(), func(file storiface.SectorFileType) bool { return !r.IsLocation(o.From, file) }):
		return Mark(fmt.Errorf("sector %d has left path %s meanwhile", r.Number, o.From), ErrBusy)
	case !s.inReach(o.To):
		return Mark(fmt.Errorf("path %s is out of reach", o.To), ErrBusy)
	case !s.isLongTerm(o.To):
		return fmt.Errorf("path %s is not for long-term storage", o.To)
	}
	return nil
}

func (o Relocate) publish(c *command) error {
	if err := o.check(c.sector); err != nil {
		return err
	}
	c.exclusive = true
	return c.ask(Publish{o.To, o.Files}).Err
}

func (o Relocate) addCopies(c *command) error {
	s, r := c.sector, c.sector.record
	if err := o.check(s); err != nil {
		return err
	}
	for _, file := range o.Files.Each() {
		want := Answer{Checksum: r.Checksums[file]}
		if want.Checksum == "" {
			want = c.look(o.From, file, Checksum)
		}
		read := c.look(o.To, file, Checksum)
		if err := errors.Join(want.Err, read.Err); err != nil {
			return err
		}
		if read.Checksum != want.Checksum {
			return Mark(fmt.Errorf("the %s file of sector %d on path %s differs from the stored one, which stays where it is", file, r.Number, o.To), ErrDiffers)
		}
	}
	for _, file := range o.Files.Each() {
		s.edit(func(next *Record) { next.addStoredLocation(file, o.To) })
		s.list(o.To, file, true)
		s.ownSurvey().seen[file] = sighting{o.To, s.m.now}
	}
	return nil
}

func (o Relocate) dropOriginals(c *command) error {
	s := c.sector
	if err := o.check(s); err != nil {
		return err
	}
	for _, file := range o.Files.Each() {
		if !s.record.IsLocation(o.To, file) || !s.isListed(o.To, file) {
			return Mark(fmt.Errorf("the %s file of sector %d has left path %s meanwhile", file, s.record.Number, o.To), ErrBusy)
		}
		if err := c.look(o.To, file, Size).Err; err != nil {
			return err
		}
	}
	s.edit(func(next *Record) {
		for _, file := range o.Files.Each() {
			next.setLocations(file, except(next.Locations[file], o.From)...)
		}
		next.DirtyPaths = union(next.DirtyPaths, o.From)
	})
	c.exclusive = false
	return nil
}
