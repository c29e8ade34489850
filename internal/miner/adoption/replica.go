package adoption

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/storiface"
)

const (
	nodeSize = 32
	// sampleSize is how many nodes of a replica are followed up to its CommR. A Window PoSt takes 10.
	sampleSize = 64
)

// A mismatch is a file's fault, and not that of its host or the network.
type mismatch struct{ error }

func filesOf(isUpdate bool) (replica, cache storiface.SectorFileType) {
	if isUpdate {
		return storiface.FTUpdate, storiface.FTUpdateCache
	}
	return storiface.FTSealed, storiface.FTCache
}

// takeAsLost has the replica count as stored and missing. The files under its name may be another sector's, so they are foreign.
func (t *trial) takeAsLost(cause error) {
	replica, cache := filesOf(t.description.Update != nil)
	t.record.Stored |= replica | cache
	if sum := t.description.Latest().Checksum; sum != "" {
		t.record.Checksums[replica] = sum
	}
	t.record.Custody.Foreign = map[storiface.PathID]storiface.SectorFileType{}
	for _, id := range t.holders(replica|cache, "") {
		t.record.Custody.Foreign[id] = t.files[id] & (replica | cache)
		t.files[id] &^= replica | cache
	}
	t.leftOut = append(t.leftOut, fmt.Sprintf("its replica, which `miner sectors rebuild %d` makes again: %v", t.record.Number, cause))
}

// takeReplica takes the first replica and cache that answer challenges under a CommR, and returns the replica's path.
func (t *trial) takeReplica(ctx context.Context, want storiface.Replica, isUpdate bool) (storiface.PathID, error) {
	replica, cache := filesOf(isUpdate)
	var problems []error
	for _, withReplica := range t.holders(replica, "") {
		for _, withCache := range t.holders(cache, withReplica) {
			err := t.prove(ctx, want.CommR, isUpdate, withReplica, withCache)
			if err == nil {
				err = t.take(ctx, replica, withReplica, want.Checksum)
			}
			if err == nil {
				return withReplica, t.take(ctx, cache, withCache, "")
			}
			if _, wrong := errors.AsType[mismatch](err); !wrong {
				return "", err
			}
			problems = append(problems, err)
		}
	}
	if problems == nil {
		return "", mismatch{fmt.Errorf("no long-term paths in reach have both its %s and its %s file", replica, cache)}
	}
	return "", mismatch{oneline.Join(problems...)}
}

func (t *trial) prove(ctx context.Context, commR string, isUpdate bool, withReplica, withCache storiface.PathID) error {
	sealed, _ := cid.Decode(commR) // the description has been checked
	proofType, err := t.record.ProofType.RegisteredWindowPoStProof()
	if err != nil {
		return err
	}
	challenge := storiface.PostSectorChallenge{
		SealProof: t.record.ProofType, SectorNumber: t.record.Number, SealedCID: sealed, Challenge: sample(t.SectorSize), Update: isUpdate,
	}
	host, err := t.HostOf(withReplica)
	if err == nil {
		err = host.StoredProve(ctx, storiface.StoredProof{Miner: t.Actor, Sector: challenge, ProofType: proofType, Replica: withReplica, Cache: withCache})
	}
	if err == nil || errors.Is(err, api.ErrUnreachable) || ctx.Err() != nil {
		return err
	}
	return mismatch{fmt.Errorf("the replica on path %s does not match CommR %s: %w", withReplica, commR, err)}
}

// sample picks a node from each of some equal stretches of a sector.
func sample(size abi.SectorSize) []uint64 {
	stretch := uint64(size) / nodeSize / sampleSize
	nodes := make([]uint64, sampleSize)
	for i := range nodes {
		nodes[i] = uint64(i)*stretch + rand.Uint64N(stretch)
	}
	return nodes
}
