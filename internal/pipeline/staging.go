package pipeline

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/renameio/v2"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/internal/piece"
	"github.com/sealyard/sealyard/internal/storage"
	"github.com/sealyard/sealyard/internal/store"
)

// staging has a directory for each sector that is being sealed or updated, with its
// files as they were uploaded and the output of C1 or PR1. With them the miner
// can start again from nothing.
type staging struct {
	root string
	// held fails once another miner has taken over, and with it the directory.
	held func() error
}

const (
	uploadPrefix = "upload-"
	vanillaFile  = "commit1"
)

var errNoVanilla = errors.New("the output of the step before is missing from the miner's repo")

func (s staging) dir(number abi.SectorNumber) string {
	return filepath.Join(s.root, number.String())
}

func pieceFile(p store.Piece) string { return fmt.Sprintf("piece-at-%d", p.Offset) }

// tidy deletes what a miner that was killed has left half done.
func (s staging) tidy(sectors []store.Sector) error {
	if err := os.MkdirAll(s.root, 0o700); err != nil {
		return err
	}
	finished := map[string]bool{}
	for _, sector := range sectors {
		finished[sector.Number.String()] = sector.Step == store.StepSealed || sector.Step == store.StepRemoved
	}
	entries, err := os.ReadDir(s.root)
	for _, entry := range entries {
		if name := entry.Name(); finished[name] || strings.HasPrefix(name, uploadPrefix) {
			err = errors.Join(err, s.removeAll(filepath.Join(s.root, name)))
		}
	}
	return err
}

// upload splits a stream into the pieces' files, in a directory that has no sector
// yet. It gives each its CID, by which every later copy is checked.
func (s staging) upload(pieces []store.Piece, data io.Reader) (dir string, err error) {
	if dir, err = os.MkdirTemp(s.root, uploadPrefix); err != nil {
		return "", err
	}
	for i, p := range pieces {
		if p.Length == 0 {
			continue
		}
		if pieces[i].CID, err = receive(filepath.Join(dir, pieceFile(p)), data, p); err != nil {
			return dir, fmt.Errorf("receiving %q: %w", p.Name, err)
		}
	}
	if extra, _ := io.CopyN(io.Discard, data, 1); extra > 0 {
		return dir, errors.New("there is more data than the files' sizes: did one grow while it was sent?")
	}
	return dir, storage.Sync(dir)
}

func receive(path string, data io.Reader, p store.Piece) (cid.Cid, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return cid.Undef, err
	}
	defer file.Close()
	rest := &io.LimitedReader{R: data, N: p.Length}
	info, err := piece.Commit(io.TeeReader(rest, file), p.Size.Unpadded())
	switch {
	case err != nil:
		return cid.Undef, err
	case rest.N > 0:
		return cid.Undef, fmt.Errorf("it ended after %d of %d bytes", p.Length-rest.N, p.Length)
	}
	return info.PieceCID, file.Sync()
}

// adopt gives an upload to a sector whose number is unused.
func (s staging) adopt(upload string, number abi.SectorNumber) error {
	if err := s.remove(number); err != nil {
		return err
	}
	if err := os.Rename(upload, s.dir(number)); err != nil {
		return err
	}
	return storage.Sync(s.root)
}

func (s staging) remove(number abi.SectorNumber) error { return s.removeAll(s.dir(number)) }

func (s staging) removeAll(dir string) error {
	if err := s.held(); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

func (s staging) open(number abi.SectorNumber, p store.Piece) (*os.File, error) {
	return os.Open(filepath.Join(s.dir(number), pieceFile(p)))
}

func (s staging) has(number abi.SectorNumber, p store.Piece) bool {
	_, err := os.Stat(filepath.Join(s.dir(number), pieceFile(p)))
	return err == nil
}

// openPadded streams a piece at its full size, with zeros after its file.
func (s staging) openPadded(number abi.SectorNumber, p store.Piece) (data io.Reader, closeData func(), err error) {
	zeros := piece.Zeros(int64(p.Size.Unpadded()) - p.Length)
	if p.Length == 0 {
		return zeros, func() {}, nil
	}
	file, err := s.open(number, p)
	if err != nil {
		return nil, nil, fmt.Errorf("the miner's copy of %q: %w", p.Name, err)
	}
	return io.MultiReader(file, zeros), func() { _ = file.Close() }, nil
}

func (s staging) writeVanilla(number abi.SectorNumber, output []byte) error {
	if err := s.held(); err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir(number), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(s.dir(number), vanillaFile), output, 0o600)
}

func (s staging) hasVanilla(number abi.SectorNumber) bool {
	_, err := os.Stat(filepath.Join(s.dir(number), vanillaFile))
	return err == nil
}

func (s staging) readVanilla(number abi.SectorNumber) ([]byte, error) {
	output, err := os.ReadFile(filepath.Join(s.dir(number), vanillaFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoVanilla
	}
	return output, err
}
