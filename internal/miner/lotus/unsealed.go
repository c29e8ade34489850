package lotus

import (
	"context"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// Index is as much of lotus-miner's index as it takes to find a sector's files on its hosts.
func (c *Client) Index() *api.Index {
	return &api.Index{
		StorageFindSector: func(ctx context.Context, id abi.SectorID, files storiface.SectorFileType, size abi.SectorSize, allowFetch bool) ([]storiface.SectorStorageInfo, error) {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			found, err := c.miner.StorageFindSector(ctx, id, files, size, allowFetch)
			return found, minerError(err)
		},
	}
}

// Unseal returns once lotus-miner has an unsealed copy of all of a sector, which takes as long as PC1.
func (c *Client) Unseal(ctx context.Context, sector storiface.SectorRef, ticket []byte, commD cid.Cid) error {
	return minerError(c.miner.SectorsUnsealPiece(ctx, sector, 0, abi.PaddedPieceSize(c.sectorSize).Unpadded(), ticket, &commD))
}
