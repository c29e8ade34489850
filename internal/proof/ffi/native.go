//go:build ffi

package ffi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/storiface"
)

// native reports whether the native engine labels the sector.
func (s Sector) native() bool { return s.Native != nil && sdr.Covers(s.ProofType) }

// prepareDir empties a directory for layers, unless the native engine may go on from those in it.
func (s Sector) prepareDir(dir string) error {
	if s.native() && sdr.Begun(dir) {
		return nil
	}
	return emptyDir(dir)
}

// labelNatively is not cancelled: like a call of the library, it ends with its process.
func (s Sector) labelNatively(replica sdr.ReplicaID, dir string) (layers sdr.Layers, err error) {
	err = pinned(s.Cores, func() (err error) {
		layers, err = s.Native.Label(context.Background(), s.ProofType, replica, dir)
		return err
	})
	return layers, err
}

func (s Sector) preCommit1Natively(size abi.SectorSize, ticket abi.SealRandomness, pieces []abi.PieceInfo) ([]byte, error) {
	commD, err := ffi.GenerateUnsealedCID(s.ProofType, pieces)
	if err != nil {
		return nil, err
	}
	want, err := commDOf(commD)
	if err != nil {
		return nil, err
	}
	root, err := sdr.WriteTreeD(context.Background(), size, s.Unsealed, s.Sealed, s.Cache, s.EmptyTree)
	if err == nil && root != [nodeSize]byte(want) {
		err = fmt.Errorf("tree-d does not have the pieces' CommD %s", commD)
	}
	if err != nil {
		return nil, diagnose(err, func() error { return checkUnsealed(s, size, pieces) })
	}
	layers, err := s.labelNatively(sdr.ReplicaIDOf(s.ProofType, s.ID, ticket, root), s.Cache)
	if err != nil {
		return nil, err
	}
	output, err := sdr.Output(s.ProofType, s.Cache, root)
	if err != nil {
		return nil, err
	}
	return withField(output, layerSumsKey, layers.Sums)
}

// keyNatively makes the layers for a CommD, and returns the path of the last.
func (u unsealing) keyNatively(commD []byte) (string, error) {
	_, err := u.labelNatively(sdr.ReplicaIDOf(u.ProofType, u.ID, u.ticket, [nodeSize]byte(commD)), u.dir)
	return filepath.Join(u.dir, sdr.LayerName(sdr.LayerCount(u.size))), err
}

// decodeNatively writes unpadded data, as decodeSealed does.
func (u unsealing) decodeNatively(path string) error {
	commD, err := commDOf(u.commD)
	if err != nil {
		return err
	}
	keyPath, err := u.keyNatively(commD)
	if err != nil {
		return err
	}
	key, err := os.Open(keyPath)
	if err != nil {
		return err
	}
	defer func() { _ = key.Close() }()
	sealed, err := os.Open(u.Sealed)
	if err != nil {
		return blame(storiface.FTSealed, err)
	}
	defer func() { _ = sealed.Close() }()
	data, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{data}, piece.Unpad(sdr.Decode(sealed, key)), make([]byte, layerReadSize))
	return errors.Join(err, data.Close())
}
