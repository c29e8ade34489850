package pipeline

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/renameio/v2"
	"github.com/google/uuid"
	"github.com/ipfs/go-cid"
	"github.com/zeebo/xxh3"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/internal/proof/piece"
)

// staging has a directory for each sector that is being sealed or updated, with its
// files as they were uploaded and the output of C1 or PR1. With them the miner
// can start again from nothing.
type staging struct {
	root string
	// held fails once another miner has taken over, and with it the directory.
	held     func() error
	makeRoom func(dir string, bytes int64)
}

const (
	uploadPrefix    = "upload-"
	unclaimedPrefix = "unclaimed-"
	piecePrefix     = "piece-at-"
	vanillaFile     = "commit1"
	// pendingFile marks an upload until its sector is stored. Its sender has not been told that it has arrived.
	pendingFile = "pending"
)

func (s staging) dir(number abi.SectorNumber) string {
	return filepath.Join(s.root, number.String())
}

func pieceFile(p sector.Piece) string { return fmt.Sprint(piecePrefix, p.Offset) }

// tidy deletes what a miner that was killed has left half done.
func (s staging) tidy(sectors []sector.Record) error {
	if err := os.MkdirAll(s.root, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.root)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), uploadPrefix) {
			err = errors.Join(err, s.removeAll(filepath.Join(s.root, entry.Name())))
		}
		number, numbered := numberOf(entry)
		at, known := slices.BinarySearchFunc(sectors, number, func(s sector.Record, n abi.SectorNumber) int { return cmp.Compare(s.Number, n) })
		switch {
		case !numbered:
		case !known && s.isPending(number):
			err = errors.Join(err, s.remove(number))
		case !known || !sectors[at].CanSpareUpload():
		case sectors[at].Step == sector.StepSealed && !sectors[at].HasData():
			err = errors.Join(err, s.setAside(number)) // the data of an update that the database has lost
		default:
			err = errors.Join(err, s.remove(number))
		}
	}
	return err
}

func numberOf(entry fs.DirEntry) (_ abi.SectorNumber, ok bool) {
	number, err := strconv.ParseUint(entry.Name(), 10, 63)
	return abi.SectorNumber(number), err == nil
}

// vacate frees the directories of sectors whose numbers, which are sorted, are about to be given out.
func (s staging) vacate(numbers []abi.SectorNumber) error {
	entries, err := os.ReadDir(s.root)
	for _, entry := range entries {
		number, numbered := numberOf(entry)
		if _, taken := slices.BinarySearch(numbers, number); numbered && taken {
			err = errors.Join(err, s.setAside(number))
		}
	}
	return err
}

// setAside frees a directory that the database knows no use for. An upload that
// was acknowledged may be its sender's only copy, so that is renamed and kept.
func (s staging) setAside(number abi.SectorNumber) error {
	hasPieces, err := s.hasPieces(number)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err := cmp.Or(err, s.held()); err != nil {
		return err
	}
	if s.isPending(number) || !hasPieces {
		return s.remove(number)
	}
	kept := filepath.Join(s.root, fmt.Sprintf("%s%d-%d", unclaimedPrefix, number, time.Now().UnixNano()))
	log.Warnw("keeping an upload that the database does not know: seal it again, or delete it", "sector", number, "dir", kept)
	return os.Rename(s.dir(number), kept)
}

func (s staging) hasPieces(number abi.SectorNumber) (bool, error) {
	entries, err := os.ReadDir(s.dir(number))
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), piecePrefix) }), err
}

func (s staging) isPending(number abi.SectorNumber) bool {
	_, err := os.Stat(filepath.Join(s.dir(number), pendingFile))
	return err == nil
}

