package simtest

import (
	"errors"
	"slices"
	"time"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// These are the models of host/paths: how a call takes a file over, fetches one, and deletes the old copies.

func (c *call) listed(file storiface.SectorFileType) (all, current []entry, err error) {
	err = c.ask(func(m *miner) error {
		all, current = m.index.entries[c.key(file)], m.index.current(c.key(file))
		return nil
	})
	return all, current, err
}

func onDisk(entries []entry, d *disk) bool {
	return slices.ContainsFunc(entries, func(e entry) bool { return e.disk == d })
}

// diskFor prefers the box's newest disk, so that one which is attached during a task gets its output.
func (c *call) diskFor(kind storiface.PathType, file storiface.SectorFileType) (*disk, error) {
	for _, d := range slices.Backward(c.disks) {
		if d.config.Serves(kind) && d.config.Allows(file, 0) && !d.unmounted && !d.jammed && c.announced[d] != nil && (d.scanned || !d.config.CanStore) && (c.stock || !d.reportedFailing) {
			return d, nil
		}
	}
	return nil, &storiface.CallError{Code: storiface.ErrTempAllocateSpace, Message: "no path has room"}
}

// raiseFence is takeOver for a name that another miner's file may have. A stock worker has no fences.
func (c *call) raiseFence(d *disk, file storiface.SectorFileType) error {
	all, _, err := c.listed(file)
	if err != nil {
		return err
	}
	// No rule can save a file from a stock worker that nobody knows of.
	if held := d.files[c.key(file)]; c.stock && held != nil && held.undeclared {
		delete(d.files, c.key(file))
	}
	if key := c.key(file); !c.stock && d.files[key] != nil && d.fences[key] == nil && !onDisk(all, d) {
		return &storiface.CallError{Message: "a file that the miner does not know is in the way", Foreign: file, ForeignOn: d.config.ID}
	}
	return c.takeOver(d, file)
}

// takeOver shuts earlier calls out of a file, if the miner waits for this one.
func (c *call) takeOver(d *disk, file storiface.SectorFileType) error {
	key := c.key(file)
	earlier := d.fences[key]
	if err := c.checkState(sector.CallWanted); err != nil {
		return err
	}
	// A later call that has come meanwhile found this one's directory, and revoked it.
	if now := d.fences[key]; now != earlier && now != nil {
		return errGivenUp
	}
	d.fences[key] = c
	return nil
}

func (c *call) checkFence(d *disk, file storiface.SectorFileType) error {
	switch {
	case d.unmounted:
		return errUnmounted
	case !c.stock && d.fences[c.key(file)] != c:
		return errGivenUp
	}
	return nil
}

func (c *call) lowerFence(d *disk, file storiface.SectorFileType) {
	if d.fences[c.key(file)] == c {
		delete(d.fences, c.key(file))
	}
}

// declare leaves the fence of a file that the miner has not heard of, for the next scan.
func (c *call) declare(d *disk, file storiface.SectorFileType, primary bool) error {
	err := c.order(sector.Declare{Path: d.config.ID, Files: file, Primary: primary}).Err
	if err == nil {
		c.lowerFence(d, file)
	} else {
		c.unscanned[d] = true
	}
	return err
}

// fetch brings files from where the index has them. A move then deletes the other copies.
func (c *call) fetch(files storiface.SectorFileType, kind storiface.PathType, move bool) error {
	arriving := map[storiface.SectorFileType]content{}
	for _, file := range files.Each() {
		source, here, err := c.findSource(file, kind)
		if err != nil {
			return err
		}
		if here {
			c.use(file, source)
		} else {
			arriving[file] = source.files[c.key(file)].content
		}
	}
	if len(arriving) > 0 {
		if err := c.takeTime(c.upTo(8 * time.Second)); err != nil {
			return err
		}
	}
	for _, file := range files.Each() {
		if held, ok := arriving[file]; ok {
			if err := c.install(file, held, kind, move); err != nil {
				return err
			}
		}
	}
	for _, file := range files.Each() {
		if _, moved := arriving[file]; move && moved {
			c.removeOthers(file, c.on[file])
		}
	}
	return nil
}

// findSource prefers a copy that counts on the box itself.
func (c *call) findSource(file storiface.SectorFileType, kind storiface.PathType) (source *disk, here bool, err error) {
	all, current, err := c.listed(file)
	if err != nil {
		return nil, false, err
	}
	key := c.key(file)
	err = &storiface.CallError{Message: "every holder lacks the file", Damaged: file}
	if len(all) == 0 {
		err = errors.New("no attached path holds the file")
	}
	for _, e := range current {
		switch {
		case e.unmounted || (e.host() == nil && !slices.Contains(c.disks, e.disk)):
			err = &storiface.CallError{Code: storiface.ErrTempUnknown, Message: "no answer from " + string(e.config.ID)}
		case e.files[key] == nil:
		case slices.Contains(c.disks, e.disk) && (kind == storiface.PathSealing || e.config.CanStore):
			return e.disk, true, nil
		default:
			source = e.disk
		}
	}
	if source == nil {
		return nil, false, err
	}
	// A copy that was fetched earlier serves, if it has the same bytes.
	for _, e := range all {
		if own := e.files[key]; kind == storiface.PathSealing && slices.Contains(c.disks, e.disk) && own != nil && source.config.CanStore && own.content == source.files[key].content {
			return e.disk, true, nil
		}
	}
	return source, false, nil
}

func (c *call) install(file storiface.SectorFileType, held content, kind storiface.PathType, move bool) error {
	d, err := c.diskFor(kind, file)
	if err == nil {
		err = c.raiseFence(d, file)
	}
	if err == nil {
		err = c.checkFence(d, file)
	}
	if err != nil {
		return err
	}
	d.replace(c.key(file), held, c.name)
	c.use(file, d)
	return c.declare(d, file, move)
}

// replace is one rename, so the checker sees no moment without the file.
func (d *disk) replace(key fileKey, held content, by string) {
	if old := d.files[key]; old != nil && old.content == held {
		d.files[key] = &inode{content: held}
		return
	}
	// A borrowed copy follows its original, also one that has rotted since: nobody has read the two.
	if record := d.db.records[key.sector]; held.rotten && record.InFlow() && !slices.Contains(record.StoredAt[key.file], d.config.ID) {
		delete(d.files, key)
	}
	d.put(key, held, by)
}

// removeOthers ends a move. On a box of ours, only a primary copy here proves that the move counts.
func (c *call) removeOthers(file storiface.SectorFileType, keep *disk) {
	all, _, err := c.listed(file)
	if err != nil || (!c.stock && !slices.Contains(all, entry{keep, true})) {
		return
	}
	for _, e := range all {
		if e.disk != keep {
			c.removeCopy(e.disk, file)
		}
	}
}

// removeCopy tries once, since a copy that stays behind is no failure.
func (c *call) removeCopy(d *disk, file storiface.SectorFileType) {
	if host := d.host(); host != nil && d.removeNamed(host, c.key(file), d.files[c.key(file)], c.name, false) == nil {
		c.tell(c.number, sector.Drop{Path: d.config.ID, Files: file})
	}
}

// create takes a file over for a task that makes it anew, and deletes what earlier calls have made of it on this box.
func (c *call) create(file storiface.SectorFileType) error {
	target, err := c.diskFor(storiface.PathSealing, file)
	if err != nil {
		return err
	}
	key := c.key(file)
	for _, d := range slices.Clone(c.disks) {
		if d != target && (!d.config.CanSeal || d.unmounted || d.files[key] == nil) {
			continue
		}
		if err := c.raiseFence(d, file); err != nil {
			return err
		}
		had := d.files[key] != nil
		d.remove(key, c.name, c.stock)
		if had && !c.stock {
			if err := c.order(sector.Drop{Path: d.config.ID, Files: file}).Err; err != nil {
				return err
			}
		}
		if d != target {
			c.lowerFence(d, file)
		}
	}
	// A stock worker writes under Lotus's name from the start.
	if c.stock {
		target.put(key, content{form: unfinished}, c.name)
	}
	c.use(file, target)
	return nil
}

// change takes a file over for a task that writes in place. If an earlier call may have it open, it gets a new inode.
func (c *call) change(file storiface.SectorFileType) error {
	d, key := c.on[file], c.key(file)
	shared := d.fences[key] != nil && d.fences[key] != c
	if err := c.takeOver(d, file); err != nil {
		return err
	}
	if held := d.files[key]; held != c.open[file] || held == nil {
		return &storiface.CallError{Message: "a file has vanished", Damaged: file}
	}
	if shared {
		c.open[file].users[c.box]--
		d.files[key] = &inode{content: d.files[key].content}
		c.use(file, d)
	}
	return nil
}

// publish gives a file that the task has created Lotus's name.
func (c *call) publish(file storiface.SectorFileType, held content) error {
	d, key := c.on[file], c.key(file)
	if c.stock {
		if d.files[key] != c.open[file] {
			return errors.New("its output has vanished")
		}
		d.rewrite(key, c.open[file], held, c.name)
		return nil
	}
	if err := c.checkState(sector.CallWanted, sector.CallReinstatable); err != nil {
		return err
	}
	if err := c.checkFence(d, file); err != nil {
		return err
	}
	if d.files[key] != nil {
		return errors.New("another program has taken the file's name")
	}
	d.put(key, held, c.name)
	c.use(file, d)
	c.unscanned[d] = true // unless the declaration follows
	return nil
}
