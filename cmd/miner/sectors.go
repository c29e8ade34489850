package main

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
)

const insecureProof = "made with INSECURE development parameters; no network accepts it"

func sectorsCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "sectors",
		Usage: "Seal sectors, and look after them",
		Subcommands: append([]*urfave.Command{sealCommand(), pledgeCommand(), {
			Name:        "seed",
			Usage:       "Give a sector the seed that it waits for",
			Description: cli.Examples("miner sectors seed 12 $SEED --wait"),
			ArgsUsage:   "N HEX",
			Flags:       []urfave.Flag{waitFlag(), cli.JSONFlag()},
			Action:      onSector(seedSector),
		}, sectorListCommand(), cli.Watchable(&urfave.Command{
			Name:        "status",
			Usage:       "Show a sector with its pieces and attempts",
			Description: cli.Examples("miner sectors status 12"),
			ArgsUsage:   "N...",
			Flags:       []urfave.Flag{cli.JSONFlag()},
			Action:      onSectors(showSector),
		}), {
			Name:        "verify",
			Usage:       "Check a sector's proof again",
			Description: cli.Examples("miner sectors verify 12"),
			ArgsUsage:   "N...",
			Flags:       []urfave.Flag{cli.JSONFlag()},
			Action:      onSectors(verifySector),
		}, readCommand(), {
			Name:        "retry",
			Usage:       "Resume a failed sector",
			Description: cli.Examples("miner sectors retry 12 --wait", "miner sectors retry 3-7,12"),
			ArgsUsage:   "N...",
			Flags:       []urfave.Flag{waitFlag(), cli.JSONFlag()},
			Action:      onSectors(retrySector),
		}, {
			Name:  "remove",
			Usage: "Stop a sector's work, and delete it with its files",
			Description: "Its files in long-term storage go to the trash, from which `miner storage trash restore`\n" +
				"brings a sealed sector back for a day. On a terminal it asks first.\n\n" + cli.Examples("miner sectors remove 12"),
			ArgsUsage: "N...",
			Flags: []urfave.Flag{
				cli.ReallyDoItFlag("do not ask first, and remove even a sector that is precommitted and not yet proved"),
				cli.Switch("now", "delete its files at once, without using the trash"),
				cli.JSONFlag(),
			},
			Action: removeSectors,
		}, logCommand(), checkCommand(), importCommand(), rebuildCommand()}, storedCommands()...),
	}
}

// onSector makes an action of a function about the sector that the first argument names.
func onSector(action sectorAction) urfave.ActionFunc {
	return func(c *urfave.Context) error {
		number, err := cli.ParseSectorNumber(c.Args().First())
		if err != nil {
			return err
		}
		return cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error { return action(c, miner, number) })(c)
	}
}

func seedSector(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	seed, err := parseSeed(c.Args().Get(1))
	if err != nil {
		return err
	}
	return begun(c, miner, number, "Sector %d has its seed.", miner.SectorSeed(c.Context, number, seed))
}

// parseSeed leaves the length for the miner to judge.
func parseSeed(text string) ([]byte, error) {
	seed, err := hex.DecodeString(strings.TrimPrefix(strings.ToLower(units.Trim(text)), "0x"))
	if err != nil {
		return nil, cli.Usagef("the seed must be 64 hex digits, not %q", text)
	}
	return seed, nil
}

type verdict struct {
	Number abi.SectorNumber
	Valid  bool
	api.Verification
}

func verifySector(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	verification, err := miner.SectorVerify(c.Context, number)
	if err != nil {
		return err
	}
	return cli.Show(c, verdict{number, true, verification}, func(p *cli.Printer, result verdict) {
		p.Linef("The proof of sector %d is %s.", number, cli.Good("valid"))
		if result.Updated {
			p.Linef("That includes the proof of its update.")
		}
		if result.InsecureParams {
			p.Linef("It was %s.", cli.Notice(insecureProof))
		}
	})
}

func retrySector(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	return begun(c, miner, number, "Sector %d is resumed.", miner.SectorRetry(c.Context, number))
}

// removeSectors asks once about several sectors.
func removeSectors(c *urfave.Context) error {
	if !namesOneSector(c) {
		numbers, err := sectorNumbers(c)
		if err != nil {
			return err
		}
		consequence := "What is in long-term storage stays in the trash for up to a day, and the rest is gone."
		if c.Bool("now") {
			consequence = "That cannot be undone."
		}
		if err := cli.Confirm(c, "Remove %d sectors, from %d to %d? %s", len(numbers), numbers[0], numbers[len(numbers)-1], consequence); err != nil {
			return err
		}
	}
	return onSectors(removeSector)(c)
}

func removeSector(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	options := api.RemoveOptions{Force: cli.ReallyDoIt(c), SkipTrash: c.Bool("now")}
	sector, err := miner.SectorInfo(c.Context, number)
	if err != nil {
		return err
	}
	consequence := "That cannot be undone."
	if len(sector.Stored) > 0 && !options.SkipTrash {
		consequence = "Its files stay in the trash for up to a day."
	}
	if namesOneSector(c) {
		if err := cli.Confirm(c, "Remove sector %d, which is in %s? %s", number, sector.State, consequence); err != nil {
			return err
		}
	}
	err = miner.SectorRemoveWith(c.Context, number, options)
	if errors.Is(err, api.ErrUnsupported) { // by a miner of an older release, which has no trash
		if sector.Chain != nil && sector.State != api.StateSealed && !options.Force {
			return fmt.Errorf("sector %d is for the chain, and may be precommitted: give --really-do-it to go on", number)
		}
		err = miner.SectorRemove(c.Context, number)
	}
	if err != nil {
		return err
	}
	return cli.Donef(c, "Removed sector %d.", number)
}