// upload splits a stream into the pieces' files, in a directory that has no sector
// yet. It gives each its CID, by which every later copy is checked.
func (s staging) upload(pieces []sector.Piece, files []api.File, data io.Reader) (dir string, err error) {
	if s.makeRoom != nil {
		var bytes int64
		for _, file := range files {
			bytes += file.Size
		}
		s.makeRoom(s.root, bytes)
	}
	if dir, err = os.MkdirTemp(s.root, uploadPrefix); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(dir, pendingFile), nil, 0o600); err != nil {
		return dir, err
	}
	for i, p := range pieces {
		if p.Length == 0 {
			continue
		}
		hash := xxh3.New()
		if pieces[i].CID, err = receive(filepath.Join(dir, pieceFile(p)), io.TeeReader(data, hash), p); err != nil {
			return dir, fmt.Errorf("receiving %q: %w", p.Name, err)
		}
		// The pieces are in the order of the files.
		if sent, got := files[0].XXH128, hash.Sum128().Bytes(); sent != "" && !strings.EqualFold(sent, hex.EncodeToString(got[:])) {
			return dir, fmt.Errorf("%q has arrived with another checksum than it was sent with: it changed while it was sent, or was damaged on its way", p.Name)
		}
		files = files[1:]
	}
	if extra, _ := io.CopyN(io.Discard, data, 1); extra > 0 {
		return dir, errors.New("there is more data than the files' sizes: did one grow while it was sent?")
	}
	return dir, paths.Sync(dir)
}

// place gives a file of an upload the name of the piece that it has turned out to be.
func (staging) place(upload string, sent, as sector.Piece) error {
	if err := os.Rename(filepath.Join(upload, pieceFile(sent)), filepath.Join(upload, pieceFile(as))); err != nil {
		return err
	}
	return paths.Sync(upload)
}

// discard deletes an upload that no sector has adopted.
func (s staging) discard(upload string) { _ = os.RemoveAll(upload) } // the next start deletes what stays

func receive(path string, data io.Reader, p sector.Piece) (cid.Cid, error) {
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

// adopt gives an upload to a sector that has none.
func (s staging) adopt(upload string, number abi.SectorNumber) error {
	if err := s.setAside(number); err != nil {
		return err
	}
	if err := os.Rename(upload, s.dir(number)); err != nil {
		return err
	}
	return paths.Sync(s.root)
}

// acknowledge comes after an upload's sector is stored, and before its sender is told.
func (s staging) acknowledge(number abi.SectorNumber) {
	err := cmp.Or(os.Remove(filepath.Join(s.dir(number), pendingFile)), paths.Sync(s.dir(number)))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warnw("an upload stays marked as pending", "sector", number, "error", err)
	}
}

func (s staging) remove(number abi.SectorNumber) error { return s.removeAll(s.dir(number)) }

func (s staging) removeAll(dir string) error {
	if err := s.held(); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

func (s staging) open(number abi.SectorNumber, p sector.Piece) (*os.File, error) {
	return os.Open(filepath.Join(s.dir(number), pieceFile(p)))
}

// vanillaPath names an attempt's output. An earlier release kept only one, whose attempt is zeros here.
func (s staging) vanillaPath(number abi.SectorNumber, attempt uuid.UUID) string {
	if attempt == uuid.Nil {
		return filepath.Join(s.dir(number), vanillaFile)
	}
	return filepath.Join(s.dir(number), vanillaFile+"-"+attempt.String())
}

func (s staging) writeVanilla(number abi.SectorNumber, attempt uuid.UUID, output []byte) error {
	if err := s.held(); err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir(number), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(s.vanillaPath(number, attempt), output, 0o600)
}

func (s staging) hasVanilla(record *sector.Record) bool {
	return osfile.Exists(s.vanillaPath(record.Number, record.Custody.Vanilla))
}

// openVanilla is readVanilla for a caller that streams it.
func (s staging) openVanilla(record *sector.Record) (*os.File, error) {
	file, err := os.Open(s.vanillaPath(record.Number, record.Custody.Vanilla))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, sector.ErrNoVanilla
	}
	return file, err
}

// readVanilla returns the output that counts.
func (s staging) readVanilla(record *sector.Record) ([]byte, error) {
	output, err := os.ReadFile(s.vanillaPath(record.Number, record.Custody.Vanilla))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, sector.ErrNoVanilla
	}
	return output, err
}
