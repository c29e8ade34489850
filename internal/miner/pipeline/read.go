package pipeline

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

// ReadPiece gives use one of a sector's files and its length: from the miner's
// own copy until the sector is sealed, and then from its unsealed file.
func (p *Pipeline) ReadPiece(ctx context.Context, number abi.SectorNumber, index int, use func(data io.Reader, length int64)) error {
	view, err := p.views.get(number)
	if err != nil {
		return err
	}
	files := view.DataPieces()
	if index < 0 || index >= len(files) {
		return fmt.Errorf("sector %d has no piece %d: it holds %d, counted from 0", number, index, len(files))
	}
	wanted := files[index]
	if staged, err := p.staging.open(number, wanted); err == nil {
		defer staged.Close()
		use(staged, wanted.Length)
		return nil
	}

	isUnsealed := func(held storiface.SectorFileType) bool { return held.Has(storiface.FTUnsealed) }
	if !slices.ContainsFunc(slices.Collect(maps.Values(p.Index.Holders(p.id(number)))), isUnsealed) {
		return fmt.Errorf("sector %d has no unsealed copy in reach: `miner sectors unseal %[1]d` makes one", number)
	}
	unlock, err := p.Index.Lock(ctx, p.id(number), storiface.FTUnsealed, storiface.FTNone)
	if err != nil {
		return err
	}
	defer unlock()
	url, err := p.Remote.FindUnsealed(ctx, p.ref(view.Record), wanted.Offset, wanted.Size)
	if err != nil {
		return err
	}
	padded, err := p.Remote.OpenRange(ctx, url, int64(wanted.Offset), int64(wanted.Size))
	if err != nil {
		return err
	}
	defer padded.Close()
	use(io.LimitReader(piece.Unpad(padded), wanted.Length), wanted.Length)
	return nil
}
