package sectorfile

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"golang.org/x/sys/unix"
)

var (
	// cacheFile matches the names that Lotus accepts, and those of small and synthetic sectors.
	cacheFile = regexp.MustCompile(`^([pt]_aux|(sc-02-data-(layer-\d\d?|tree-d|tree-(c|r-last)(-\d\d?)?)|syn-porep-vanilla-proofs)\.dat)$`)
	// deletedFile matches what NFS, FUSE and SMB leave of a deleted file for as long as it is open.
	deletedFile = regexp.MustCompile(`^\.(nfs[0-9a-fA-F]+|fuse_hidden[0-9a-f]+|smbdelete.+|__smb.+)$`)
	litter      = regexp.MustCompile(`(?i)^([.@#$].*|thumbs\.db|desktop\.ini|lost\+found|__MACOSX|Icon\r)$`)
)

// IsCacheFile reports whether a name is one that the proofs library leaves in a cache. Only those are part of the sector.
func IsCacheFile(name string) bool { return cacheFile.MatchString(name) }

// IsLitter reports whether a name is one that desktops, file servers and file systems leave in any directory.
func IsLitter(name string) bool { return litter.MatchString(name) }

// CacheEntries lists the files of a cache, which is flat. A file that is not the sector's
// is listed if it can be copied, since a checksum of an earlier release may include it. It is never an error.
func CacheEntries(dir string) (names []string, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		info, err := os.Stat(name)
		if err == nil && !info.Mode().IsRegular() {
			err = fmt.Errorf("%q in %s is not a plain file", entry.Name(), dir)
		}
		switch ours := IsCacheFile(entry.Name()); {
		case ours && err != nil:
			return nil, err
		case ours, err == nil && !deletedFile.MatchString(entry.Name()) && unix.Access(name, unix.R_OK) == nil:
			names = append(names, entry.Name())
		}
	}
	return names, nil
}
