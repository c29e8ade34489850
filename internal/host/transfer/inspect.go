package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/zeebo/xxh3"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// unknownSize is the Size of a cache on a stock host.
	unknownSize = -1
	// inspectLimit is above any file of any sector.
	inspectLimit = 4 << 40
)

// Size shows, without reading it, that the copy on one path is there. A cache's
// size is that of its files. See Missing for the error.
func (p Peers) Size(ctx context.Context, id storiface.PathID, sector abi.SectorID, fileType storiface.SectorFileType) (size int64, err error) {
	err = p.onAnyHost(ctx, id, sectorfile.ID{Sector: sector, Type: fileType}, func(s Source) error {
		m, whole, err := p.requestManifest(ctx, s, inspectLimit)
		if whole == nil {
			size = m.ownSize()
			return err
		}
		size = whole.response.ContentLength
		if s.file.IsDir() {
			size = unknownSize
		}
		return whole.Close()
	})
	return size, err
}

// Checksum reads the copy on one path. Equal copies have equal checksums, on any
// host and in any release. Our hosts read it where it is; a stock one has to send it.
// Files in a cache that are not the sector's do not count.
func (p Peers) Checksum(ctx context.Context, id storiface.PathID, sector abi.SectorID, fileType storiface.SectorFileType) (sum string, err error) {
	err = p.onAnyHost(ctx, id, sectorfile.ID{Sector: sector, Type: fileType}, func(s Source) (err error) {
		sum, _, err = p.checksumAt(ctx, s, isOwn)
		return err
	})
	return sum, err
}

// KeptChecksum is Checksum of what stays the same from the task that makes a file
// until it is stored: all of a plain file, and of a cache p_aux and tree-r-last.
func (p Peers) KeptChecksum(ctx context.Context, id storiface.PathID, sector abi.SectorID, fileType storiface.SectorFileType) (sum string, err error) {
	err = p.onAnyHost(ctx, id, sectorfile.ID{Sector: sector, Type: fileType}, func(s Source) (err error) {
		sum, _, err = p.checksumAt(ctx, s, isKept)
		return err
	})
	return sum, err
}

func everyEntry(string) bool { return true }

// isOwn is true of a plain file's one entry, and of those in a cache that are part of the sector.
func isOwn(entry string) bool { return entry == "" || sectorfile.IsCacheFile(entry) }

func isKept(entry string) bool {
	return entry == "" || (entry != "t_aux" && finalizedEntry.MatchString(entry))
}

// IsFinalized reports whether the cache on one path has been trimmed to what PoSt
// needs. A stock host would have to send all of it to tell, so there it is false.
func (p Peers) IsFinalized(ctx context.Context, id storiface.PathID, sector abi.SectorID) (finalized bool, err error) {
	err = p.onAnyHost(ctx, id, sectorfile.ID{Sector: sector, Type: storiface.FTCache}, func(s Source) error {
		m, whole, err := p.requestManifest(ctx, s, inspectLimit)
		if whole != nil {
			return whole.Close()
		}
		own := slices.DeleteFunc(m.Entries, func(e entry) bool { return !isOwn(e.Name) })
		finalized = len(own) > 0 && !slices.ContainsFunc(own, func(e entry) bool { return !finalizedEntry.MatchString(e.Name) })
		return err
	})
	return finalized, err
}

func (p Peers) onAnyHost(ctx context.Context, id storiface.PathID, file sectorfile.ID, look func(Source) error) error {
	if err := sectorfile.CheckOneType(file.Type); err != nil {
		return err
	}
	path, err := p.Index.StorageInfo(ctx, id)
	if err == nil {
		err = trySources(ctx, SourcesOn(path, file), look)
	}
	if err != nil {
		return fmt.Errorf("%s on path %s: %w", file, id, err)
	}
	return nil
}

func (p Peers) checksumAt(ctx context.Context, s Source, wanted func(entry string) bool) (sum string, stock bool, err error) {
	sums, stock, err := p.sumEntries(ctx, s, wanted)
	if err != nil {
		return "", stock, err
	}
	return sums.total(), stock, nil
}

