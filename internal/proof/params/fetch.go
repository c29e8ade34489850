package params

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/osfile"
)

func (s supply) fetchSet(ctx context.Context, circuit Circuit, size abi.SectorSize, use Use, progress io.Writer) (Set, error) {
	c, err := s.manifest.subject(circuit, size)
	if err != nil {
		return Set{}, err
	}
	if use == Proving && os.Getenv("TRUST_PARAMS") == "1" {
		return Set{}, errors.New("TRUST_PARAMS=1 would skip both the download and its check: unset it")
	}
	dir, err := dirToFetchInto()
	if err != nil {
		return Set{}, err
	}

	_, _ = fmt.Fprintf(progress, "Checking the official %s for %s sectors in %s, and downloading what is missing\n",
		circuit.Describe(use), size.ShortString(), dir)
	if err := s.downloadFiles(ctx, c, use); err != nil {
		return Set{}, fmt.Errorf("fetch the %s: %w", circuit.Describe(use), err)
	}
	return c.inspect(dir, use)
}

// dirToFetchInto creates the official directory with its parents, which go-paramfetch does not.
func dirToFetchInto() (string, error) {
	dir, err := officialDir()
	if err != nil {
		return "", err
	}
	insecure, err := insecureDir()
	if isMarkedInsecure(dir) || err == nil && (dir == insecure || osfile.Same(dir, insecure)) {
		return "", fmt.Errorf("%s is for insecure parameters: set %s to another directory", dir, officialDirEnv)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", fmt.Errorf("prepare the directory for official parameters: %w", err)
	}
	return dir, nil
}

func (s supply) downloadFiles(ctx context.Context, c subject, use Use) error {
	// Given the whole manifest, go-paramfetch would also get every other circuit's files.
	wanted := manifest{}
	for _, name := range c.files(use) {
		wanted[name] = s.manifest[name]
	}
	wantedJSON, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	err = s.download(ctx, wantedJSON, []byte("{}"), uint64(c.size))
	// It reports no error when it is cancelled.
	return cmp.Or(context.Cause(ctx), err)
}
