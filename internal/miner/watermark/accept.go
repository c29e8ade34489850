package watermark

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/filecoin-project/go-bitfield"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/miner/db"
)

// An Acceptance is what Accept has done.
type Acceptance struct {
	// Lost has the numbers that stay used although the database has no sector for them.
	Lost bitfield.BitField
	// Stopped has the sectors that wait for `sectors retry`.
	Stopped bitfield.BitField
	// Revoked has the IDs of the tokens that were revoked again.
	Revoked []string
	// Kept has the directories with a second name for each upload that the miner may yet delete.
	Kept []string
	// NewSecret says that no earlier token is valid, and NewIdentity that the next run also sets the actor and sector size.
	NewSecret, NewIdentity bool
}

// Accept makes the database of a finding the miner's own. It deletes nothing. No
// miner may be running, and if Accept is cut off, Examine reports the same problem again.
func (f *Finding) Accept(ctx context.Context, database *db.Store) (a Acceptance, err error) {
	a = Acceptance{Lost: f.Numbers, Stopped: bitfield.New(), NewSecret: f.Database.Identity == nil}
	if a.Kept, err = f.keepUploads(); err != nil {
		return a, fmt.Errorf("keeping the uploads: %w", err)
	}
	// A step that was repeated could overwrite a finished replica, and nothing says which sectors have one.
	if err := database.FailUnfinished(ctx, sector.GoneBackCause); err != nil {
		return a, err
	}
	// What looks like a leftover to this database may be a later result, such as a snap update.
	if err := database.ForgetVisited(ctx); err != nil {
		return a, err
	}
	for _, record := range f.Database.Unfinished {
		a.Stopped.Set(uint64(record.Number))
	}
	for _, token := range f.Revoked {
		if err := database.PutToken(ctx, token); err != nil {
			return a, err
		}
		a.Revoked = append(a.Revoked, token.ID)
	}
	if err := f.overtake(ctx, database); err != nil {
		return a, err
	}

	accepted, err := database.Preview(ctx)
	if err != nil {
		return a, err
	}
	a.NewIdentity = accepted.Identity == nil
	// The repo comes last, since only its watermark may name the other own directory.
	for _, ownDir := range slices.Backward(f.evidence.ownDirs) {
		if f.dirs.isMounted(ownDir) {
			if err := watermarkOf(accepted, f.Shared()).write(filepath.Join(ownDir, ownDirFile)); err != nil {
				return a, err
			}
		}
	}
	return a, nil
}

// Shared is the directory of the staged data, by the flag, the database or the repo. It is empty on SQLite.
func (f *Finding) Shared() string {
	return cmp.Or(f.dirs.sharedDir(f.Database), f.latest().Shared)
}

// latest is zero if there is no watermark.
func (f *Finding) latest() (latest watermark) {
	for _, w := range f.evidence.watermarks() {
		if w.Revision >= latest.Revision {
			latest = w.watermark
		}
	}
	return latest
}

// overtake puts the database ahead of every watermark. An empty one takes the
// lost one's name, so that it is also ahead of those in the repos of standbys.
func (f *Finding) overtake(ctx context.Context, database *db.Store) error {
	latest, old := f.latest(), f.Database.Revision
	if f.Database.Identity == nil && latest.SectorSize != 0 {
		if _, err := database.Identify(ctx, db.NewIdentity(latest.Actor, latest.SectorSize)); err != nil {
			return err
		}
	}
	lost, err := bitfield.MergeBitFields(old.Lost, f.Numbers)
	if err != nil {
		return err
	}
	return database.SetRevision(ctx, db.Revision{
		Miner: cmp.Or(old.Miner, latest.Miner, rand.Text()), Number: max(old.Number, latest.Revision) + 1, Lost: lost,
	})
}

// keepUploads saves the uploads of the sectors that the database knows. The miner deletes
// those when it takes the sector for finished, and they may be of an update that it has lost.
func (f *Finding) keepUploads() (kept []string, err error) {
	for _, ownDir := range f.evidence.ownDirs {
		uploads := slices.DeleteFunc(uploadsIn(ownDir), func(u upload) bool { return !has(f.Database.Numbers, uint64(u.number)) })
		if len(uploads) == 0 {
			continue
		}
		dir, err := os.MkdirTemp(ownDir, "kept-uploads-"+time.Now().Format(time.DateOnly)+"-")
		if err != nil {
			return nil, err
		}
		for _, u := range uploads {
			if err := keepPieces(u.dir, filepath.Join(dir, u.number.String())); err != nil {
				return nil, err
			}
		}
		if err := errors.Join(paths.Sync(dir), paths.Sync(ownDir)); err != nil {
			return nil, err
		}
		kept = append(kept, dir)
	}
	return kept, nil
}

func keepPieces(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		if isPiece, _ := filepath.Match(pieceFiles, entry.Name()); isPiece {
			if err := linkOrCopy(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
				return err
			}
		}
	}
	return paths.Sync(to)
}

// linkOrCopy copies only on a file system without hard links, such as some network mounts.
func linkOrCopy(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Sync(), target.Close())
}
