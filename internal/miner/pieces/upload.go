package pieces

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/zeebo/xxh3"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/timing"
)

// tidyInterval is the longest pause before an upload that could not be deleted is tried again.
const tidyInterval = 10 * time.Minute

// Upload returns once a piece is on disk and in the catalog.
func (c *Catalog) Upload(ctx context.Context, request api.PieceRequest, data io.Reader) (added api.AddedPiece, err error) {
	if request.URL != "" {
		return added, labelled(request, errors.New("an upload cannot have a URL"))
	}
	drafts, known, err := c.prepare(ctx, []api.PieceRequest{request})
	if err != nil {
		return added, err
	}
	// A stated CID or deal says nothing about the bytes. Only their checksum spares the transfer.
	p, twin := drafts[0], known.of(drafts[0])
	var damage error
	if p.ID != 0 && twin != nil && p.Origin != "" && p.Origin == twin.Origin {
		if damage = c.checkUpload(ctx, *twin, request.XXH128); damage == nil {
			return knownPiece(*twin, request), nil
		}
	}
	if err := c.receive(ctx, &p, request.XXH128, data); err != nil {
		return added, labelled(request, err)
	}
	var spare []db.Piece
	err = c.inTurn(c.lifetime, func(ctx context.Context) error {
		results, replaced, err := c.admit(ctx, []api.PieceRequest{request}, []db.Piece{p})
		if err != nil {
			return err // the file stays, since the database may have taken the piece after all
		}
		if added, spare = results[0], replaced; added.Known && replaced == nil {
			spare, damage = []db.Piece{p}, nil
			return c.checkSameSize(ctx, p, int64(added.ID))
		}
		return nil
	})
	if damage != nil {
		added.Notes = append(added.Notes, fmt.Sprintf("piece %d is repaired: %s", added.ID, damage))
	}
	for _, old := range spare {
		if old.Upload != "" && !c.deleteUpload(old, "the same piece has been uploaded again") {
			added.Notes = append(added.Notes, fmt.Sprintf("pieces/%s on path %s is no longer needed, and could not be deleted: delete it by hand", old.Upload, old.UploadPath))
		}
	}
	return added, labelled(request, err)
}

// checkUpload reads the upload of a piece that is not sealed yet, and fails unless that has a checksum.
func (c *Catalog) checkUpload(ctx context.Context, p db.Piece, checksum string) error {
	if state, _ := c.stateOf(p); state == api.PieceSealed {
		return nil
	}
	file, err := c.OpenUpload(ctx, p.ID)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })() // which ends the reading
	hash := xxh3.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if !hasChecksum(hash, checksum) {
		return errors.New("its upload was damaged")
	}
	return nil
}

func hasChecksum(hash *xxh3.Hasher, checksum string) bool {
	sum := hash.Sum128().Bytes()
	return strings.EqualFold(checksum, hex.EncodeToString(sum[:]))
}

// checkSameSize keeps a file from being taken for another that has its CID, and would be read back in its place.
func (c *Catalog) checkSameSize(ctx context.Context, p db.Piece, twinID int64) error {
	twin, err := c.entry(ctx, twinID)
	if err != nil || !isResized(twin, p) {
		return err
	}
	if _, view := c.stateOf(twin); twin.URL != "" && view != nil && !view.HasPassedAP() {
		return fmt.Errorf("piece %d has its CID, and is in sector %d with %s: add it again once that piece is rejected", twin.ID, twin.Sector, sizesOf(twin))
	}
	return fmt.Errorf("it differs from piece %d, %q, only in the zeros at its end, so both have one CID: `miner sectors seal` can store it", twin.ID, twin.Name)
}

// receive stores a piece's data, and fills in what that shows.
func (c *Catalog) receive(ctx context.Context, p *db.Piece, checksum string, data io.Reader) error {
	most := cmp.Or(p.Length, int64(cmp.Or(p.Size, abi.PaddedPieceSize(c.SectorSize)).Unpadded()))
	upload, err := c.awaitRoom(ctx, most)
	if err != nil {
		return err
	}
	defer upload.Release()
	hash, rest := xxh3.New(), &io.LimitedReader{R: data, N: most}
	info, err := writeAndCommit(upload, io.TeeReader(rest, hash), *p)
	if err != nil {
		return err
	}
	extra, err := io.CopyN(io.Discard, data, 1)
	length := most - rest.N
	switch {
	case extra > 0:
		return fmt.Errorf("it has more than the %d bytes that were expected, or that fit", most)
	case !errors.Is(err, io.EOF):
		return err
	case length == 0:
		return errors.New("it is empty")
	case length < p.Length:
		return fmt.Errorf("it ended after %d of %d bytes", length, p.Length)
	case checksum != "" && !hasChecksum(hash, checksum):
		return errors.New("it has arrived with another checksum than it was sent with: it changed while it was sent, or was damaged on its way")
	case p.CID != "" && p.CID != info.PieceCID.String():
		return fmt.Errorf("its bytes give the piece CID %s, not %s", info.PieceCID, p.CID)
	}
	p.CID, p.Length, p.Size = info.PieceCID.String(), length, info.Size
	p.Upload = fmt.Sprintf("t0%d-%s-%s", c.Actor, p.CID, strings.ToLower(rand.Text()[:8]))
	p.UploadPath, err = upload.Keep(p.Upload)
	return err
}

