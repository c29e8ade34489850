package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/internal/proof/emptytree"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// A transfer is retried as long as it makes progress. After this many tries
	// without progress it fails. The pauses double, and add up to about 8 s.
	maxTriesWithoutProgress = 5
	firstRetryPause         = 250 * time.Millisecond
)

// Copy writes a file to target from any of its sources, of which there must be one.
// An empty sector's cache gets its tree-d from sharedTree: see [emptytree.Tree.Place].
// resumable says whether a later Copy can go on from what a failure has left there.
func (p Peers) Copy(ctx context.Context, sources []Source, size abi.SectorSize, target, sharedTree string) (resumable bool, err error) {
	if err := unlinkSharedTree(target); err != nil {
		return false, err
	}
	c := copier{Peers: p, target: target, limit: downloadLimit(sources[0].file.Type, size), emptyTree: emptytree.Of(size)}
	err = c.run(ctx, sources)
	if err == nil && c.gap.blocks > 0 {
		err = c.emptyTree.Place(ctx, target, sharedTree)
	}
	return c.resumable, err
}

// A copier copies a file from its sources to target, and goes on from whatever
// an earlier one left there. It trusts no block until it has compared it with
// the digest of the version that it is copying, so that it needs no journal, and
// neither a crash nor a source that has changed can make it splice two versions.
type copier struct {
	Peers
	target    string
	limit     int64
	emptyTree emptytree.Tree

	// resumable is set once a source has sent a manifest.
	resumable bool
	// verified counts the blocks at the start of target that are known to be those of version.
	verified int64
	version  string
	// gap is what is left out of version.
	gap gap
}

func (c *copier) run(ctx context.Context, sources []Source) error {
	var retry retrier
	for {
		err := trySources(ctx, sources, func(s Source) error {
			if err := c.copyFrom(ctx, s); err != nil {
				return fmt.Errorf("from path %s: %w", s.path, err)
			}
			return nil
		})
		// A host that has never answered is for the scheduler to wait for.
		if !c.resumable || !isPeerFault(err) || sectorfile.IsFull(err) || Missing(err) != storiface.FTNone || !retry.shouldRetry(ctx, c.verified) {
			return err
		}
		log.Infow("resuming a transfer", "file", sources[0].file.String(), "blocks", c.verified, "after", err)
	}
}

func (c *copier) copyFrom(ctx context.Context, s Source) error {
	m, whole, err := c.requestManifest(ctx, s, c.limit)
	if err != nil {
		return err
	}
	if whole != nil {
		defer whole.Close()
		c.version, c.gap = "", gap{}
		return c.save(ctx, whole, s.file, c.limit, c.target, isBareName)
	}
	c.resumable = true
	if m.Version != c.version {
		c.version = ""
		if c.gap, err = c.findEmptyTree(ctx, s, m); err != nil {
			return err
		}
		if c.verified, err = c.compare(ctx, s, c.wanted(m)); err != nil {
			return err
		}
		c.version = m.Version
	}
	m = c.wanted(m)
	if err := c.truncateToVerified(s.file, m); err != nil {
		return err
	}
	return c.receive(ctx, s, m)
}

// compare counts the first blocks of target that are the same as the source's.
func (c *copier) compare(ctx context.Context, s Source, m manifest) (same int64, err error) {
	var written int64
	for _, e := range m.Entries {
		info, err := os.Lstat(filepath.Join(c.target, e.Name))
		if err != nil || !info.Mode().IsRegular() {
			break
		}
		if info.Size() < e.Size {
			written += info.Size() / blockSize
			break
		}
		written += e.blocks()
	}
	err = c.streamAroundGap(ctx, s, SendDigests, m, 0, written, func(digests *reply, first, end int64) error {
		return m.read(c.target, first, end, func(block []byte) error {
			var theirs digest
			if err := digests.readFull(theirs[:]); err != nil {
				return err
			}
			if theirs != digestOf(block) {
				return errChecksum
			}
			same++
			return nil
		})
	})
	if errors.Is(err, errChecksum) {
		err = nil
	}
	return same, err
}

// truncateToVerified leaves at target the manifest's entries, with the verified blocks and nothing else.
func (c *copier) truncateToVerified(file sectorfile.ID, m manifest) error {
	if c.verified == 0 {
		if err := os.RemoveAll(c.target); err != nil {
			return err
		}
	}
	if file.IsDir() {
		if err := pruneDir(c.target, m); err != nil {
			return err
		}
	}
	keep := c.verified
	for _, e := range m.Entries {
		out, err := os.OpenFile(filepath.Join(c.target, e.Name), os.O_WRONLY|os.O_CREATE, 0o644)
		if err != nil {
			return err
		}
		if err := oneline.Join(out.Truncate(min(e.Size, max(keep, 0)*blockSize)), out.Close()); err != nil {
			return err
		}
		keep -= e.blocks()
	}
	return nil
}

func pruneDir(dir string, m manifest) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	present, err := os.ReadDir(dir)
	for _, old := range present {
		if !old.Type().IsRegular() || !slices.ContainsFunc(m.Entries, func(e entry) bool { return e.Name == old.Name() }) {
			err = oneline.Join(err, os.RemoveAll(filepath.Join(dir, old.Name())))
		}
	}
	return err
}

// receive writes the remaining blocks, each only once it has matched its digest.
func (c *copier) receive(ctx context.Context, s Source, m manifest) error {
	return c.streamAroundGap(ctx, s, SendBlocks, m, c.verified, m.blocks(), func(stream *reply, first, end int64) error {
		blocks, stop := stream.readAhead(m.blockSizes(first, end))
		defer stop()
		return m.walk(c.target, os.O_WRONLY, first, end, func(out *os.File, offset, size int64) error {
			next := <-blocks
			defer frames.Put(next.frame)
			if next.err != nil {
				return next.err
			}
			if err := writeBlock(s.file, out, offset, next.frame[:size]); err != nil {
				return err
			}
			c.verified++
			return nil
		})
	})
}

// readFull reads a whole buffer.
func (r *reply) readFull(buffer []byte) error {
	_, err := io.ReadFull(r, buffer)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return peerFault{io.ErrUnexpectedEOF}
	}
	return err
}

// A retrier paces the tries of one transfer.
type retrier struct {
	furthest             int64
	triesWithoutProgress int
}

// shouldRetry pauses, and reports whether to try again after getting this far.
func (r *retrier) shouldRetry(ctx context.Context, reached int64) bool {
	if reached > r.furthest {
		r.furthest, r.triesWithoutProgress = reached, 0
		return ctx.Err() == nil
	}
	r.triesWithoutProgress++
	if r.triesWithoutProgress > maxTriesWithoutProgress {
		return false
	}
	select {
	case <-time.After(firstRetryPause << (r.triesWithoutProgress - 1)):
		return true
	case <-ctx.Done():
		return false
	}
}
