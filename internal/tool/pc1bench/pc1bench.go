// Package pc1bench tries both PC1 engines on this box, without a miner. It labels one
// sector with each, in child processes as a worker would, and compares their files.
// From the times and the scratch disk's rates it models what the box would seal.
package pc1bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/zeebo/xxh3"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/proof/parents"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/storiface"
)

// A Sector has been through AP, and can be labelled any number of times.
type Sector struct {
	// Say, if set, is told each step as it begins.
	Say     func(step string)
	size    abi.SectorSize
	dir     string
	request child.Request
}

// NewSector makes a sector, empty or of arbitrary data, in a new directory under scratch.
func NewSector(ctx context.Context, scratch string, proof abi.RegisteredSealProof, empty bool) (*Sector, error) {
	size, err := proof.SectorSize()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(scratch, "sealyard-bench-")
	if err != nil {
		return nil, err
	}
	s := &Sector{size: size, dir: dir, request: child.Request{
		Task: storiface.TTPreCommit1, Sector: storiface.SectorRef{ID: abi.SectorID{Miner: 1000, Number: 1}, ProofType: proof},
		Unsealed: filepath.Join(dir, "unsealed"), Sealed: filepath.Join(dir, "sealed"), Cache: filepath.Join(dir, "cache"),
		Ticket: bytes.Repeat([]byte{1}, abi.RandomnessLength),
	}}
	capacity := abi.PaddedPieceSize(size).Unpadded()
	var data io.Reader = arbitraryData{ctx, rand.NewChaCha8([32]byte{})}
	if empty {
		data = piece.Zeros(int64(capacity))
	}
	added, err := piece.Add(s.request.Unsealed, size, nil, capacity, data)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.request.Pieces = []abi.PieceInfo{added}
	return s, nil
}

// arbitraryData ends with its context, since 32 GiB of it take minutes.
type arbitraryData struct {
	ctx    context.Context
	source *rand.ChaCha8
}

func (d arbitraryData) Read(p []byte) (int, error) {
	if err := d.ctx.Err(); err != nil {
		return 0, err
	}
	return d.source.Read(p)
}

// Close deletes the sector's directory.
func (s *Sector) Close() error { return os.RemoveAll(s.dir) }

func (s *Sector) say(step string) {
	if s.Say != nil && step != "" {
		s.Say(step)
	}
}

// A Run is one PC1, tree-d included.
type Run struct {
	// Passes is zero for the library.
	Passes    int
	Took, CPU time.Duration
	// NodeTime is the CPU time for each node of each layer.
	NodeTime time.Duration
	// Memory is the most private memory that it was seen to hold.
	Memory uint64
	// Stats is zero for the library.
	Stats sdr.Stats
	// Digests has each file's XXH3-128, by name.
	Digests map[string]string
}

// Engine names what made the run.
func (r Run) Engine() string { return sdr.Name(r.Passes) }

// SameBytes reports whether two runs wrote the same files.
func (r Run) SameBytes(other Run) bool { return maps.Equal(r.Digests, other.Digests) }

// Label runs PC1 through an executor's command, which is this program's if it is empty.
// The parent cache and its plan are made beforehand, since a box does that only once.
func (s *Sector) Label(ctx context.Context, passes int, command string) (Run, error) {
	run, request := Run{Passes: passes}, s.request
	request.Passes = passes
	if err := s.prepare(ctx, passes); err != nil {
		return run, err
	}
	s.say("PC1: " + run.Engine())
	dir, err := os.MkdirTemp(s.dir, "task")
	if err != nil {
		return run, err
	}

	meter := startMeter()
	_, err = child.Child{Command: command, Dir: dir, Started: meter.follow}.Run(ctx, request)
	run.Took, run.CPU, run.Memory = meter.stop()
	if err != nil {
		return run, fmt.Errorf("%s: %w", run.Engine(), err)
	}
	run.NodeTime = run.CPU / time.Duration(labelsOf(s.size))
	run.Stats = (&child.Watch{Dir: dir}).Look().Labelling.Stats
	if run.Digests, err = s.digests(ctx); err != nil {
		return run, err
	}
	return run, errors.Join(os.RemoveAll(request.Cache), os.Remove(request.Sealed))
}

func labelsOf(size abi.SectorSize) int64 { return int64(size) / 32 * int64(sdr.LayerCount(size)) }

// prepare can take minutes and cannot be cancelled, so an interruption leaves it to the end of the process.
func (s *Sector) prepare(ctx context.Context, passes int) error {
	done := make(chan error, 1)
	go func() {
		done <- sdr.Engine{Passes: max(passes, 1), Parents: parents.DefaultDir(), Waiting: s.say}.Prepare(s.request.Sector.ProofType)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Sector) digests(ctx context.Context) (map[string]string, error) {
	entries, err := os.ReadDir(s.request.Cache)
	if err != nil {
		return nil, err
	}
	paths, digests := []string{s.request.Sealed}, map[string]string{}
	for _, entry := range entries {
		paths = append(paths, filepath.Join(s.request.Cache, entry.Name()))
	}
	for _, path := range paths {
		if digests[filepath.Base(path)], err = digest(path); err != nil || ctx.Err() != nil {
			return nil, errors.Join(err, ctx.Err())
		}
	}
	return digests, nil
}

func digest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	hash := xxh3.New()
	// The wrapper hides File.WriteTo, which would read 32 KiB at a time.
	_, err = io.CopyBuffer(hash, struct{ io.Reader }{file}, make([]byte, 1<<20))
	return fmt.Sprintf("%x", hash.Sum128().Bytes()), err
}