// writeAndCommit hashes the data as it comes. If its size is not known in advance, it must read the file again for that.
func writeAndCommit(upload *paths.Upload, data io.Reader, p db.Piece) (abi.PieceInfo, error) {
	if p.Size != 0 || p.Length != 0 {
		return piece.Commit(io.TeeReader(data, upload), cmp.Or(p.Size, piece.SizeFor(p.Length)).Unpadded())
	}
	length, err := io.Copy(upload, data)
	if err != nil {
		return abi.PieceInfo{}, err
	}
	written, err := os.Open(upload.Name())
	if err != nil {
		return abi.PieceInfo{}, err
	}
	defer written.Close()
	return piece.Commit(written, piece.SizeFor(length).Unpadded())
}

// awaitRoom holds the sender up while the path is full, and shows why in the summary.
func (c *Catalog) awaitRoom(ctx context.Context, bytes int64) (*paths.Upload, error) {
	var shown *string
	defer func() { c.uploadsWait.CompareAndSwap(shown, nil) }()
	for {
		upload, err := c.Paths.NewUpload(c.Path, bytes, c.SectorSize)
		if !errors.Is(err, sectorfile.ErrNoSpace) {
			return upload, err
		}
		if shown == nil {
			log.Warnw("an upload waits for room", "error", err)
		}
		shown = new(err.Error() + "; an upload is deleted once its sector is sealed, and `miner pieces flush` starts those that wait")
		c.uploadsWait.Store(shown)
		if !timing.Pause(ctx, passInterval) {
			return nil, ctx.Err()
		}
	}
}

// keepTidying tries again ever more rarely while an upload cannot be deleted, as on a path that is detached.
func (c *Catalog) keepTidying() {
	for ctx, pause := c.lifetime, tidyInterval; ctx.Err() == nil; {
		c.toTidy.Take()
		allGone, err := c.tidy(ctx)
		if err != nil && ctx.Err() == nil {
			log.Warnw("uploads that are no longer needed stay for now", "error", err)
		}
		if allGone && err == nil {
			pause = tidyInterval
		}
		select {
		case <-c.toTidy.Ready():
			pause = passInterval
		case <-time.After(pause):
			pause = min(2*pause, tidyInterval)
		case <-ctx.Done():
		}
	}
}

func (c *Catalog) tidy(ctx context.Context) (allGone bool, _ error) {
	allGone = true
	for _, state := range []api.PieceState{api.PieceSealed, api.PieceRemoved} {
		err := c.eachPage(ctx, db.PieceFilter{State: state, HasUpload: true}, func(page []db.Piece) error {
			gone, err := c.forgetUploads(ctx, page)
			allGone = allGone && gone
			return err
		})
		if err != nil {
			return false, err
		}
	}
	return allGone, nil
}

// whySpare is empty unless a piece has an upload that may go. For a sealed piece, the rule is that of `sectors seal`.
func (c *Catalog) whySpare(p db.Piece) string {
	switch view, absent := c.sectors.View(p.Sector); {
	case p.Upload == "":
	case p.State == api.PieceRemoved:
		return p.Reason
	case p.State == api.PieceSealed && absent == nil && view.CanSpareUpload():
		return "its sector is sealed"
	}
	return ""
}

// forgetUploads deletes those of some pieces' uploads that may go, and then their names.
func (c *Catalog) forgetUploads(ctx context.Context, pieces []db.Piece) (allGone bool, _ error) {
	var ids []int64
	allGone, deleted := true, map[string]bool{}
	for _, p := range pieces {
		switch reason := c.whySpare(p); {
		case reason == "" || ctx.Err() != nil:
		case c.deleteUpload(p, reason):
			ids, deleted[p.Upload] = append(ids, p.ID), true
		default:
			allGone = false
		}
	}
	return allGone, c.inTurn(ctx, func(ctx context.Context) error {
		return c.edit(ctx, ids, func(p *db.Piece) {
			if deleted[p.Upload] { // or it has been uploaded again meanwhile
				p.UploadPath, p.Upload = "", ""
			}
		})
	})
}

// deleteUpload reports whether the piece had one, which is now gone.
func (c *Catalog) deleteUpload(p db.Piece, reason string) bool {
	if p.Upload == "" {
		return false
	}
	if err := c.Paths.RemoveUpload(p.UploadPath, p.Upload); err != nil {
		log.Warnw("an upload cannot be deleted", "file", p.Upload, "error", err)
		return false
	}
	log.Infow("deleted the miner's copy of a piece", "file", p.Upload, "path", p.UploadPath, "reason", reason)
	return true
}
