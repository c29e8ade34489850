//go:build ffi

package ffi

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

// unsealing is one run of Unseal.
type unsealing struct {
	Sector
	size   abi.SectorSize
	ticket abi.SealRandomness
	commD  cid.Cid
	dir    string // for the layers and the decoded data
}

// Unseal puts a range of the sector's data into the unsealed file, unless that
// has it. Any range costs as much as the whole, so the whole is decoded and
// checked against commD: wrong bytes are never stored. Replicas and caches are only read.
//
// A sector with an Update is restored in full. If it has no Sealed file, its key is computed anew.
func Unseal(sector Sector, wanted storiface.Range, ticket abi.SealRandomness, commD cid.Cid) error {
	size, err := sector.ProofType.SectorSize()
	if err != nil {
		return err
	}
	if err := cmp.Or(checkLength("ticket", ticket), checkCommitment("CommD", commD, commDOf), checkRange(wanted, size)); err != nil {
		return err
	}
	if held, err := piece.Holds(sector.Unsealed, size, wanted.Offset, wanted.Size); err == nil && held {
		return os.RemoveAll(sector.scratchDir()) // which a run that was killed at its very end has left
	}
	return inScratch(sector, func(dir string) error {
		u := unsealing{Sector: sector, size: size, ticket: ticket, commD: commD, dir: dir}
		if sector.Update != "" {
			return u.fromUpdate()
		}
		return u.fromSealed(wanted)
	})
}

func checkRange(r storiface.Range, size abi.SectorSize) error {
	capacity := abi.PaddedPieceSize(size).Unpadded()
	if r.Size == 0 || r.Offset > capacity || r.Size > capacity-r.Offset {
		return fmt.Errorf("%d bytes at offset %d are not a range of the sector, which holds %d", r.Size, r.Offset, capacity)
	}
	return nil
}

func (u unsealing) fromSealed(wanted storiface.Range) error {
	if err := checkSize(storiface.FTSealed, u.Sealed, int64(u.size)); err != nil {
		return err
	}
	path := filepath.Join(u.dir, "data")
	if err := u.decode(path); err != nil {
		return diagnose(err, func() error { return probeKey(u.Sector, u.size) })
	}
	data, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = data.Close() }()
	if err := checkCommD(data, u.size, u.commD); err != nil {
		return blame(storiface.FTSealed, fmt.Errorf("%s is damaged, or was sealed under another ticket: %w", u.Sealed, err))
	}
	return piece.Fill(u.Unsealed, u.size, wanted, func(offset int64) io.Reader {
		return io.NewSectionReader(data, offset, int64(u.size))
	})
}

func (u unsealing) decode(path string) error {
	if u.native() {
		return u.decodeNatively(path)
	}
	return u.label(func() error { return u.decodeSealed(path) })
}

// decodeSealed writes unpadded data. After an error the library has closed
// both files, so nothing may be opened before we close them too.
func (u unsealing) decodeSealed(path string) error {
	sealed, err := os.Open(u.Sealed)
	if err != nil {
		return err
	}
	defer func() { _ = sealed.Close() }()
	data, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { _ = data.Close() }()
	return ffi.Unseal(u.ProofType, u.dir, sealed, data, u.ID.Number, u.ID.Miner, u.ticket, u.commD)
}

func (u unsealing) fromUpdate() error {
	kind, err := u.ProofType.RegisteredUpdateProof()
	if err != nil {
		return err
	}
	if err := checkSize(storiface.FTUpdate, u.Update, int64(u.size)); err != nil {
		return err
	}
	if err := checkCache(storiface.FTCache, u.Cache, u.size); err != nil {
		return err
	}
	key, err := u.key()
	if err != nil {
		return err
	}
	path := filepath.Join(u.dir, "data")
	if err := allocate(path, u.size); err != nil {
		return err
	}
	if err = ffi.SectorUpdate.DecodeFrom(kind, path, u.Update, key, u.Cache, u.commD); err == nil {
		err = checkData(path, u.size, u.commD)
	}
	if err != nil {
		err = blame(storiface.FTUpdate, fmt.Errorf("decoding %s: %w", u.Update, err))
		return diagnose(err, func() error { return probeKey(u.Sector, u.size) })
	}
	data, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = data.Close() }()
	whole := storiface.Range{Size: abi.PaddedPieceSize(u.size).Unpadded()}
	return piece.Fill(u.Unsealed, u.size, whole, func(int64) io.Reader { return piece.Unpad(data) })
}

// key returns the sealed file or, as the sector was empty, its last layer.
func (u unsealing) key() (path string, err error) {
	if u.Sealed != "" {
		return u.Sealed, checkSize(storiface.FTSealed, u.Sealed, int64(u.size))
	}
	empty, err := piece.Commit(piece.Zeros(0), abi.PaddedPieceSize(u.size).Unpadded())
	if err != nil {
		return "", err
	}
	emptyRoot, err := commDOf(empty.PieceCID)
	if err != nil {
		return "", err
	}
	if u.native() {
		return u.keyNatively(emptyRoot)
	}
	replicaID, err := u.ProofType.ReplicaId(u.ID.Miner, u.ID.Number, u.ticket, emptyRoot)
	if err != nil {
		return "", err
	}
	layers := layerFiles(u.size)
	return filepath.Join(u.dir, layers[len(layers)-1]), u.label(func() error { return ffi.GenerateSDR(u.ProofType, u.dir, replicaID) })
}
