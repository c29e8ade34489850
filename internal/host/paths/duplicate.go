package paths

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
)

// duplicate copies a file between two paths of this host. For a move, a second
// link does as well, and is free on one file system.
func duplicate(ctx context.Context, file sectorfile.ID, from, to string, link bool) error {
	if !file.IsDir() {
		return duplicateOne(ctx, from, to, link)
	}
	names, err := sectorfile.CacheEntries(from)
	if err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o755); err != nil {
		return err
	}
	for _, name := range names {
		if err := duplicateOne(ctx, filepath.Join(from, name), filepath.Join(to, name), link); err != nil {
			return err
		}
	}
	return nil
}

func duplicateOne(ctx context.Context, from, to string, link bool) error {
	from, err := filepath.EvalSymlinks(from)
	if err != nil {
		return err
	}
	if link && os.Link(from, to) == nil {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	// Closing the source is what interrupts a copy, between two of its reads.
	defer context.AfterFunc(ctx, func() { _ = source.Close() })()
	if err := transfer.WriteNew(to, source); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}
