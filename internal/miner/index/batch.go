package index

import (
	"context"
	"fmt"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// parallelDeclarations lets the declarations of a batch that must be stored share commits.
const parallelDeclarations = 16

// WithDeclare returns an index's methods with every declaration, single or in a batch, going through declare.
func WithDeclare(methods api.Index, declare func(context.Context, storiface.PathID, abi.SectorID, storiface.SectorFileType, bool) error) api.Index {
	methods.StorageDeclareSector = declare
	methods.StorageDeclareSectors = func(ctx context.Context, id storiface.PathID, batch []storiface.Decl, primary bool) error {
		if len(batch) > api.MaxDeclarations {
			return fmt.Errorf("the batch has %d declarations, and the limit is %d", len(batch), api.MaxDeclarations)
		}
		var group errgroup.Group
		for share := range slices.Chunk(batch, len(batch)/parallelDeclarations+1) {
			group.Go(func() (first error) {
				for _, decl := range share {
					if err := declare(ctx, id, decl.SectorID, decl.SectorFileType, primary); err != nil && first == nil {
						first = fmt.Errorf("%s: %w", storiface.SectorName(decl.SectorID), err)
					}
				}
				return first
			})
		}
		return group.Wait()
	}
	return methods
}
