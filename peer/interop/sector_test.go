package interop

import (
	"bytes"
	"context"
	"io"
	"testing"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/storage/pipeline/lib/nullreader"
	"github.com/filecoin-project/lotus/storage/sealer"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/peer/lotusminer"
	"github.com/sealyard/sealyard/peer/rig"
)

const (
	sectorSize  abi.SectorSize = 2 << 10
	sealProof                  = abi.RegisteredSealProof_StackedDrg2KiBV1_1
	updateProof                = abi.RegisteredUpdateProof_StackedDrg2KiBV1
	windowProof                = abi.RegisteredPoStProof_StackedDrgWindow2KiBV1_1

	// halfSector is the unpadded size of the data in a test's sector. The rest is zeros.
	halfSector = 1016
)

var (
	ticket = bytes.Repeat([]byte{0x1a}, 32)
	seed   = bytes.Repeat([]byte{0x2b}, 32)
)

// A sector is taken through Lotus's manager by the calls that lotus-miner's state machine makes.
type sector struct {
	t     *testing.T
	site  *rig.Site
	miner *lotusminer.Miner

	ref        storiface.SectorRef
	data       []byte
	pieces     []abi.PieceInfo
	preCommit1 []byte
	cids       storiface.SectorCids
	// updated is set by update.
	updated *storiface.ReplicaUpdateOut
}

func newSector(t *testing.T, site *rig.Site, miner *lotusminer.Miner, number abi.SectorNumber) *sector {
	return &sector{t: t, site: site, miner: miner, ref: storiface.SectorRef{ID: abi.SectorID{Miner: rig.Actor, Number: number}, ProofType: sealProof}}
}

func (s *sector) must(err error) {
	s.t.Helper()
	rig.Must(s.t, err)
}

func (s *sector) addPiece(size abi.UnpaddedPieceSize, data io.Reader) {
	s.t.Helper()
	var existing []abi.UnpaddedPieceSize
	for _, piece := range s.pieces {
		existing = append(existing, piece.Size.Unpadded())
	}
	piece, err := s.miner.AddPiece(s.site.Context(), s.ref, existing, size, data)
	s.must(err)
	s.pieces = append(s.pieces, piece)
}

func (s *sector) addData() {
	s.t.Helper()
	s.data, s.pieces = s.site.File("data", halfSector), nil
	s.addPiece(halfSector, bytes.NewReader(s.data))
	s.addPiece(halfSector, nullreader.NewNullReader(halfSector))
}

func (s *sector) addZeros() {
	s.t.Helper()
	s.addPiece(2*halfSector, nullreader.NewNullReader(2*halfSector))
}

func (s *sector) startPreCommit1() <-chan error {
	ended := make(chan error, 1)
	go func() {
		var err error
		s.preCommit1, err = s.miner.SealPreCommit1(s.site.Context(), s.ref, ticket, s.pieces)
		ended <- err
	}()
	return ended
}

func (s *sector) runPreCommit1() {
	s.t.Helper()
	s.must(<-s.startPreCommit1())
}

func (s *sector) runPreCommit2() {
	s.t.Helper()
	var err error
	s.cids, err = s.miner.SealPreCommit2(s.site.Context(), s.ref, s.preCommit1)
	s.must(err)
}

// runCommit1 fails for a sector that is not what its commitments say.
func (s *sector) runCommit1() []byte {
	s.t.Helper()
	output, err := s.miner.SealCommit1(s.site.Context(), s.ref, ticket, seed, s.pieces, s.cids)
	s.must(err)
	return output
}

func (s *sector) finalize(keep ...storiface.Range) {
	s.t.Helper()
	s.must(s.miner.ReleaseUnsealed(s.site.Context(), s.ref, keep))
	s.must(s.miner.FinalizeSector(s.site.Context(), s.ref))
}

// seal leaves out C2, of which no later step has any need, and keeps no unsealed copy.
func (s *sector) seal() {
	s.t.Helper()
	s.runPreCommit1()
	s.runPreCommit2()
	s.runCommit1()
	s.finalize()
}

// update puts data into a sector of zeros, and returns PR1's proofs.
func (s *sector) update() [][]byte {
	s.t.Helper()
	s.addData()
	updated, err := s.miner.ReplicaUpdate(s.site.Context(), s.ref, s.pieces)
	s.must(err)
	s.updated = &updated
	vanilla, err := s.miner.ProveReplicaUpdate1(s.site.Context(), s.ref, s.cids.Sealed, updated.NewSealed, updated.NewUnsealed)
	s.must(err)
	return vanilla
}

func (s *sector) finalizeUpdate() {
	s.t.Helper()
	s.must(s.miner.ReleaseUnsealed(s.site.Context(), s.ref, nil))
	s.must(s.miner.FinalizeReplicaUpdate(s.site.Context(), s.ref))
}

// current is what the chain would hold.
func (s *sector) current() storiface.SectorCids {
	if s.updated != nil {
		return storiface.SectorCids{Sealed: s.updated.NewSealed, Unsealed: s.updated.NewUnsealed}
	}
	return s.cids
}

// challenge is that of a Window PoSt whose randomness is seed.
func (s *sector) challenge() storiface.PostSectorChallenge {
	s.t.Helper()
	number := s.ref.ID.Number
	drawn, err := ffi.GeneratePoStFallbackSectorChallenges(windowProof, rig.Actor, seed, []abi.SectorNumber{number})
	s.must(err)
	return storiface.PostSectorChallenge{SealProof: sealProof, SectorNumber: number, SealedCID: s.cids.Sealed, Challenge: drawn.Challenges[number]}
}

// fault is the check that lotus-miner makes before each Window PoSt. It is empty for a provable sector.
func (s *sector) fault() string {
	s.t.Helper()
	// The check does not wait for a lock, and the last step gives up its own in the background.
	ctx, unlock := context.WithCancel(s.site.Context())
	defer unlock()
	s.must(s.miner.Index.StorageLock(ctx, s.ref.ID, storiface.FTAll, storiface.FTNone))
	faults, err := s.miner.CheckProvable(ctx, windowProof, []storiface.SectorRef{s.ref},
		func(context.Context, abi.SectorID) (cid.Cid, bool, error) {
			return s.current().Sealed, s.updated != nil, nil
		})
	s.must(err)
	return faults[s.ref.ID]
}

func (s *sector) expectProvable() {
	s.t.Helper()
	if fault := s.fault(); fault != "" {
		s.t.Errorf("Lotus cannot prove sector %d: %s", s.ref.ID.Number, fault)
	}
}

// expectData reads the first piece as a retrieval does, which unseals it if need be.
func (s *sector) expectData(wantUnsealing bool) {
	s.t.Helper()
	provider := sealer.NewPieceProvider(s.miner.Remote, s.miner.Index, s.miner.Manager)
	reader, unsealed, err := provider.ReadPiece(s.site.Context(), s.ref, 0, halfSector, ticket, s.current().Unsealed)
	s.must(err)
	defer reader.Close()
	got, err := io.ReadAll(reader)
	s.must(err)
	if !bytes.Equal(got, s.data) || unsealed != wantUnsealing {
		s.t.Errorf("read %d bytes (the original ones: %t), by unsealing: %t", len(got), bytes.Equal(got, s.data), unsealed)
	}
}

func (s *sector) expectFiles(want ...string) {
	s.t.Helper()
	expectList(s.t, s.site.FilesOf(s.ref.ID.Number), want...)
}
