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
	"github.com/zeebo/xxh3"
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
	graph Graph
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
	g, err := GraphOf(proof)
	if err != nil {
		return nil, err
	}
	return d.OpenGraph(g, waiting)
}

// OpenGraph is Open for any graph.
func (d Dir) OpenGraph(g Graph, waiting func(reason string)) (_ *File, err error) {
	defer waiting("")
	f := &File{dir: d, graph: g, path: d.PathOf(g), waiting: waiting}
	if err = f.open(f.check); needsMaking(err) {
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

func (f *File) open(check func() error) (err error) {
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
		err = check()
	}
	if err != nil {
		_ = f.file.Close()
	}
	return err
}

func (f *File) check() error { return f.CopyTo(io.Discard) }

// CopyTo writes the whole file, and then fails with ErrDamaged unless those very bytes had the right digest.
func (f *File) CopyTo(out io.Writer) error {
	hash := sha256.New()
	if err := f.readInto(io.MultiWriter(hash, out)); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != f.rightDigest() {
		return fmt.Errorf("%w: %s", ErrDamaged, f.path)
	}
	return nil
}

func (f *File) checkAgainst(sum xxh3.Uint128) error {
	hash := xxh3.New()
	if err := f.readInto(hash); err != nil {
		return err
	}
	if hash.Sum128() != sum {
		return fmt.Errorf("%w: %s", ErrDamaged, f.path)
	}
	return nil
}

func (f *File) readInto(out io.Writer) error {
	// One byte more shows a file that is too long.
	_, err := io.CopyBuffer(out, io.NewSectionReader(f.file, 0, f.graph.fileSize()+1), make([]byte, 1<<20))
	return err
}

// rightDigest is the published one, or else that of the graph as this box has computed it.
func (f *File) rightDigest() string {
	if f.graph.published != "" {
		return f.graph.published
	}
	if noted, _ := os.ReadFile(f.path + digestSuffix); len(noted) == hex.EncodedLen(sha256.Size) {
		return string(noted)
	}
	digest, _ := f.graph.Generate(io.Discard) // which takes every write
	f.noteDigest(digest)
	return digest
}

// noteDigest may fail: the digest is then computed again.
func (f *File) noteDigest(digest string) {
	_ = os.WriteFile(f.path+digestSuffix, []byte(digest), 0o644)
}

func (f *File) makeInTurn() error {
	return f.dir.inTurn(f.waiting, func() error {
		if err := f.open(f.check); !needsMaking(err) {
			return err // the lock's last holder made it
		}
		f.waiting(whileBuilding)
		written := xxh3.New()
		if err := f.dir.replace(f.path, func(partial *os.File) error { return f.fill(partial, written) }); err != nil {
			return err
		}
		// The bytes had the right digest as they were written, so a faster checksum can tell whether the file has them.
		return f.open(func() error { return f.checkAgainst(written.Sum128()) })
	})
}

// Derive makes a file that follows from the graph, named as the graph's own with a suffix.
// usable tells whether that file is there and right: another task may have just made it.
func (f *File) Derive(suffix string, usable func() bool, fill func(*os.File) error) error {
	return f.dir.inTurn(f.waiting, func() error {
		if usable() {
			return nil
		}
		return f.dir.replace(f.path+suffix, fill)
	})
}

func (f *File) fill(partial *os.File, written io.Writer) error {
	// Where the file system can tell at once that there is no room, it spares minutes.
	if err := unix.Fallocate(int(partial.Fd()), 0, 0, f.graph.fileSize()); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	digest, err := f.graph.Generate(io.MultiWriter(partial, written))
	switch {
	case err != nil:
		return err
	case f.graph.published == "":
		f.noteDigest(digest)
	case digest != f.graph.published:
		return errors.New("this box computed it wrongly, so its CPU or memory may be faulty")
	}
	return nil
}
