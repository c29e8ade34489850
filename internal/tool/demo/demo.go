// Package demo seals one file on a real cluster that lasts for one command: a
// miner and two workers on loopback, in a temporary directory. It runs the
// commands that an operator would, and checks everything that it claims.
package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/ffi"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

const (
	sectorSize   abi.SectorSize   = 2 << 10
	sectorNumber abi.SectorNumber = 1
	sampleLine                    = "Sealyard sealed this line into a Filecoin sector.\n"
)

// Options are what a user can choose.
type Options struct {
	// File is what to seal. Empty means a sample.
	File string
	// RequireGPU refuses a box without a card. One that has a card must use it anyway.
	RequireGPU bool
}

// Run seals a file, and tells the story on out. It leaves behind only the
// insecure parameters, if it had to make them.
func Run(ctx context.Context, options Options, out io.Writer) (err error) {
	name, content, err := readInput(options.File)
	if err != nil {
		return err
	}
	if err := ffi.Check(); err != nil {
		return err
	}
	c, err := newCluster(out)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()

	if err := c.chooseGPU(options.RequireGPU); err != nil {
		return err
	}
	if err := c.findParams(ctx); err != nil {
		return err
	}
	err = c.run(ctx, func(ctx context.Context) error { return c.tell(ctx, name, content) })
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// readInput holds the file in memory, since a demo's sector is so small.
func readInput(path string) (name string, content []byte, err error) {
	if path == "" {
		return "sample.txt", []byte(strings.Repeat(sampleLine, 20)), nil
	}
	file, size, err := cli.OpenInput(path)
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	if _, err := piece.Layout(sectorSize, []int64{size}); err != nil {
		return "", nil, err
	}
	content, err = io.ReadAll(io.LimitReader(file, size))
	return filepath.Base(path), content, err
}

func (c *cluster) findParams(ctx context.Context) (err error) {
	set := params.Find(sectorSize, params.Proving)
	if set.Problem != "" {
		c.heading("Making insecure Groth parameters; later runs reuse them")
		if set, err = params.Generate(ctx, sectorSize, params.Proving, c.out); err != nil {
			return err
		}
	}
	// Named as the first place to look, the set is the same for prover and verifier.
	c.env = append(c.env, "FIL_PROOFS_PARAMETER_CACHE="+set.Dir)
	return nil
}

func (c *cluster) tell(ctx context.Context, name string, content []byte) error {
	started := time.Now()
	input := filepath.Join("input", name)
	if err := os.Mkdir(c.path("input"), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(c.path(input), content, 0o600); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return c.seal(ctx, input) },
		c.showAttempts,
		c.showFiles,
		c.verify,
		func(ctx context.Context) error { return c.readBack(ctx, content) },
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	c.heading(fmt.Sprintf("Sealed, verified, stored and read back in %s", time.Since(started).Round(time.Second)))
	return c.print.Err()
}

func (c *cluster) verify(ctx context.Context) error {
	c.heading("Verifying the Groth16 proof once more")
	return c.show(ctx, "sectors", "verify", sectorNumber.String())
}

func (c *cluster) readBack(ctx context.Context, original []byte) error {
	c.heading("Reading the file back from the sector")
	var read bytes.Buffer
	if err := c.miner(ctx, &read, "sectors", "read", sectorNumber.String()); err != nil {
		return err
	}
	if !bytes.Equal(read.Bytes(), original) {
		return fmt.Errorf("the %d bytes read back differ from the file's %d", read.Len(), len(original))
	}
	c.print.Linef("All %d bytes are %s to the file.", read.Len(), cli.Good("identical"))
	return nil
}

func (c *cluster) heading(text string) { c.print.Linef("\n%s", cli.Bold("== "+text)) }
