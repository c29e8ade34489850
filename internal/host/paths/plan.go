package paths

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// plan finds the cheapest way to have a file of the cluster here, and reserves its room.
func (f fetcher) plan(ctx context.Context, a *arrival) error {
	holders := transfer.Current(a.copies)
	if len(holders) == 0 {
		return fmt.Errorf("no attached path holds %s", a.file)
	}
	var from *localPath
	var problems []error
	for _, holder := range holders {
		p := f.path(holder.ID)
		if p == nil {
			continue
		}
		switch err := p.checkHolds(a.file); {
		case err != nil:
			problems = append(problems, err)
		case f.suits(p):
			a.to, a.inPlace = p, true
			return nil
		default:
			from = p
		}
	}
	if from != nil {
		return f.planDuplicate(ctx, a, from)
	}

	senders, err := f.senders(ctx, holders)
	if err != nil {
		return err
	}
	if len(senders) > 0 {
		return f.planTransfer(ctx, a, senders)
	}
	err = fmt.Errorf("%s is declared on path %s of this host, but is not there: check the mount, or redeclare the path", a.file, holders[0].ID)
	if len(problems) > 0 && !slices.ContainsFunc(problems, func(err error) bool { return !errors.Is(err, transfer.ErrAbsent) }) {
		return &transfer.MissingError{Types: a.file.Type, Cause: err}
	}
	return err
}

// suits reports whether a file may stay on a path.
func (f fetcher) suits(p *localPath) bool {
	return f.kind != storiface.PathStorage || p.config().CanStore
}

func (f fetcher) planDuplicate(ctx context.Context, a *arrival, from *localPath) error {
	for _, p := range f.mounted() {
		if f.suits(p) && oneDirectory(a.file, from, p) {
			a.to = p
			return nil
		}
	}
	a.copyTo = func(target string) error {
		if err := os.RemoveAll(target); err != nil {
			return err
		}
		return duplicate(ctx, a.file, a.file.In(from.dir), target, f.move)
	}
	return f.reserveFor(a, "", nil)
}

// senders are the holders that another host serves.
func (f fetcher) senders(ctx context.Context, holders []storiface.SectorStorageInfo) (senders []storiface.StorageInfo, err error) {
	for _, holder := range holders {
		sender, err := f.peers.Index.StorageInfo(ctx, holder.ID)
		if err != nil {
			return nil, err
		}
		sender.URLs = slices.DeleteFunc(slices.Clone(sender.URLs), func(base string) bool { return base == f.url })
		if len(sender.URLs) > 0 {
			senders = append(senders, sender)
		}
	}
	return senders, nil
}

// planTransfer chooses a path that some sender may send to.
func (f fetcher) planTransfer(ctx context.Context, a *arrival, senders []storiface.StorageInfo) error {
	var sources []transfer.Source
	for _, sender := range senders {
		sources = append(sources, transfer.SourcesOn(sender, a.file)...)
	}
	if err := f.findEqual(ctx, a, sources); err != nil || a.to != nil {
		return err
	}
	err := f.reserveFor(a, senders[0].ID, func(to storiface.PathConfig) bool {
		return slices.ContainsFunc(senders, func(sender storiface.StorageInfo) bool { return sender.SendsTo(to) })
	})
	if err != nil {
		return err
	}
	sources = nil
	for _, sender := range senders {
		if sender.SendsTo(a.to.config()) {
			sources = append(sources, transfer.SourcesOn(sender, a.file)...)
		}
	}
	a.resumable = !absent(a.staging.target)
	a.copyTo = func(target string) error {
		resumable, err := f.peers.Copy(ctx, sources, f.sectorSize, target)
		a.resumable = a.resumable || resumable
		return err
	}
	return nil
}

// findEqual looks for a copy here that does not count, but has the same bytes as
// one that does. An earlier fetch may have left it, or it may be the source
// itself, on a mount that two paths share.
func (f fetcher) findEqual(ctx context.Context, a *arrival, sources []transfer.Source) error {
	var theirs string
	var twin storiface.PathID
	for _, p := range f.mounted() {
		if !f.suits(p) || p.checkHolds(a.file) != nil {
			continue
		}
		if theirs == "" {
			var err error
			if theirs, twin, err = f.peers.ChecksumOfAny(ctx, sources); err != nil {
				return fmt.Errorf("comparing %s with its source: %w", a.file, err)
			}
		}
		if ours, err := transfer.LocalChecksum(ctx, a.file, a.file.In(p.dir)); err == nil && ours == theirs {
			a.to, a.twin = p, twin
			return nil
		}
	}
	return context.Cause(ctx)
}

func (f fetcher) reserveFor(a *arrival, source storiface.PathID, accepts func(storiface.PathConfig) bool) (err error) {
	a.staging, err = f.reserve(spaceRequest{file: a.file, sectorSize: f.sectorSize, kind: f.kind, download: true, source: source, accepts: accepts})
	if err == nil {
		a.to = a.staging.path
	}
	return err
}
