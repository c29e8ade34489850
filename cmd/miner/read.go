package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/renameio/v2"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

func readCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "read",
		Usage:     "Write a file's original bytes, checked against its piece CID",
		ArgsUsage: "N",
		Description: "A sector without an unsealed copy is unsealed first. With -o, the file appears only once it has passed the check.\n\n" +
			cli.Examples("miner sectors read 1 | sha256sum", "miner sectors read 1 --piece 1 -o photo.jpg"),
		Flags: []urfave.Flag{
			&urfave.IntFlag{Name: "piece", Usage: "the file's `INDEX` in sectors status, from 0"},
			outputFlag(),
		},
		Action: onSector(readPiece),
	}
}

func outputFlag() urfave.Flag {
	return &urfave.PathFlag{Name: "output", Aliases: []string{"o"}, DefaultText: "standard output", Usage: "write to `FILE`"}
}

func readPiece(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	sector, err := miner.SectorInfo(c.Context, number)
	if err != nil {
		return err
	}
	index := c.Int("piece")
	switch {
	case len(sector.Pieces) == 0:
		return cli.WithCode(cli.CodeNoPiece, fmt.Errorf("sector %d holds no files", number))
	case index < 0 || index >= len(sector.Pieces):
		return cli.WithCode(cli.CodeNoPiece, fmt.Errorf("sector %d has no piece %d: its pieces are 0 to %d", number, index, len(sector.Pieces)-1))
	}
	if err := unsealForReading(c, miner, number); err != nil {
		return err
	}
	endpoint, err := cli.Miner.Endpoint(c)
	if err != nil {
		return err
	}
	data, err := endpoint.ReadPiece(c.Context, number, index)
	if err != nil {
		return err
	}
	defer data.Close()

	if sector.Pieces[index].PieceCID == "" {
		cli.Warnf(c, "only the length can be checked, since the piece has no CID before AP")
	}
	return writeChecked(c, data, sector.Pieces[index])
}

func writeChecked(c *urfave.Context, data io.Reader, want api.Piece) error {
	write := func(out io.Writer) error { return copyChecked(out, data, want) }
	if !c.IsSet("output") {
		return write(c.App.Writer)
	}
	return writeFile(c.Path("output"), write)
}

func unsealForReading(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	pending, err := miner.SectorUnseal(c.Context, number)
	if err != nil || !pending {
		return err
	}
	cli.Notef(c, "sector %d has no unsealed copy in reach, so it is unsealed first", number)
	return awaitUnsealed(c, miner, number)
}

// awaitUnsealed keeps asking, since a sector stays Sealed while lotus-miner unseals it.
func awaitUnsealed(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	if err := follow(c, miner, number); err != nil {
		return err
	}
	sector, err := miner.SectorInfo(c.Context, number)
	for pending := sector.Chain != nil; pending && err == nil; {
		if !timing.Pause(c.Context, pollInterval) {
			return c.Err()
		}
		pending, err = miner.SectorUnseal(c.Context, number)
	}
	return err
}

func copyChecked(out io.Writer, data io.Reader, want api.Piece) error {
	rest := &io.LimitedReader{R: data, N: want.Size}
	got, err := piece.Commit(io.TeeReader(rest, out), want.PaddedSize.Unpadded())
	switch {
	case err != nil:
		return err
	case rest.N > 0:
		return fmt.Errorf("%s ended %d bytes early", want.Name, rest.N)
	case want.PieceCID != "" && got.PieceCID.String() != want.PieceCID:
		return fmt.Errorf("the stored copy of %s is damaged: its piece CID is %s, not %s; after `miner sectors release-unsealed`, a read makes a new copy from the replica", want.Name, got.PieceCID, want.PieceCID)
	}
	return nil
}

// writeFile replaces a regular file only if write succeeds. A device, pipe or link is written through.
func writeFile(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	pending, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	defer func() { _ = pending.Cleanup() }()
	if err := write(pending); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
