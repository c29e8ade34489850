package index

import (
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// The index is in memory, so all that a host can put into it is bounded.
const (
	maxIndexPaths = 16_384
	// maxIndexEntries counts each sector once for each path that has files of it.
	// That is over 300 PiB of 32 GiB sectors.
	maxIndexEntries = 10_000_000
	// maxPathURLs allows for a mount that every worker shares. Beyond it, the oldest are forgotten.
	maxPathURLs = 2048
	// maxListLength is for each of a path's groups and filters.
	maxListLength = 256
	// maxValueLength is for a URL, or a value in such a list.
	maxValueLength = 512
	maxHealthText  = 4096
	// maxReservations is for one report. The scheduler counts the room of the rest twice, which is safe.
	maxReservations = 4096
)

func checkAttachable(info storiface.StorageInfo) error {
	if err := sectorfile.CheckPathID(info.ID); err != nil {
		return err
	}
	if len(info.URLs) == 0 {
		return fmt.Errorf("path %s has no URL", info.ID)
	}
	for _, list := range [][]string{info.URLs, info.Groups, info.AllowTo, info.AllowTypes, info.DenyTypes, info.AllowMiners, info.DenyMiners} {
		if len(list) > maxListLength || slices.ContainsFunc(list, func(value string) bool { return len(value) > maxValueLength }) {
			return fmt.Errorf("path %s: its URLs, groups and filters are each limited to %d values of %d bytes", info.ID, maxListLength, maxValueLength)
		}
	}
	for _, address := range info.URLs {
		if !sectorfile.IsHTTP(address) {
			return fmt.Errorf("path %s: %q is not an HTTP URL", info.ID, address)
		}
	}
	return nil
}

func checkStat(stat storiface.FsStat) error {
	if len(stat.Filesystem) > maxValueLength {
		return fmt.Errorf("the name of a file system is limited to %d bytes", maxValueLength)
	}
	if len(stat.SharedWith) > maxHealthText {
		return fmt.Errorf("the list of paths that share a directory is limited to %d bytes", maxHealthText)
	}
	return nil
}
