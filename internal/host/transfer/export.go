package transfer

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"regexp"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// maxFinalizedCache is above the 146 MiB of a 64 GiB sector.
const maxFinalizedCache = 256 << 20

// finalizedEntry matches the files of a cache that PoSt needs.
var finalizedEntry = regexp.MustCompile(`^([pt]_aux|sc-02-data-tree-r-last(-\d+)?\.dat)$`)

// ExportType is the media type of what Export writes.
func ExportType(fileType storiface.SectorFileType) string {
	if (sectorfile.ID{Type: fileType}).IsDir() {
		return archiveMediaType
	}
	return fileMediaType
}

// Export streams the copy on one path as a stock host would send it once the sector
// is finalized, and leaves the copy as it is. What it has written before an error is good.
func (p Peers) Export(ctx context.Context, id storiface.PathID, sector abi.SectorID, fileType storiface.SectorFileType, to io.Writer) error {
	file, out := sectorfile.ID{Sector: sector, Type: fileType}, &Resumed{To: to}
	return p.onAnyHost(ctx, id, file, func(s Source) error {
		out.Rewind()
		if file.IsDir() {
			return p.packFinalized(ctx, s, out)
		}
		return p.readEntries(ctx, s, everyEntry, func(_ string, _ int64, content io.Reader) error {
			_, err := io.Copy(out, content)
			return err
		})
	})
}

func (p Peers) packFinalized(ctx context.Context, s Source, to io.Writer) error {
	archive, room := tar.NewWriter(to), int64(maxFinalizedCache)
	err := p.readEntries(ctx, s, finalizedEntry.MatchString, func(name string, size int64, content io.Reader) error {
		if room -= size; room < 0 {
			return tooLarge(maxFinalizedCache)
		}
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o644}); err != nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return err
	})
	if err != nil {
		return err
	}
	return archive.Flush()
}

// readEntries passes on the wanted entries. Our hosts send only those; a stock one sends all.
func (p Peers) readEntries(ctx context.Context, s Source, wanted func(name string) bool, use entryReader) error {
	m, whole, err := p.requestManifest(ctx, s, inspectLimit)
	if err != nil {
		return err
	}
	if whole != nil {
		defer whole.Close()
		return p.unpack(ctx, whole, s.file, inspectLimit, func(name string, size int64, content io.Reader) error {
			if !wanted(name) {
				return nil
			}
			return use(name, size, content)
		})
	}
	buffer := frames.Get().(*frame)
	defer frames.Put(buffer)
	var first int64
	for _, e := range m.Entries {
		if wanted(e.Name) {
			blocks, err := p.stream(ctx, s, SendBlocks, m, first, first+e.blocks())
			if err != nil {
				return err
			}
			err = use(e.Name, e.Size, &blockReader{from: blocks, left: e.Size, frame: buffer})
			_ = blocks.Close() // every block has been checked
			if err != nil {
				return fmt.Errorf("reading %s: %w", s.file, err)
			}
		}
		first += e.blocks()
	}
	return nil
}

// A blockReader gives out each of an entry's blocks once its digest has matched.
type blockReader struct {
	from    *reply
	left    int64
	frame   *frame
	checked []byte
}

func (r *blockReader) Read(buffer []byte) (int, error) {
	if len(r.checked) == 0 {
		size := min(r.left, blockSize)
		if size == 0 {
			return 0, io.EOF
		}
		framed := r.frame[:size+digestSize]
		if err := r.from.readFrame(framed); err != nil {
			return 0, err
		}
		if digest(framed[size:]) != digestOf(framed[:size]) {
			return 0, peerFault{errChecksum}
		}
		r.checked, r.left = framed[:size], r.left-size
	}
	n := copy(buffer, r.checked)
	r.checked = r.checked[n:]
	return n, nil
}
