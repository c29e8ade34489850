package transfer

import (
	"archive/tar"
	"bytes"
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

// Export writes the copy on one path as a stock host would send it once the
// sector is finalized, and leaves the copy as it is. What it has written before
// an error is good: the start of a plain file, or nothing of a cache.
func (p Peers) Export(ctx context.Context, id storiface.PathID, sector abi.SectorID, fileType storiface.SectorFileType, to io.Writer) error {
	file, plain := sectorfile.ID{Sector: sector, Type: fileType}, &Resumed{To: to}
	var cache bytes.Buffer
	err := p.onAnyHost(ctx, id, file, func(s Source) error {
		if file.IsDir() {
			cache.Reset()
			return p.packFinalized(ctx, s, &cache)
		}
		plain.Rewind()
		return p.readEntries(ctx, s, everyEntry, func(_ string, content io.Reader) error {
			_, err := io.Copy(plain, content)
			return err
		})
	})
	if err == nil {
		_, err = cache.WriteTo(to)
	}
	return err
}

func (p Peers) packFinalized(ctx context.Context, s Source, into *bytes.Buffer) error {
	archive := tar.NewWriter(into)
	err := p.readEntries(ctx, s, finalizedEntry.MatchString, func(name string, content io.Reader) error {
		data, err := ReadAtMost(content, maxFinalizedCache-int64(into.Len()))
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(data)), Mode: 0o644})
		}
		if err == nil {
			_, err = archive.Write(data)
		}
		return err
	})
	if err != nil {
		return err
	}
	return archive.Flush()
}

// readEntries passes on the wanted entries. Our hosts send only those; a stock one sends all.
func (p Peers) readEntries(ctx context.Context, s Source, wanted func(name string) bool, use func(name string, content io.Reader) error) error {
	m, whole, err := p.requestManifest(ctx, s, inspectLimit)
	if err != nil {
		return err
	}
	if whole != nil {
		defer whole.Close()
		return p.unpack(ctx, whole, s.file, inspectLimit, func(name string, content io.Reader) error {
			if !wanted(name) {
				return nil
			}
			return use(name, content)
		})
	}
	var first int64
	for _, e := range m.Entries {
		if wanted(e.Name) {
			blocks, err := p.stream(ctx, s, SendBlocks, m, first, first+e.blocks())
			if err != nil {
				return err
			}
			err = use(e.Name, &blockReader{from: blocks, left: e.Size, frame: new(frame)})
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

// Resumed joins several tries at the same content into one stream.
type Resumed struct {
	To io.Writer
	// Err is To's failure, after which no try can succeed.
	Err error

	sent, position int64
}

// Rewind begins a try. What earlier ones have written is skipped.
func (r *Resumed) Rewind() { r.position = 0 }

func (r *Resumed) Write(data []byte) (int, error) {
	skipped := int(min(max(r.sent-r.position, 0), int64(len(data))))
	var n int
	if r.Err == nil && skipped < len(data) {
		n, r.Err = r.To.Write(data[skipped:])
	}
	r.sent, r.position = r.sent+int64(n), r.position+int64(skipped+n)
	return skipped + n, r.Err
}
