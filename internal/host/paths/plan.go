package paths

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// plan finds the cheapest way to have a file of the cluster here, and reserves its room.
func (f fetcher) plan(ctx context.Context, in *incomingFile) error {
	holders := transfer.CurrentCopies(in.copies)
	if len(holders) == 0 {
		return fmt.Errorf("no attached path holds %s", in.file)
	}
	var from *localPath
	var problems []error
	for _, holder := range holders {
		p := f.path(holder.ID)
		if p == nil {
			continue
		}
		switch err := p.checkHolds(in.file, slowLimit); {
		case err != nil:
			problems = append(problems, err)
		case f.mayKeepOn(p):
			if better := f.betterStore(in, p); better == nil || f.planCopyTo(ctx, in, p, better) != nil {
				in.from, in.to, in.inPlace = nil, p, true
			}
			return nil
		default:
			from = p
		}
	}
	if from != nil {
		return f.planDuplicate(ctx, in, from)
	}

	senders, err := f.senders(ctx, holders)
	if err != nil {
		return err
	}
	if len(senders) > 0 {
		return f.planTransfer(ctx, in, senders)
	}
	if at := slices.IndexFunc(problems, func(err error) bool { return errors.Is(err, errPathAway) }); at >= 0 {
		return fmt.Errorf("%s is out of reach, so check the mount: %w", in.file, problems[at])
	}
	err = fmt.Errorf("%s is declared on path %s of this daemon, but is not there: check the mount, or redeclare the path", in.file, holders[0].ID)
	if len(problems) > 0 && !slices.ContainsFunc(problems, func(err error) bool { return !errors.Is(err, transfer.ErrAbsent) }) {
		return &transfer.MissingError{Types: in.file.Type, Cause: err}
	}
	return err
}

// mayKeepOn reports whether a file may stay on a path.
func (f fetcher) mayKeepOn(p *localPath) bool {
	return f.kind != storiface.PathStorage || p.config().CanStore
}

func (f fetcher) planDuplicate(ctx context.Context, in *incomingFile, from *localPath) error {
	for _, p := range f.attachedPaths() {
		if !f.mayKeepOn(p) {
			continue
		}
		if same, _ := oneDirectory(in.file, from, p); same { // a path that is silent is not that of the source
			in.to = p
			return nil
		}
	}
	return f.planCopyTo(ctx, in, from, nil)
}

// planCopyTo copies a file between two paths of this host. With a nil to, it goes to the best path.
func (f fetcher) planCopyTo(ctx context.Context, in *incomingFile, from, to *localPath) error {
	in.from = from
	in.copyTo = func(target string) error {
		if err := os.RemoveAll(target); err != nil {
			return err
		}
		return duplicate(ctx, in.file, in.file.In(from.dir), target, f.move)
	}
	request := f.requestFor(in)
	request.only = to
	return f.reserveFor(in, request)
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
func (f fetcher) planTransfer(ctx context.Context, in *incomingFile, senders []storiface.StorageInfo) error {
	var sources []transfer.Source
	for _, sender := range senders {
		sources = append(sources, transfer.SourcesOn(sender, in.file)...)
	}
	if err := f.findEqual(ctx, in, sources); err != nil || in.to != nil {
		return err
	}
	request := f.requestFor(in)
	request.source = senders[0].ID
	for _, sender := range senders {
		request.senders = append(request.senders, sender.PathConfig)
	}
	if err := f.reserveFor(in, request); err != nil {
		return err
	}
	sources = nil
	for _, sender := range senders {
		if sender.SendsTo(in.to.config()) {
			sources = append(sources, transfer.SourcesOn(sender, in.file)...)
		}
	}
	in.resumable = !absent(in.staging.target)
	in.copyTo = func(target string) error {
		resumable, err := f.peers.Copy(ctx, sources, f.sectorSize, target, sectorfile.EmptyTreeIn(in.to.dir, f.sectorSize))
		in.resumable = in.resumable || resumable
		return err
	}
	return nil
}

// findEqual looks for a copy here that does not count, but has the same bytes as
// one that does. An earlier fetch may have left it, or it may be the source
// itself, on a mount that two paths share.
func (f fetcher) findEqual(ctx context.Context, in *incomingFile, sources []transfer.Source) error {
	var theirs string
	var stockSource storiface.PathID
	for _, p := range f.attachedPaths() {
		if !f.mayKeepOn(p) || p.checkHolds(in.file, slowLimit) != nil {
			continue
		}
		if theirs == "" {
			var err error
			if theirs, stockSource, err = f.peers.ChecksumOfAny(ctx, sources); err != nil {
				return fmt.Errorf("comparing %s with its source: %w", in.file, err)
			}
		}
		if ours, err := transfer.LocalChecksum(ctx, in.file, in.file.In(p.dir)); err == nil && ours == theirs {
			in.to, in.stockSource = p, stockSource
			return nil
		}
	}
	return context.Cause(ctx)
}

func (f fetcher) requestFor(in *incomingFile) spaceRequest {
	request := spaceRequest{file: in.file, sectorSize: f.sectorSize, kind: f.kind, download: true, beside: in.beside, followedBy: in.followedBy}
	if !f.move {
		request.mode = storiface.AcquireCopy
	}
	return request
}

func (f fetcher) reserveFor(in *incomingFile, request spaceRequest) (err error) {
	in.staging, err = f.reserve(request)
	if err == nil {
		in.to = in.staging.path
	}
	return err
}
