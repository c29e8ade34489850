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

// tidyInterval is how often an upload that could not be deleted is tried again.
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
	p := drafts[0]
	if twin := known.of(p); p.ID != 0 && twin != nil {
		return api.AddedPiece{ID: api.PieceID(twin.ID), PieceCID: twin.CID, Name: twin.Name, Known: true}, nil
	}
	if err := c.receive(ctx, &p, request.XXH128, data); err != nil {
		return added, labelled(request, err)
	}
	var spare []db.Piece
	err = c.inTurn(c.lifetime, func(ctx context.Context) error {
		results, replaced, err := c.admit(ctx, []db.Piece{p})
		if err != nil {
			return err // the file stays, since the database may have taken the piece after all
		}
		if added, spare = results[0], replaced; added.Known {
			spare = []db.Piece{p}
			return c.checkSameLength(ctx, p, int64(added.ID))
		}
		return nil
	})
	for _, old := range spare {
		c.deleteUpload(old, "the same piece has been uploaded again")
	}
	return added, labelled(request, err)
}

// checkSameLength keeps a file from being taken for another that has its CID, and would be read back in its place.
func (c *Catalog) checkSameLength(ctx context.Context, p db.Piece, twinID int64) error {
	twin, err := c.entry(ctx, twinID)
	if err == nil && twin.Length != p.Length && twin.Length != 0 {
		err = fmt.Errorf("it differs from piece %d, %q, only in the zeros at its end, so both have one CID: `miner sectors seal` can store it", twin.ID, twin.Name)
	}
	return err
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
	length, sum := most-rest.N, hash.Sum128().Bytes()
	switch {
	case extra > 0:
		return fmt.Errorf("it has more than the %d bytes that were expected, or that fit", most)
	case !errors.Is(err, io.EOF):
		return err
	case length == 0:
		return errors.New("it is empty")
	case length < p.Length:
		return fmt.Errorf("it ended after %d of %d bytes", length, p.Length)
	case checksum != "" && !strings.EqualFold(checksum, hex.EncodeToString(sum[:])):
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

// keepTidying deletes the uploads of sealed pieces, by the rule for those of `sectors seal`.
func (c *Catalog) keepTidying() {
	for ctx := c.lifetime; ctx.Err() == nil; {
		c.toTidy.Take()
		err := c.eachPage(ctx, db.PieceFilter{State: api.PieceSealed, HasUpload: true}, func(page []db.Piece) error {
			return c.forgetUploads(ctx, page, "its sector is sealed", func(p db.Piece) bool {
				view, removed := c.sectors.View(p.Sector)
				return removed == nil && view.CanSpareUpload() && ctx.Err() == nil
			})
		})
		if err != nil && ctx.Err() == nil {
			log.Warnw("uploads of sealed pieces stay for now", "error", err)
		}
		select {
		case <-c.toTidy.Ready():
		case <-time.After(tidyInterval):
		case <-ctx.Done():
		}
	}
}

// forgetUploads deletes those of some pieces' uploads that may go, and then their names.
func (c *Catalog) forgetUploads(ctx context.Context, pieces []db.Piece, reason string, mayGo func(db.Piece) bool) error {
	var ids []int64
	deleted := map[string]bool{}
	for _, p := range pieces {
		if mayGo(p) && c.deleteUpload(p, reason) {
			ids, deleted[p.Upload] = append(ids, p.ID), true
		}
	}
	return c.inTurn(ctx, func(ctx context.Context) error {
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
