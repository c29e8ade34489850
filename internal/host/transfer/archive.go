package transfer

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
)

const (
	// The cache of a 64 GiB sector has 46 files.
	maxArchiveEntries = 256
	maxNameLength     = 255
)

// writeArchive sends a cache as Lotus does: flat, under bare names.
func writeArchive(to io.Writer, dir string, names []string) error {
	archive := tar.NewWriter(to)
	for _, name := range names {
		if err := writeEntry(archive, dir, name); err != nil {
			return err
		}
	}
	return archive.Flush()
}

func writeEntry(archive *tar.Writer, dir, name string) error {
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: info.Size(), Mode: 0o644, ModTime: info.ModTime()}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = copyInBulk(archive, file)
	return err
}

// An entryReader is given a plain file, whose name is empty, or one file of a cache. Only the size of the latter is always known.
type entryReader func(name string, size int64, content io.Reader) error

// readArchive passes each entry of a flat archive of plain files, of limit bytes
// at most, to use. It reads the stream to its end, where a transfer's failure shows.
func readArchive(from io.Reader, limit int64, use entryReader) error {
	archive := tar.NewReader(from)
	for entries, room := 0, limit; ; entries++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, from)
			return err
		} else if err != nil {
			return err
		}
		// `tar -C DIR .` puts ./ before each name, and lists the directory itself.
		switch name := strings.TrimPrefix(header.Name, "./"); {
		case entries == maxArchiveEntries:
			return fmt.Errorf("the archive has more than %d entries", maxArchiveEntries)
		case header.Typeflag == tar.TypeDir && name == "":
		case isLitterDir(name): // its bytes count towards the limit of the whole reply
		case header.Typeflag != tar.TypeReg || !isBareName(name):
			return fmt.Errorf("the archive's entry %.100q is not a plain file with a bare name", header.Name)
		case header.Size > room:
			return tooLarge(limit)
		default:
			room -= header.Size
			if err := use(name, header.Size, archive); err != nil {
				return err
			}
		}
	}
}

func isBareName(name string) bool {
	return name != "." && len(name) <= maxNameLength && filepath.IsLocal(name) && !strings.ContainsAny(name, "/\x00")
}

// isLitterDir reports whether an archive's entry is a directory such as @eaDir/, or is inside one.
func isLitterDir(name string) bool {
	top, _, nested := strings.Cut(name, "/")
	return nested && filepath.IsLocal(name) && sectorfile.IsLitter(top)
}
