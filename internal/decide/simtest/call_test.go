package simtest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

var errGivenUp = &storiface.CallError{Code: storiface.ErrTempUnknown, Message: "the miner has given the call up"}

// A call is one on a box.
type call struct {
	*box
	sector.StartCall
	id     uuid.UUID
	number abi.SectorNumber
	// input is the vanilla proof of a C2 or a PR2. streamEnded reports whether an AP's data has been cut off.
	input       []byte
	streamEnded func() bool
	rottenData  bool

	began                    time.Duration
	inChild, over, succeeded bool
	stopped                  error
	// open has the files that it is using, and on has their disks.
	open map[storiface.SectorFileType]*inode
	on   map[storiface.SectorFileType]*disk

	result    sector.Deliver
	checksums sector.Checksums
}

func (c *call) String() string { return fmt.Sprintf("%s of %d (%.4s)", c.Task.Short(), c.number, c.id) }

func (c *call) key(file storiface.SectorFileType) fileKey { return fileKey{c.number, file} }

func (c *call) stop(cause error) {
	if c.stopped == nil {
		c.stopped = cause
	}
}

// takeTime stands still while the box is frozen, and ends early if the call is stopped.
func (c *call) takeTime(duration time.Duration) error {
	for ; c.stopped == nil && (duration > 0 || c.elapsed < c.frozenUntil || c.held == c.Task); duration -= 2 * time.Second {
		c.sleep(2 * time.Second)
	}
	return c.stopped
}

// ask waits for a miner that knows the box's disks, as a worker sits out an outage.
func (c *call) ask(question func(*miner) error) error {
	for c.stopped == nil {
		if m := c.miner; m != nil && !slices.ContainsFunc(c.disks, func(d *disk) bool { return c.announced[d] != m }) {
			if err := c.exchange(m, 0, func() error { return question(m) }); !isAway(err) {
				return err
			}
		}
		c.sleep(3 * time.Second)
	}
	return c.stopped
}

func (c *call) order(order sector.Order) (reply sector.Reply) {
	reply.Err = c.ask(func(m *miner) error {
		reply = m.command(c.number, order)
		return reply.Err
	})
	return reply
}

// checkState fails a call of ours unless the miner gives it one of some states.
func (c *call) checkState(allowed ...sector.CallState) error {
	if c.stock {
		return nil
	}
	reply := c.order(sector.AskCall{Call: c.id})
	if reply.Err == nil && reply.Call != "" && !slices.Contains(allowed, reply.Call) {
		return errGivenUp
	}
	return reply.Err
}

func (c *call) use(file storiface.SectorFileType, d *disk) {
	if c.open == nil {
		c.open, c.on = map[storiface.SectorFileType]*inode{}, map[storiface.SectorFileType]*disk{}
	}
	c.on[file] = d
	if held := d.files[c.key(file)]; held != nil {
		if held.users == nil {
			held.users = map[*box]int{}
		}
		c.open[file] = held
		held.users[c.box]++
	}
}

// finish sends the result until a miner has taken it.
func (c *call) finish(err error) {
	for _, held := range c.open {
		held.users[c.box]--
	}
	c.over, c.succeeded, c.result.Call = true, err == nil, c.id
	c.logf("%s ends %s: %v", c.name, c, err)
	if failure, ok := errors.AsType[*storiface.CallError](err); ok {
		c.result.Failure = failure
	} else if err != nil {
		c.result.Failure = &storiface.CallError{Message: err.Error()}
	}
	c.result.OutputSize = len(c.result.Output)
	for slices.Contains(c.calls, c) && c.sendResult() != nil {
		c.sleep(3 * time.Second)
	}
	c.calls = without(c.calls, c)
}

func (c *call) sendResult() error {
	m := c.miner
	if m == nil {
		return errMinerDown
	}
	if c.checksums != nil && !c.stock {
		if err := c.tell(c.number, sector.Note{Call: c.id, Checksums: c.checksums, Warning: "a warning"}).Err; err != nil {
			return err
		}
	}
	return c.exchange(m, mayBeLate|mayBeRepeated, func() error {
		return m.exchangeResult(c)
	})
}

func (m *miner) exchangeResult(c *call) error {
	return m.exchange(c.result.Output, func(id sector.CommandID) sector.Event {
		return sector.Command{ID: id, Sector: sectorID(c.number), Order: c.result}
	}).Err
}
