// Package params finds, generates and fetches the Groth parameters with which
// proofs are made and verified.
//
// Official parameters come from Filecoin's trusted setup. Insecure ones are
// generated from a public seed, for development: anyone can forge a proof under
// them. The proofs library gives both the same file names, so they are kept in
// separate directories and told apart by the digest of the verifying key.
package params

import (
	"context"
	"io"

	"github.com/filecoin-project/go-paramfetch"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/ffi"
	"github.com/sealyard/sealyard/storiface"
)

// largestInsecure is the largest sector that may be proven with insecure parameters.
const largestInsecure abi.SectorSize = 8 << 20

// Use says which files of a set are needed.
type Use int

const (
	// Proving needs the verifying key and the large proving parameters.
	Proving Use = iota
	// Verifying needs only the key.
	Verifying
)

func (u Use) String() string {
	if u == Verifying {
		return "verifying key"
	}
	return "proving parameters"
}

// Program names the program that has this use.
func (u Use) Program() string {
	if u == Verifying {
		return "miner"
	}
	return "worker"
}

// A Set is the parameters of one circuit for one sector size. It is usable unless it has a Problem.
type Set struct {
	storiface.ParamsStatus
	// Dir is the absolute path to give the proofs library as its parameter cache.
	Dir string
}

// A supply is where parameters come from. Tests use one with small files.
type supply struct {
	manifest manifest
	generate func(circuit string, size abi.SectorSize, keyPath, paramsPath string) error
	download func(ctx context.Context, params, srs []byte, size uint64) error
}

var upstream = supply{
	manifest: upstreamManifest(),
	generate: ffi.GenerateParams,
	download: paramfetch.GetParams,
}

// Find returns the set in the official directory if it is whole, or else the one
// in the insecure directory. It reads little but the key, so it notices a missing,
// mismatched or truncated file, but not damage inside the proving parameters.
func (c Circuit) Find(size abi.SectorSize, use Use) Set { return upstream.find(c, size, use) }

// Find is Seal.Find.
func Find(size abi.SectorSize, use Use) Set { return Seal.Find(size, use) }

// Generate makes an insecure set, unless the insecure directory has one. Several
// processes may call it at once. When ctx ends it cleans up and returns, but the
// computation cannot be stopped, so the caller should exit. The proofs library
// writes its percentages to standard error rather than to progress.
func (c Circuit) Generate(ctx context.Context, size abi.SectorSize, use Use, progress io.Writer) (Set, error) {
	return upstream.generateSet(ctx, c, size, use, progress)
}

// Generate is Seal.Generate.
func Generate(ctx context.Context, size abi.SectorSize, use Use, progress io.Writer) (Set, error) {
	return Seal.Generate(ctx, size, use, progress)
}

// Fetch checks the official set against its published digests and downloads what
// is missing or damaged, from IPFS_GATEWAY if that is set. An interrupted download
// is resumed. The progress bar goes to standard error rather than to progress.
func (c Circuit) Fetch(ctx context.Context, size abi.SectorSize, use Use, progress io.Writer) (Set, error) {
	return upstream.fetchSet(ctx, c, size, use, progress)
}
