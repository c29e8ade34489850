package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/zeebo/xxh3"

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
	err = p.inspect(ctx, id, sectorFile{sector, fileType}, func(s source) error {
		m, whole, err := p.open(ctx, s, inspectLimit)
		if size = m.size(); whole != nil {
			if size = whole.response.ContentLength; s.file.isDir() {
				size = unknownSize
			}
			return whole.Close()
		}
		return err
	})
	return size, err
}

// Checksum reads the copy on one path. Equal copies have equal checksums, on any
// host and in any release. Our hosts read it where it is; a stock one has to send it.
func (p Peers) Checksum(ctx context.Context, id storiface.PathID, sector abi.SectorID, fileType storiface.SectorFileType) (sum string, err error) {
	err = p.inspect(ctx, id, sectorFile{sector, fileType}, func(s source) (err error) {
		sum, _, err = p.checksumAt(ctx, s)
		return err
	})
	return sum, err
}

func (p Peers) inspect(ctx context.Context, id storiface.PathID, file sectorFile, look func(source) error) error {
	if err := checkOneType(file.fileType); err != nil {
		return err
	}
	path, err := p.Index.StorageInfo(ctx, id)
	if err == nil {
		err = trySources(ctx, sourcesOn(path, file), look)
	}
	if err != nil {
		return fmt.Errorf("%s on path %s: %w", file, id, err)
	}
	return nil
}

func (p Peers) checksumAt(ctx context.Context, s source) (sum string, stock bool, err error) {
	m, whole, err := p.open(ctx, s, inspectLimit)
	if err != nil {
		return "", false, err
	}
	sums := entrySums{}
	if whole != nil {
		defer whole.Close()
		err = p.unpack(ctx, whole, s.file, inspectLimit, sums.addContent)
		return sums.total(), true, err
	}
	digests, err := p.stream(ctx, s, sendDigests, m, 0, m.blocks())
	if err != nil {
		return "", false, err
	}
	defer digests.Close()
	for _, e := range m.Entries {
		hash := xxh3.New()
		if _, err := io.CopyN(hash, digests, e.blocks()*digestSize); err != nil {
			return "", false, fmt.Errorf("reading the digests: %w", err)
		}
		sums[e.Name] = checksum(hash)
	}
	return sums.total(), false, nil
}

// localChecksum is Checksum for a copy on this host.
func localChecksum(ctx context.Context, file sectorFile, root string) (string, error) {
	m, err := describe(file, root)
	if err != nil {
		return "", err
	}
	sums := entrySums{}
	for _, e := range m.Entries {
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

func (sums entrySums) addContent(name string, content io.Reader) error {
	hash, buffer := xxh3.New(), frames.Get().(*frame)
	defer frames.Put(buffer)
	for filled := 0; ; {
		n, err := content.Read(buffer[filled:blockSize])
		ended := errors.Is(err, io.EOF)
		if filled += n; filled == blockSize || (ended && filled > 0) {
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
