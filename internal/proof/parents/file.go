package parents

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/units"
)

// What a task waits for, as Open tells its caller.
const (
	whileChecking = "checking the parent cache"
	whileBuilding = "building the parent cache, which a box does once for each proof type"
	whileAwaiting = "waiting for another task to build the parent cache"
)

// ErrDamaged means that a file does not have its digest.
var ErrDamaged = errors.New("the parent cache is damaged")

// A File is one proof type's part of the cache, which was right when it was opened.
type File struct {
	dir   Dir
	proof abi.RegisteredSealProof
	graph graph
	path  string
	// waiting is told of each step that takes time.
	waiting func(reason string)

	file   *os.File
	opened fs.FileInfo
}

// Open makes sure that a proof type's file is there and right, and makes it if
// it is not. At 32GiB that takes minutes, so waiting is told of each step, and
// last of none. The caller closes the file once the library has used it.
func (d Dir) Open(proof abi.RegisteredSealProof, waiting func(reason string)) (*File, error) {
	g, err := graphOf(proof)
	if err != nil {
		return nil, err
	}
	defer waiting("")
	f := &File{dir: d, proof: proof, graph: g, path: d.path(g.fileName()), waiting: waiting}
	if err = f.open(); needsMaking(err) {
		err = f.makeInTurn()
	}
	if err != nil {
		return nil, fmt.Errorf("the parent cache needs %s in %s, which %s can move: %w", units.Bytes(g.fileSize()), d, Variable, err)
	}
	return f, nil
}

func needsMaking(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrDamaged) }

// Close fails with ErrDamaged if the file went bad while it was open. Whatever was computed from it is then wrong.
func (f *File) Close() error {
	defer func() { _ = f.file.Close() }()
	now, err := f.file.Stat()
	if err == nil && now.ModTime().Equal(f.opened.ModTime()) && now.Size() == f.opened.Size() && f.stillNamed(now) {
		return nil
	}
	return f.check()
}

// stillNamed is false once another task has found the file damaged, and replaced it.
func (f *File) stillNamed(info fs.FileInfo) bool {
	named, err := os.Stat(f.path)
	return err == nil && os.SameFile(named, info)
}

func (f *File) open() (err error) {
	if f.file, err = os.Open(f.path); err != nil {
		return err
	}
	// A stock Lotus keeps the file locked while it makes it in place. Where locks do not work, the digest decides.
	if errors.Is(unix.Flock(int(f.file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK) {
		f.waiting(whileAwaiting)
		_ = unix.Flock(int(f.file.Fd()), unix.LOCK_SH)
	}
	f.waiting(whileChecking)
	if f.opened, err = f.file.Stat(); err == nil {
		err = f.check()
	}
	if err != nil {
		_ = f.file.Close()
	}
	return err
}

func (f *File) check() error {
	hash := sha256.New()
	// One byte more shows a file that is too long.
	if _, err := io.CopyBuffer(hash, io.NewSectionReader(f.file, 0, f.graph.fileSize()+1), make([]byte, 1<<20)); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != f.rightDigest() {
		return fmt.Errorf("%w: %s", ErrDamaged, f.path)
	}
	return nil
}

// rightDigest is the published one, or else that of the graph as this box has computed it.
func (f *File) rightDigest() string {
	if digest, ok := published[f.proof]; ok {
		return digest
	}
	if noted, _ := os.ReadFile(f.path + digestSuffix); len(noted) == hex.EncodedLen(sha256.Size) {
		return string(noted)
	}
	digest, _ := f.graph.generate(io.Discard) // which takes every write
	f.noteDigest(digest)
	return digest
}

// noteDigest may fail: the digest is then computed again.
func (f *File) noteDigest(digest string) {
	_ = os.WriteFile(f.path+digestSuffix, []byte(digest), 0o644)
}

func (f *File) makeInTurn() error {
	if err := os.MkdirAll(string(f.dir), 0o755); err != nil {
		return err
	}
	lock := flock.New(f.dir.path(lockName), flock.SetPermissions(0o644))
	defer func() { _ = lock.Close() }()
	locked, err := lock.TryLock()
	if err == nil && !locked {
		f.waiting(whileAwaiting)
		err = lock.Lock()
	}
	if err != nil {
		return err
	}
	if err := f.open(); !needsMaking(err) {
		return err // the lock's last holder made it
	}
	f.waiting(whileBuilding)
	if err := f.make(); err != nil {
		return err
	}
	return f.open()
}

// make needs the lock. It leaves the whole file or nothing, so a full disk does not stay full.
func (f *File) make() error {
	// The room of a damaged file, or of one whose maker was killed, may be needed.
	partials, _ := fs.Glob(os.DirFS(string(f.dir)), filePrefix+"*"+partialSuffix) // fails only for a bad pattern
	for _, name := range append(partials, f.graph.fileName()) {
		if err := os.Remove(f.dir.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}

	partial, err := os.OpenFile(f.path+partialSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(partial.Name()) }()
	if err := errors.Join(f.fill(partial), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), f.path)
}

func (f *File) fill(partial *os.File) error {
	// Where the file system can tell at once that there is no room, it spares minutes.
	if err := unix.Fallocate(int(partial.Fd()), 0, 0, f.graph.fileSize()); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	digest, err := f.graph.generate(partial)
	if err != nil {
		return err
	}
	switch right, known := published[f.proof]; {
	case !known:
		f.noteDigest(digest)
	case digest != right:
		return errors.New("this box computed it wrongly, so its CPU or memory may be faulty")
	}
	return partial.Sync()
}
