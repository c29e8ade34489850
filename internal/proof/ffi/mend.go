//go:build ffi

package ffi

import (
	"context"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/internal/proof/emptytree"
)

// mendingTree runs a repeatable step that reads tree-d. If that fails for an empty sector whose
// shared tree is damaged, the sector gets a whole one, and the step runs again.
// One bad block would otherwise cost every sector that has the tree its PC1.
func (s Sector) mendingTree(size abi.SectorSize, commD cid.Cid, step func() error) error {
	stepErr := step()
	if stepErr == nil || isMachineFault(stepErr) {
		return stepErr
	}
	tree := emptytree.Of(size)
	if root, err := commDOf(commD); err != nil || [nodeSize]byte(root) != tree.Root() {
		return stepErr
	}
	switch mended, err := tree.Mend(context.Background(), s.Cache, s.EmptyTree); {
	case err != nil:
		return err
	case !mended:
		return stepErr
	}
	return step()
}
