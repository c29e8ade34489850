package transfer

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/storiface"
)

// Our extension of DELETE /remote/{type}/{sector} is a query, which a stock host ignores:
//
//	path=ID               only the copy on this path, whether or not it is listed
//	reason=&survivor=     for the host's log
//	now=1                 past the trash
//	identity=             only if the copies are still these
//
// A request can arrive long after its sender has stopped waiting, when the name is
// another file's. So the first has an empty identity and deletes nothing: it is
// answered with the present one, which only a sender that still waits sends back.
const (
	// IdentityField is the header in which a host answers the first request.
	IdentityField = "Sealyard-Identity"
	// MaxReasonLength bounds what a peer can put into the log.
	MaxReasonLength = 512
	// demoteLimit bounds the calls to the index that follow a failed deletion.
	demoteLimit = 5 * time.Second
)

// Remove deletes every declared copy of a sector's files, except those on the
// paths to keep. A copy that cannot be deleted is named in the error and stops
// being primary, so that it cannot pass for a later one; the rest are still removed.
func (p Peers) Remove(ctx context.Context, sector abi.SectorID, types storiface.SectorFileType, why Removal, keep ...storiface.PathID) error {
	if err := sectorfile.CheckTypes(types); err != nil {
		return err
	}
	var errs []error
	for _, fileType := range types.Each() {
		errs = append(errs, p.remove(ctx, sectorfile.ID{Sector: sector, Type: fileType}, why, keep))
	}
	return oneline.Join(errs...)
}

// RemoveCopies deletes the copies that are not primary, of those files whose primary one is seen on its disk.
func (p Peers) RemoveCopies(ctx context.Context, sector abi.SectorID, types storiface.SectorFileType) error {
	errs := []error{sectorfile.CheckTypes(types)}
	for _, fileType := range types.Each() {
		file := sectorfile.ID{Sector: sector, Type: fileType}
		copies, err := p.Copies(ctx, file)
		if primaries := CurrentCopies(copies); len(primaries) < len(copies) {
			if _, err = p.Size(ctx, primaries[0].ID, sector, fileType); err == nil {
				why := Removal{Reason: "the task that it was copied for has ended", Survivor: CopyOn(primaries[0].ID, fileType)}
				err = p.RemoveListed(ctx, file, copies, why, pathIDs(primaries))
			}
		}
		errs = append(errs, err)
	}
	return oneline.Join(errs...)
}

func (p Peers) remove(ctx context.Context, file sectorfile.ID, why Removal, keep []storiface.PathID) error {
	copies, err := p.Copies(ctx, file)
	if err != nil {
		return err
	}
	return p.RemoveListed(ctx, file, copies, why, keep)
}

// RemoveListed is Remove for one file, whose copies the caller has looked up.
func (p Peers) RemoveListed(ctx context.Context, file sectorfile.ID, copies []storiface.SectorStorageInfo, why Removal, keep []storiface.PathID) error {
	// One request clears all of a host's paths, and a stock host fails a second.
	answers := map[string]error{}
	askOnce := func(url string) error {
		if _, asked := answers[url]; !asked {
			answers[url] = p.delete(ctx, url, why.query(keep))
		}
		return answers[url]
	}
	var errs []error
	for _, c := range copies {
		if slices.Contains(keep, c.ID) {
			continue
		}
		if err := TryEach(ctx, c.URLs, askOnce); err != nil {
			errs = append(errs, fmt.Errorf("%s stays on path %s: %w", file, c.ID, err), p.demote(ctx, file, c.ID))
		} else {
			log.Infow("another daemon has deleted its copy", "file", file.String(), "path", c.ID, "reason", why.Reason, "outlived by", why.Outliving())
			// The host has done this itself, unless it no longer has the path.
			errs = append(errs, p.Index.StorageDropSector(ctx, c.ID, file.Sector, file.Type))
		}
	}
	return oneline.Join(errs...)
}

// RemoveAt deletes a sector's files from one path, whether or not they are declared.
func (p Peers) RemoveAt(ctx context.Context, id storiface.PathID, sector abi.SectorID, types storiface.SectorFileType, why Removal) error {
	path, err := p.Index.StorageInfo(ctx, id)
	if err != nil {
		return err
	}
	var errs []error
	for _, fileType := range types.Each() {
		errs = append(errs, p.removeFrom(ctx, path, sectorfile.ID{Sector: sector, Type: fileType}, why))
	}
	return oneline.Join(errs...)
}

// removeFrom may reach any host that mounts the path, whatever else that has. Ours
// go by the path's name. A stock one deletes all that the index lists, unless it is kept.
func (p Peers) removeFrom(ctx context.Context, path storiface.StorageInfo, file sectorfile.ID, why Removal) error {
	copies, err := p.Copies(ctx, file)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(pathIDs(copies), func(id storiface.PathID) bool { return id == path.ID })
	return TryEach(ctx, SourcesOn(path, file), func(s Source) error {
		query := why.query(others)
		query.Set("path", string(path.ID))
		return p.delete(ctx, file.URL(s.base), query)
	})
}

// demote takes two calls, since a declaration can only raise a copy to primary.
func (p Peers) demote(ctx context.Context, file sectorfile.ID, id storiface.PathID) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), demoteLimit)
	defer cancel()
	copies, err := p.Copies(ctx, file)
	if !slices.ContainsFunc(copies, func(c storiface.SectorStorageInfo) bool { return c.ID == id && c.Primary }) {
		return err
	}
	if err := p.Index.StorageDropSector(ctx, id, file.Sector, file.Type); err != nil {
		return err
	}
	return p.Index.StorageDeclareSector(ctx, id, file.Sector, file.Type, false)
}

func (why Removal) query(keep []storiface.PathID) url.Values {
	query := url.Values{"reason": {why.Reason}, "survivor": {why.Outliving()}}
	if why.SkipTrash {
		query.Set("now", "1")
	}
	if len(keep) > 0 {
		query.Set("keep", sectorfile.JoinPathIDs(keep))
	}
	return query
}

// delete takes two requests with our hosts, and one with those that know no identity.
func (p Peers) delete(ctx context.Context, address string, query url.Values) error {
	ask := func(identity string) (present string, err error) {
		query.Set("identity", identity)
		reply, err := p.request(ctx, http.MethodDelete, address+"?"+query.Encode(), "")
		if err != nil {
			return "", err
		}
		return reply.response.Header.Get(IdentityField), reply.Close()
	}
	present, err := ask("")
	if err == nil && present != "" {
		_, err = ask(present)
	}
	return err
}

// IsPrivilegedDelete reports whether a DELETE asks for more than the end of a move needs.
func IsPrivilegedDelete(r *http.Request) bool {
	return r.URL.Query().Has("path") || r.URL.Query().Has("now")
}
