package pipeline

import (
	"context"
	"errors"
	"io"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// A sender waits for the reply to a command.
type sender struct {
	reply chan sector.Reply
	// output is the result that a KeepVanilla may ask for.
	output []byte
}

// exchange sends the machine an event that has a reply, and waits for that until ctx ends.
func (p *Pipeline) exchange(ctx context.Context, output []byte, event func(sector.CommandID) sector.Event) sector.Reply {
	id := sector.CommandID(p.lastCommand.Add(1))
	waiting := &sender{reply: make(chan sector.Reply, 1), output: output}
	p.senders.Store(id, waiting)
	defer p.senders.Delete(id)
	p.Events.Put(event(id))
	select {
	case reply := <-waiting.reply:
		return reply
	case <-ctx.Done():
		return sector.Reply{Command: id, Err: ctx.Err()}
	case <-p.lifetime.Done():
		return sector.Reply{Command: id, Err: ErrStopping}
	}
}

// command has an order carried out, and withdraws it if ctx ends first.
func (p *Pipeline) command(ctx context.Context, id abi.SectorID, order sector.Order) sector.Reply {
	reply := p.exchange(ctx, nil, func(command sector.CommandID) sector.Event {
		return sector.Command{ID: command, Sector: id, Order: order}
	})
	if ctx.Err() != nil {
		p.Events.Put(sector.Withdraw{ID: reply.Command, Sector: id})
	}
	return reply
}

// Seed gives a sector its seed. Giving the same one again changes nothing.
func (p *Pipeline) Seed(ctx context.Context, number abi.SectorNumber, seed []byte) error {
	if err := checkSeed(seed); err != nil {
		return err
	}
	return p.command(ctx, p.id(number), sector.GiveSeed{Seed: seed}).Err
}

// Retry resumes a failed sector at the step where it stopped.
func (p *Pipeline) Retry(ctx context.Context, number abi.SectorNumber) error {
	return p.command(ctx, p.id(number), sector.Retry{}).Err
}

// AbortTask stops a task. If it is a step of a sector's, the sector fails until it is retried.
func (p *Pipeline) AbortTask(ctx context.Context, task scheduler.Task) error {
	if task.Type == storiface.TTDataCid || task.Type.IsPoSt() {
		p.Scheduler.Cancel(task.ID, sector.ErrAborted)
		return nil
	}
	return p.command(ctx, task.Sector.ID, sector.AbortTask{Task: task.ID}).Err
}

// AbortCall is AbortTask for the task that a call serves. For a sector's, it waits until the call has stopped.
func (p *Pipeline) AbortCall(ctx context.Context, call storiface.CallID) error {
	return p.abortCall(ctx, call, false)
}

// StartAbort is AbortCall that returns once the abort is stored.
func (p *Pipeline) StartAbort(ctx context.Context, call storiface.CallID) error {
	return p.abortCall(ctx, call, true)
}

func (p *Pipeline) abortCall(ctx context.Context, call storiface.CallID, noWait bool) error {
	if task, ok := p.dataCidTask(ctx, call); ok {
		return p.AbortTask(ctx, scheduler.Task{ID: task, Type: storiface.TTDataCid})
	}
	return p.command(ctx, call.Sector, sector.AbortCall{Call: call.ID, NoWait: noWait}).Err
}

// Stop fails a sector that has work to do.
func (p *Pipeline) Stop(ctx context.Context, number abi.SectorNumber, reason string) error {
	return p.command(ctx, p.id(number), sector.Stop{Reason: reason}).Err
}

// Remove is RemoveWith as it was before there were options.
func (p *Pipeline) Remove(ctx context.Context, number abi.SectorNumber) error {
	return p.RemoveWith(ctx, number, api.RemoveOptions{Force: true})
}

// RemoveWith stops a sector's work, and deletes it with its files. Its number stays used.
func (p *Pipeline) RemoveWith(ctx context.Context, number abi.SectorNumber, options api.RemoveOptions) error {
	return p.command(ctx, p.id(number), sector.Remove{Force: options.Force, SkipTrash: options.SkipTrash}).Err
}

// Cancel stops the work on a sealed sector, and leaves it as it was before.
func (p *Pipeline) Cancel(ctx context.Context, number abi.SectorNumber) error {
	return p.command(ctx, p.id(number), &sector.CancelFlow{}).Err
}

// Unseal sees to it that a sector's data can be read. It reports whether that has yet to be waited for.
func (p *Pipeline) Unseal(ctx context.Context, number abi.SectorNumber) (pending bool, err error) {
	reply := p.command(ctx, p.id(number), sector.Unseal{})
	return reply.Pending, reply.Err
}

// ReleaseUnsealed deletes a sealed sector's unsealed copy, once its replica has been read.
func (p *Pipeline) ReleaseUnsealed(ctx context.Context, number abi.SectorNumber) error {
	return p.command(ctx, p.id(number), sector.ReleaseUnsealed{}).Err
}

// ReleaseKey deletes the replica from before a sector's update, once the update has been read.
func (p *Pipeline) ReleaseKey(ctx context.Context, number abi.SectorNumber) error {
	return p.command(ctx, p.id(number), sector.ReleaseKey{}).Err
}

// RegenerateKey makes an updated sector's key again, from its replica and its data.
func (p *Pipeline) RegenerateKey(ctx context.Context, number abi.SectorNumber) error {
	return p.command(ctx, p.id(number), sector.RegenerateKey{}).Err
}

// Update starts a snap update. It returns once the data is on the miner's disk.
func (p *Pipeline) Update(ctx context.Context, number abi.SectorNumber, files []api.File, data io.Reader) error {
	if len(files) == 0 {
		return errors.New("an update needs at least one file")
	}
	pieces, err := layOut(files, p.SectorSize)
	if err != nil {
		return err
	}
	if err := p.command(ctx, p.id(number), sector.CheckUpdate{}).Err; err != nil {
		return err
	}
	upload, err := p.staging.upload(pieces, files, data)
	defer p.staging.discard(upload)
	if err != nil {
		return err
	}
	// The upload must stay until the machine has taken it or refused it.
	if err := p.command(p.lifetime, p.id(number), sector.BeginUpdate{Pieces: pieces, Upload: upload}).Err; err != nil {
		return err
	}
	p.staging.acknowledge(number)
	return nil
}

// Check examines every copy of a sector's stored files. A quick check reads none of them.
func (p *Pipeline) Check(ctx context.Context, number abi.SectorNumber, quick bool) (api.SectorCheck, error) {
	reply := p.command(ctx, p.id(number), sector.Check{Quick: quick})
	if reply.Err != nil {
		return api.SectorCheck{}, reply.Err
	}
	check := api.SectorCheck{Number: number, OK: true}
	for _, found := range reply.Checks {
		check.OK = check.OK && found.Remedy == ""
		check.Files = append(check.Files, api.FileCheck{
			File: found.File.String(), Path: found.Path, Status: api.FileStatus(found.Status), Detail: found.Detail, Remedy: found.Remedy,
		})
	}
	return check, nil
}
