package api

import (
	"context"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Trash is the part of the miner's API that concerns what was deleted from the
// cluster's long-term paths. All of it is an extension.
type Trash struct {
	// TrashList asks every worker that is in reach.
	TrashList func(ctx context.Context) (TrashListing, error) `roles:"read"`
	// TrashRestore puts back the latest copy of each file that a sector lacks, and
	// returns those. A sealed sector that was removed is Sealed again.
	TrashRestore func(ctx context.Context, number abi.SectorNumber) ([]storiface.TrashedFile, error)
	// TrashEmpty deletes these sectors' trash for good, or with no number all trash. It returns what it deleted.
	TrashEmpty func(ctx context.Context, numbers []abi.SectorNumber) (TrashListing, error)
}

// A TrashListing is sorted by sector, and then oldest first.
type TrashListing struct {
	Files []storiface.TrashedFile
	// Unanswered names the workers whose trash is not known.
	Unanswered []string
}