func (p Peers) sumEntries(ctx context.Context, s Source, wanted func(entry string) bool) (_ entrySums, stock bool, _ error) {
	m, whole, err := p.requestManifest(ctx, s, inspectLimit)
	if err != nil {
		return nil, false, err
	}
	sums := entrySums{}
	if whole != nil {
		defer whole.Close()
		err = p.unpack(ctx, whole, s.file, inspectLimit, sums.addContent)
		maps.DeleteFunc(sums, func(name, _ string) bool { return !wanted(name) })
		return sums, true, err
	}
	var first int64
	for _, e := range m.Entries {
		if wanted(e.Name) {
			if sums[e.Name], err = p.sumDigests(ctx, s, m, first, e.blocks()); err != nil {
				return nil, false, err
			}
		}
		first += e.blocks()
	}
	return sums, false, nil
}

// sumDigests has a host read some blocks, and returns the checksum of their digests.
func (p Peers) sumDigests(ctx context.Context, s Source, m manifest, first, count int64) (string, error) {
	digests, err := p.stream(ctx, s, SendDigests, m, first, first+count)
	if err != nil {
		return "", err
	}
	defer digests.Close()
	hash := xxh3.New()
	if _, err := io.CopyN(hash, digests, count*digestSize); err != nil {
		return "", fmt.Errorf("reading the digests: %w", err)
	}
	return checksum(hash), nil
}

// ChecksumOfAny is Checksum of the first source that answers. If that is a stock host's, stockPath names its path.
func (p Peers) ChecksumOfAny(ctx context.Context, sources []Source) (sum string, stockPath storiface.PathID, err error) {
	err = trySources(ctx, sources, func(s Source) (err error) {
		var stock bool
		sum, stock, err = p.checksumAt(ctx, s, isOwn)
		if stock && err == nil {
			stockPath = s.path
		}
		return err
	})
	return sum, stockPath, err
}

// LocalChecksum is Checksum of the copy at root, on this host.
func LocalChecksum(ctx context.Context, file sectorfile.ID, root string) (string, error) {
	return localChecksum(ctx, file, root, isOwn)
}

// LocalKeptChecksum is KeptChecksum of the copy at root, on this host.
func LocalKeptChecksum(ctx context.Context, file sectorfile.ID, root string) (string, error) {
	return localChecksum(ctx, file, root, isKept)
}

func localChecksum(ctx context.Context, file sectorfile.ID, root string, wanted func(entry string) bool) (string, error) {
	m, err := manifestOf(file, root)
	if err != nil {
		return "", err
	}
	sums := entrySums{}
	for _, e := range m.Entries {
		if !wanted(e.Name) {
			continue
		}
		hash := xxh3.New()
		err := manifest{Entries: []entry{e}}.read(root, 0, e.blocks(), func(block []byte) error {
			addDigest(hash, block)
			return context.Cause(ctx)
		})
		if err != nil {
			return "", err
		}
		sums[e.Name] = checksum(hash)
	}
	return sums.total(), nil
}

// entrySums has, for each entry, the checksum of its blocks' digests.
type entrySums map[string]string

func (sums entrySums) addContent(name string, _ int64, content io.Reader) error {
	hash, buffer := xxh3.New(), frames.Get().(*frame)
	defer frames.Put(buffer)
	for filled := 0; ; {
		n, err := content.Read(buffer[filled:blockSize])
		ended := errors.Is(err, io.EOF)
		filled += n
		if filled == blockSize || (ended && filled > 0) {
			addDigest(hash, buffer[:filled])
			filled = 0
		}
		if ended {
			sums[name] = checksum(hash)
			return nil
		} else if err != nil {
			return err
		}
	}
}

func addDigest(hash *xxh3.Hasher, block []byte) {
	sum := digestOf(block)
	_, _ = hash.Write(sum[:]) // a hash takes everything
}

func (sums entrySums) total() string {
	hash := xxh3.New()
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		_, _ = hash.WriteString(name + "/" + sums[name] + "/") // a hash takes everything
	}
	return checksum(hash)
}

// HasLost asks the host itself, since the index also lacks a file while it is being refilled.
func (p Peers) HasLost(ctx context.Context, id storiface.PathID, file sectorfile.ID) bool {
	copies, err := p.Copies(ctx, file)
	if err != nil || IsListed(copies, id) {
		return false
	}
	// The sector has gone on from another copy.
	if slices.ContainsFunc(copies, func(c storiface.SectorStorageInfo) bool { return c.Primary }) {
		return true
	}
	_, err = p.Size(ctx, id, file.Sector, file.Type)
	return errors.Is(err, ErrAbsent)
}
