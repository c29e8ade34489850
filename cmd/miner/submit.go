package main

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"
	"github.com/zeebo/xxh3"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

func sealCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "seal",
		Usage:     "Seal files into one sector, and print its number",
		ArgsUsage: "FILE...",
		Description: "Each file is a piece, padded with zeros to a power of two. The rest of the sector is zeros.\n\n" + cli.Examples(
			"miner sectors seal --wait notes.txt photo.jpg",
			"miner sectors seal data.car --number 12 --ticket $TICKET --seed later"),
		Flags:  submitFlags(),
		Action: cli.OnMiner(sealFiles),
	}
}

func pledgeCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "pledge",
		Usage:       "Seal empty sectors, and print their numbers",
		Description: cli.Examples("miner sectors pledge --count 8 --wait"),
		Flags:       append(submitFlags(), &urfave.IntFlag{Name: "count", Value: 1, Usage: "seal `N` sectors"}),
		Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
			if err := cli.RequirePositive(c, "count"); err != nil {
				return err
			}
			return submit(c, miner, api.SealRequest{Count: c.Int("count")}, nil)
		}),
	}
}

func submitFlags() []urfave.Flag {
	const randomIfSmall = "the chain's, or else random up to 8MiB sectors"
	return []urfave.Flag{
		&urfave.Uint64Flag{Name: "number", DefaultText: "the next", Usage: "the first sector's number `N`"},
		&urfave.IntFlag{Name: "priority", Usage: "sectors with a higher `N` go first"},
		&urfave.StringFlag{Name: "ticket", DefaultText: randomIfSmall, Usage: "64 `HEX` digits, or random"},
		&urfave.StringFlag{Name: "seed", DefaultText: randomIfSmall, Usage: "64 `HEX` digits, random, or later"},
		proofFlag(),
		syntheticFlag(),
		waitFlag(),
		cli.JSONFlag(),
	}
}

func proofFlag() urfave.Flag {
	return &urfave.StringFlag{Name: "proof", Value: "V1_1", Usage: "the seal proof's `VERSION`: V1 or V1_1"}
}

func syntheticFlag() urfave.Flag {
	return cli.Switch("synthetic", "use synthetic PoRep, which frees the layers before the seed is known")
}

func sealFiles(c *urfave.Context, miner *api.Miner) error {
	files, data, closeFiles, err := openFiles(c.Context, c.Args().Slice())
	if err != nil {
		return err
	}
	defer closeFiles()
	return submit(c, miner, api.SealRequest{Files: files}, data)
}

// openFiles returns the files' contents one after the other.
func openFiles(ctx context.Context, names []string) (files []api.File, data io.Reader, closeFiles func(), err error) {
	var opened []io.Closer
	closeFiles = func() {
		for _, file := range opened {
			_ = file.Close() // they were only read
		}
	}
	var contents []io.Reader
	for _, name := range names {
		file, size, err := cli.OpenInput(name)
		if err != nil {
			closeFiles()
			return nil, nil, nil, err
		}
		opened, contents = append(opened, file), append(contents, io.LimitReader(file, size))
		sum, err := checksumOf(ctx, io.NewSectionReader(file, 0, size))
		if err != nil {
			closeFiles()
			return nil, nil, nil, fmt.Errorf("reading %s: %w", name, err)
		}
		files = append(files, api.File{Name: filepath.Base(name), Size: size, XXH128: sum})
	}
	return files, io.MultiReader(contents...), closeFiles, nil
}

// checksumOf reads a file ahead of its upload, so that the miner can tell whether that is what has arrived.
func checksumOf(ctx context.Context, content io.Reader) (string, error) {
	const chunk = 64 << 20
	hash := xxh3.New()
	for ctx.Err() == nil {
		if _, err := io.CopyN(hash, content, chunk); errors.Is(err, io.EOF) {
			sum := hash.Sum128().Bytes()
			return hex.EncodeToString(sum[:]), nil
		} else if err != nil {
			return "", err
		}
	}
	return "", ctx.Err()
}

func submit(c *urfave.Context, miner *api.Miner, request api.SealRequest, data io.Reader) error {
	info, err := miner.MinerInfo(c.Context)
	if err != nil {
		return err
	}
	if err := applySubmitFlags(c, &request, info.SectorSize); err != nil {
		return err
	}
	numbers, err := miner.SectorSubmit(c.Context, request, data)
	if err != nil {
		return err
	}
	if info.Key.Problem != "" {
		cli.Warnf(c, "C2 will wait: %s", info.Key.Problem)
	}
	err = cli.Show(c, numbers, func(p *cli.Printer, numbers []abi.SectorNumber) {
		for _, number := range numbers {
			p.Linef("%s", number)
		}
	})
	if err != nil {
		return err
	}
	return waitIfAsked(c, miner, numbers...)
}

func applySubmitFlags(c *urfave.Context, request *api.SealRequest, size abi.SectorSize) error {
	for _, flag := range []string{"ticket", "seed"} {
		// An unset shell variable must not turn into a made-up value.
		if c.IsSet(flag) && c.String(flag) == "" {
			return cli.Usagef("--%s is empty: give 64 hex digits, or random", flag)
		}
	}
	request.Ticket = api.Randomness(strings.ToLower(c.String("ticket")))
	request.Seed = api.Randomness(strings.ToLower(c.String("seed")))
	request.Priority = c.Int("priority")
	if c.IsSet("number") {
		request.Number = new(abi.SectorNumber(c.Uint64("number")))
	}
	if !c.IsSet("proof") && !c.Bool("synthetic") {
		return nil // the miner chooses, as its chain may need another
	}
	proof, err := chosenProof(c, size)
	request.Proof = &proof
	return err
}

func chosenProof(c *urfave.Context, size abi.SectorSize) (abi.RegisteredSealProof, error) {
	proof, err := parseProof(c.String("proof"), size)
	switch {
	case err != nil || !c.Bool("synthetic"):
		return proof, err
	case proof < abi.RegisteredSealProof_StackedDrg2KiBV1_1:
		return 0, cli.Usagef("--synthetic needs the proof V1_1: leave out --proof")
	}
	return proof - abi.RegisteredSealProof_StackedDrg2KiBV1_1 + abi.RegisteredSealProof_StackedDrg2KiBV1_1_Feat_SyntheticPoRep, nil
}

// parseProof relies on each version's proofs being numbered in a row, by sector size.
func parseProof(version string, size abi.SectorSize) (abi.RegisteredSealProof, error) {
	first, ok := map[string]abi.RegisteredSealProof{
		"V1":   abi.RegisteredSealProof_StackedDrg2KiBV1,
		"V1_1": abi.RegisteredSealProof_StackedDrg2KiBV1_1,
	}[strings.ReplaceAll(strings.ToUpper(version), ".", "_")]
	if !ok {
		return 0, cli.Usagef("--proof %q: use V1 or V1_1", version)
	}
	for proof := first; abi.SealProofInfos[proof] != nil; proof++ {
		if abi.SealProofInfos[proof].SectorSize == size {
			return proof, nil
		}
	}
	return 0, fmt.Errorf("there is no %s proof for sectors of %d bytes", version, size)
}
