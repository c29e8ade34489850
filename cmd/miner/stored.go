package main

import (
	"fmt"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// storedCommands work on sealed sectors, which stay provable meanwhile.
func storedCommands() []*urfave.Command {
	waits := []urfave.Flag{waitFlag(), cli.JSONFlag()}
	return []*urfave.Command{{
		Name:        "unseal",
		Usage:       "Make an unsealed copy of a sector from its replica",
		ArgsUsage:   "N...",
		Description: "It takes as long as PC1. `sectors read` unseals a sector by itself when it has to.\n\n" + cli.Examples("miner sectors unseal 12 --wait"),
		Flags:       waits,
		Action:      onSectors(unsealSector),
	}, {
		Name:        "release-unsealed",
		Usage:       "Delete a sector's unsealed copy, to free its space",
		ArgsUsage:   "N...",
		Description: "It first reads the replica, and refuses unless that matches its checksum.\n\n" + cli.Examples("miner sectors release-unsealed 12 --wait"),
		Flags:       waits,
		Action: onSectors(func(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
			return begun(c, miner, number, "The unsealed copy of sector %d is being released.", miner.SectorReleaseUnsealed(c.Context, number))
		}),
	}, {
		Name:        "update",
		Usage:       "Put files into an empty sealed sector (a snap update)",
		ArgsUsage:   "N FILE...",
		Description: "The files are laid out as by `sectors seal`. A sector can be updated once.\n\n" + cli.Examples("miner sectors update 12 notes.txt photo.jpg --wait"),
		Flags:       waits,
		Action:      onSector(updateSector),
	}, {
		Name:        "release-key",
		Usage:       "Delete the replica from before a sector's update",
		ArgsUsage:   "N...",
		Description: "On a chain, wait until the update is final: until then PoSt may ask for the old replica.\n\n" + cli.Examples("miner sectors release-key 12"),
		Flags:       []urfave.Flag{cli.JSONFlag()},
		Action: onSectors(func(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
			return begun(c, miner, number, "Released the key of sector %d.", miner.SectorReleaseKey(c.Context, number))
		}),
	}, {
		Name:        "regen-key",
		Usage:       "Make an updated sector's key again, from its replica and its data",
		ArgsUsage:   "N...",
		Description: cli.Examples("miner sectors regen-key 12 --wait"),
		Flags:       waits,
		Action: onSectors(func(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
			return begun(c, miner, number, "The key of sector %d is being made.", miner.SectorRegenerateKey(c.Context, number))
		}),
	}, downloadCommand(), {
		Name:        "cancel",
		Usage:       "Cancel the unsealing, release, update, download or rebuild of a sealed sector, and leave the sector Sealed",
		ArgsUsage:   "N...",
		Description: cli.Examples("miner sectors cancel 12"),
		Flags:       []urfave.Flag{cli.JSONFlag()},
		Action: onSectors(func(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
			return begun(c, miner, number, "Sector %d is Sealed again.", miner.SectorCancel(c.Context, number))
		}),
	}}
}

// begun confirms a command unless it has failed, and follows the sector under --wait.
func begun(c *urfave.Context, miner *api.Miner, number abi.SectorNumber, confirmation string, err error) error {
	if err != nil {
		return err
	}
	if err := cli.Donef(c, confirmation, number); err != nil {
		return err
	}
	return afterOthersBegin(c, func() error { return waitIfAsked(c, miner, number) })
}

func unsealSector(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	pending, err := miner.SectorUnseal(c.Context, number)
	if err == nil && !pending {
		return cli.Donef(c, "Sector %d can be read as it is.", number)
	}
	if err == nil {
		err = cli.Donef(c, "Sector %d is being unsealed.", number)
	}
	if err != nil || !c.Bool("wait") {
		return err
	}
	return afterOthersBegin(c, func() error { return awaitUnsealed(c, miner, number) })
}

func updateSector(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	files, data, closeFiles, err := openFiles(c.Context, c.Args().Tail())
	if err != nil {
		return err
	}
	defer closeFiles()
	return begun(c, miner, number, "Sector %d is being updated.", miner.SectorUpdate(c.Context, number, files, data))
}

var downloadable = (storiface.FTAll &^ storiface.FTPiece).Each()

func downloadCommand() *urfave.Command {
	var flags []urfave.Flag
	for _, file := range downloadable {
		flags = append(flags, &urfave.StringFlag{Name: file.String(), Usage: fmt.Sprintf("the `URL` of the %s file", file)})
	}
	return &urfave.Command{
		Name:      "download",
		Usage:     "Restore a sector's files from URLs, or take in a sector sealed elsewhere",
		ArgsUsage: "N",
		Description: "A worker with --sector-download fetches them. A cache is a flat tar file, as /remote serves it.\n" +
			"A file that the miner has stored before must have the same checksum.\n\n" + cli.Examples(
			"miner sectors download 12 --replace --sealed https://backup.example/s-t01000-12 --wait",
			"miner sectors download 40 --sealed $URL/sealed --cache $URL/cache.tar --comm-r bagb... --header 'Authorization: Bearer ...'"),
		Flags: append(flags,
			&urfave.GenericFlag{Name: "header", Value: new(headerList), Usage: "send `'NAME: VALUE'` with each request (repeatable)"},
			cli.Switch("replace", "first delete the copies of these files that fail a check"),
			&urfave.StringFlag{Name: "comm-r", Usage: "a new sector's CommR `CID`"},
			&urfave.StringFlag{Name: "comm-d", Usage: "a new sector's CommD `CID`, to unseal or update it"},
			&urfave.StringFlag{Name: "ticket", Usage: "a new sector's ticket in `HEX`, to unseal it"},
			proofFlag(), syntheticFlag(), waitFlag(), cli.JSONFlag()),
		Action: onSector(downloadSector),
	}
}

// A headerList is a repeatable flag whose values may hold commas.
type headerList []storiface.LocationHeader

func (h *headerList) Set(text string) error {
	key, value, ok := strings.Cut(units.Trim(text), ":")
	if !ok {
		return fmt.Errorf("a header needs a colon, as in %q", "Authorization: Bearer TOKEN")
	}
	*h = append(*h, storiface.LocationHeader{Key: strings.TrimSpace(key), Value: strings.TrimSpace(value)})
	return nil
}

func (h *headerList) String() string { return "" }

func downloadSector(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	info, err := miner.MinerInfo(c.Context)
	if err != nil {
		return err
	}
	proof, err := chosenProof(c, info.SectorSize)
	if err != nil {
		return err
	}
	request := api.DownloadRequest{
		Files: map[storiface.SectorFileType]storiface.SectorLocation{}, Replace: c.Bool("replace"),
		CommR: c.String("comm-r"), CommD: c.String("comm-d"), Ticket: api.Randomness(c.String("ticket")), Proof: &proof,
	}
	headers, _ := c.Generic("header").(*headerList)
	for _, file := range downloadable {
		if c.IsSet(file.String()) {
			request.Files[file] = storiface.SectorLocation{URL: units.Trim(c.String(file.String())), Headers: *headers}
		}
	}
	return begun(c, miner, number, "The files of sector %d are being downloaded.", miner.SectorDownload(c.Context, number, request))
}
