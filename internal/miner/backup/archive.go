// Package backup writes and reads a miner's backups, and keeps the automatic ones.
//
// A backup is a tar.gz of plain files, so that tar, sha256sum and sqlite3 can open it without Sealyard.
package backup

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sealyard/sealyard/internal/host/child"
)

// The files in a backup. The manifest comes first, and the sums of all others last.
const (
	manifestFile = "manifest.json"
	DatabaseFile = "miner.db"
	sumsFile     = "SHA256SUMS"
)

// RepoFiles are those of a repo that a backup has too, if the repo does.
var RepoFiles = []string{"storage.json", "storage.known.json", "config.toml"}

const (
	format = 1
	// maxDatabase is far above that of a million sectors, and maxSmallFile is for all others.
	maxDatabase  = 64 << 30
	maxSmallFile = 4 << 20
)

// A Manifest says what a backup is of.
type Manifest struct {
	Format  int
	Created time.Time
	// Release wrote it, in the repo at Repo.
	Release, Repo string
}

// A Source is a miner to back up.
type Source struct {
	Release, Repo string
	// Snapshot writes the database into a new SQLite file.
	Snapshot func(ctx context.Context, target string) error
}

// Prepare takes the snapshot, which needs room in the repo. write then writes the backup, and discard frees that room.
func (s Source) Prepare(ctx context.Context) (write func(io.Writer) error, discard func(), err error) {
	// A miner clears such names out of tmp/ as it starts, so a crash leaves nothing for long.
	scratch := filepath.Join(s.Repo, "tmp")
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp(scratch, child.ScratchPrefix+"backup-")
	if err != nil {
		return nil, nil, err
	}
	discard = func() { _ = os.RemoveAll(dir) }
	manifest, _ := json.MarshalIndent(Manifest{format, time.Now().UTC(), s.Release, s.Repo}, "", "  ") // it has only plain values
	err = os.WriteFile(filepath.Join(dir, manifestFile), append(manifest, '\n'), 0o600)
	if err == nil {
		err = s.Snapshot(ctx, filepath.Join(dir, DatabaseFile))
	}
	if err != nil {
		discard()
		return nil, nil, fmt.Errorf("copying the database: %w", err)
	}
	files := []string{filepath.Join(dir, manifestFile), filepath.Join(dir, DatabaseFile)}
	for _, name := range RepoFiles {
		if _, err := os.Stat(filepath.Join(s.Repo, name)); !errors.Is(err, fs.ErrNotExist) {
			files = append(files, filepath.Join(s.Repo, name))
		}
	}
	return func(out io.Writer) error { return pack(out, files) }, discard, nil
}

func pack(out io.Writer, files []string) error {
	packed, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
	archive := tar.NewWriter(packed)
	var sums []byte
	for _, name := range files {
		sum, err := addFile(archive, name)
		if err != nil {
			return err
		}
		sums = appendSum(sums, filepath.Base(name), sum)
	}
	if _, err := add(archive, sumsFile, int64(len(sums)), bytes.NewReader(sums)); err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return packed.Close()
}

func appendSum(sums []byte, name string, sum []byte) []byte {
	return fmt.Appendf(sums, "%x  %s\n", sum, name)
}

func addFile(archive *tar.Writer, name string) (sum []byte, _ error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return add(archive, filepath.Base(name), info.Size(), file)
}

func add(archive *tar.Writer, name string, size int64, content io.Reader) (sum []byte, _ error) {
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: time.Now().Truncate(time.Second)}); err != nil {
		return nil, err
	}
	hash := sha256.New()
	_, err := io.CopyN(io.MultiWriter(archive, hash), content, size)
	return hash.Sum(nil), err
}

// Verify reads a whole backup, and fails unless all of it matches its checksums.
func Verify(from io.Reader) (Manifest, error) {
	return read(from, func(_ string, content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	})
}

// Unpack is Verify that also writes the files into an empty directory.
func Unpack(from io.Reader, dir string) (Manifest, error) {
	return read(from, func(name string, content io.Reader) error {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Sync(), file.Close())
	})
}

// ErrNotABackup is matched by the error for a file of another kind.
var ErrNotABackup = errors.New("it is not a backup that `miner backup` has written")

// read passes each file but the manifest and the sums to a function, which must read all of it.
func read(from io.Reader, take func(name string, content io.Reader) error) (manifest Manifest, _ error) {
	unpacked, err := gzip.NewReader(from)
	if _, local := errors.AsType[*fs.PathError](err); local {
		return manifest, err
	} else if err != nil {
		return manifest, ErrNotABackup
	}
	r := reader{archive: tar.NewReader(unpacked), take: take}
	if manifest, err = r.readManifest(); err != nil {
		return manifest, err
	}
	err = r.readFiles()
	if err == nil {
		_, err = io.CopyN(io.Discard, unpacked, maxSmallFile) // gzip's own checksum comes last
		if errors.Is(err, io.EOF) {
			return manifest, nil
		}
	}
	if _, local := errors.AsType[*fs.PathError](err); local {
		return manifest, err
	}
	return manifest, fmt.Errorf("it is damaged or cut short: %w", cmp.Or(err, errors.New("more follows its end")))
}

type reader struct {
	archive *tar.Reader
	take    func(name string, content io.Reader) error
	// sums is what sumsFile must say of the files so far.
	sums []byte
}

func (r *reader) readManifest() (manifest Manifest, _ error) {
	header, err := r.archive.Next()
	if err != nil || header.Name != manifestFile || header.Size > maxSmallFile {
		return manifest, ErrNotABackup
	}
	text, err := io.ReadAll(r.archive)
	if err != nil || json.Unmarshal(text, &manifest) != nil || manifest.Format < 1 {
		return manifest, ErrNotABackup
	}
	if manifest.Format > format {
		return manifest, fmt.Errorf("its format is %d, and this release knows only %d: run a newer release", manifest.Format, format)
	}
	sum := sha256.Sum256(text)
	r.sums = appendSum(nil, manifestFile, sum[:])
	return manifest, nil
}

func (r *reader) readFiles() error {
	for awaited := append([]string{DatabaseFile}, RepoFiles...); ; {
		header, err := r.archive.Next()
		if err != nil {
			return err
		}
		limit := int64(maxSmallFile)
		if header.Name == DatabaseFile {
			limit = maxDatabase
		}
		switch {
		case header.Size > limit || header.Typeflag != tar.TypeReg:
		case header.Name == sumsFile && !slices.Contains(awaited, DatabaseFile):
			return r.compareSums()
		case slices.Contains(awaited, header.Name):
			awaited = slices.DeleteFunc(awaited, func(name string) bool { return name == header.Name })
			hash := sha256.New()
			if err := r.take(header.Name, io.TeeReader(r.archive, hash)); err != nil {
				return err
			}
			r.sums = appendSum(r.sums, header.Name, hash.Sum(nil))
			continue
		}
		return fmt.Errorf("it has an unexpected entry %.80q", header.Name)
	}
}

func (r *reader) compareSums() error {
	stated, err := io.ReadAll(r.archive)
	if err == nil && !bytes.Equal(stated, r.sums) {
		return errors.New("its files differ from their checksums")
	}
	return err
}
