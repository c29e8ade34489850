package paths

import (
	"context"
	"slices"

	"github.com/sealyard/sealyard/internal/decide/pathchoice"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// These choose among this host's long-term paths. The scheduler predicts their choice.

// findPartner notes where a file's cache, or its replica, is stored on this host or is about to be.
// earlier are the files of the same call that have been planned: a replica comes before its cache.
func (f fetcher) findPartner(ctx context.Context, in *incomingFile, earlier []*incomingFile) error {
	partner := sectorfile.ID{Sector: in.file.Sector, Type: pathchoice.Partners(in.file.Type)}
	if f.kind != storiface.PathStorage || partner.Type == storiface.FTNone {
		return nil
	}
	if at := slices.IndexFunc(earlier, func(other *incomingFile) bool { return other.file == partner }); at >= 0 {
		in.beside = earlier[at].to
		return nil
	}
	if f.types.Has(partner.Type) {
		in.followedBy = partner.Type
		return nil
	}
	copies, err := f.peers.Copies(ctx, partner)
	for _, c := range transfer.CurrentCopies(copies) {
		if p := f.path(c.ID); p != nil && c.CanStore {
			in.beside = p
		}
	}
	return err
}

// betterStore gives the path to which a file that was sealed on a long-term path is to move, or nil if it stays.
func (f fetcher) betterStore(in *incomingFile, own *localPath) *localPath {
	if f.kind != storiface.PathStorage || !f.move || !own.config().CanSeal || own == in.beside {
		return nil
	}
	request := f.requestFor(in)
	others := slices.DeleteFunc(slices.Clone(f.attachedPaths()), func(p *localPath) bool { return p == own || !request.allows(p) })
	if len(others) == 0 {
		return nil
	}
	candidates := f.survey(append(others, own), nil)
	f.allocating.Lock()
	best, err := choosePath(candidates[:len(others)], request)
	f.allocating.Unlock()
	if err != nil || best.path != in.beside && !best.rankFor(request).DrawsFrom(candidates[len(others)].rankFor(request)) {
		return nil
	}
	if same, err := oneDirectory(in.file, own, best.path); same || err != nil {
		return nil
	}
	return best.path
}
