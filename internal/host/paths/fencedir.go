package paths

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// fencePrefix tells a fence from a partial, whose name has a path's ID in that place.
	fencePrefix = "call="
	// revokedOwner stands for the host in the name of a fence that was revoked.
	revokedOwner = "revoked"
)

// A fenceDir is the directory of a fence: TYPE/fetching/SECTOR.call=CALL.OWNER.
type fenceDir struct {
	path  *localPath
	file  sectorfile.ID
	call  uuid.UUID
	owner string
}

func (d fenceDir) name() string {
	return d.file.StagedIn(d.path.dir, storiface.PathID(fencePrefix+d.call.String()), d.owner)
}

// private is the name under which the call's child reaches the file.
func (d fenceDir) private() string {
	return filepath.Join(d.name(), storiface.SectorName(d.file.Sector))
}

func (d fenceDir) callID() storiface.CallID {
	return storiface.CallID{Sector: d.file.Sector, ID: d.call}
}

// fenceDirs lists every host's fences for one type of file.
func (p *localPath) fenceDirs(fileType storiface.SectorFileType) ([]fenceDir, error) {
	entries, err := os.ReadDir(filepath.Join(p.dir, fileType.String(), sectorfile.StagingDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var dirs []fenceDir
	for _, entry := range entries {
		sectorName, rest, _ := strings.Cut(entry.Name(), "."+fencePrefix)
		callName, owner, _ := strings.Cut(rest, ".")
		sector, sectorErr := storiface.ParseSectorName(sectorName)
		call, callErr := uuid.Parse(callName)
		if sectorErr == nil && callErr == nil {
			dirs = append(dirs, fenceDir{p, sectorfile.ID{Sector: sector, Type: fileType}, call, owner})
		}
	}
	return dirs, nil
}

// discard deletes the directory, but for whole layers. A file that its call had just taken from under
// Lotus's name is not the call's own, and goes the way of any other.
func (d fenceDir) discard() {
	why := transfer.Removal{Reason: "a call has ended that was replacing it"}
	if err := d.path.dispose(d.file, filepath.Join(d.name(), replacedName), why); err != nil {
		log.Warnw("cannot dispose of a replaced file", "error", err)
		return
	}
	d.spareLayers()
	discard(d.name())
}

// sweepFences deletes the fences of calls that are over. Another host's stays for as
// long as the path has the file, since only the fence tells that it may be open there.
func (l *Local) sweepFences(ctx context.Context, p *localPath) {
	for _, fileType := range storiface.FTAll.Each() {
		dirs, _ := p.fenceDirs(fileType) // what cannot be listed cannot be deleted
		for _, d := range dirs {
			own := d.owner == l.owner
			if p.isWriting(d.name()) || (!own && !absent(d.file.In(p.dir))) {
				continue
			}
			state, err := l.callState(ctx, d.callID())
			over := state == api.CallOver || (own && state == api.CallUnknown)
			if err == nil && over && !p.isWriting(d.name()) && l.permit() == nil {
				log.Infow("deleting what a call has left unfinished", "file", d.file.String(), "path", p.id, "call", d.call)
				d.discard()
			}
		}
	}
}
