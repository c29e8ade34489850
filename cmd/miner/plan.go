package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/tool/plan"
	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
)

func planCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "plan",
		Usage:     "Simulate a fleet: what it seals, what holds it back, and what one more box would add",
		ArgsUsage: "[FLEET.toml]",
		Description: "The real scheduler runs in virtual time. Only --from-cluster needs a miner: it writes\n" +
			"FLEET.toml from the attached workers and plans it, or with no file prints the fleet.\n\n" + cli.Examples(
			"miner plan examples/fleets/split.toml",
			"miner plan fleet.toml --sectors 1000 --svg timeline.svg",
			"miner plan --from-cluster fleet.toml"),
		Flags: []urfave.Flag{
			&urfave.IntFlag{Name: "sectors", Usage: "seal `N` sectors, whatever the file says", DefaultText: "as in the file"},
			&urfave.PathFlag{Name: "svg", Usage: "draw the timeline into `FILE`"},
			cli.Switch("from-cluster", "write the fleet file from the live miner"),
			cli.Switch("quick", "leave out what one more box, or the native engine, would add"),
			cli.JSONFlag(),
		},
		Action: func(c *urfave.Context) error {
			if n := c.Int("sectors"); c.IsSet("sectors") && (n < 1 || n > fleetfile.MaxSectors) {
				return cli.Usagef("--sectors takes 1 to %d", fleetfile.MaxSectors)
			}
			switch {
			case c.NArg() == 0 && (!c.Bool("from-cluster") || c.IsSet("svg")):
				return cli.Usagef("name a fleet file, as in `miner plan fleet.toml`; --from-cluster writes one")
			case c.Bool("from-cluster"):
				return cli.OnMiner(planCluster)(c)
			}
			return planFile(c)
		},
	}
}

func planFile(c *urfave.Context) error {
	path, err := cli.Path(c.Args().First())
	if err != nil {
		return err
	}
	if svg := c.Path("svg"); svg != "" && osfile.Same(svg, path) {
		return cli.Usagef("--svg names the fleet file itself: give the picture a name of its own")
	}
	fleet, err := fleetfile.Read(path)
	if err != nil {
		return err
	}
	for _, warning := range fleet.Warnings {
		cli.Warnf(c, "%s: %s", path, warning)
	}
	if c.IsSet("sectors") {
		fleet.Sectors = c.Int("sectors")
	}
	report, err := plan.Make(c.Context, fleet, !c.Bool("quick"))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if svg := c.Path("svg"); svg != "" {
		if err := os.WriteFile(svg, report.SVG(), 0o644); err != nil {
			return err
		}
	}
	return cli.Show(c, report, printPlan)
}

func planCluster(c *urfave.Context, miner *api.Miner) error {
	info, err := miner.MinerInfo(c.Context)
	if err != nil {
		return err
	}
	profiles, err := miner.WorkerProfiles(c.Context)
	if err != nil {
		return err
	}
	fleet, notes := plan.FromCluster(info.SectorSize, profiles)
	if c.IsSet("sectors") {
		fleet.Sectors = c.Int("sectors")
	}
	text := "# The workers of a live miner, with the speeds that it has seen.\n"
	for _, note := range notes {
		text += "# " + note + "\n"
		cli.Warnf(c, "%s", note)
	}
	text += fleet.String()

	if c.NArg() == 0 {
		return cli.Show(c, struct{ FleetFile string }{text}, func(p *cli.Printer, _ struct{ FleetFile string }) {
			for line := range strings.Lines(text) {
				p.Linef("%s", strings.TrimSuffix(line, "\n"))
			}
		})
	}
	if err := writeNew(c.Args().First(), text); err != nil {
		return err
	}
	cli.Notef(c, "Wrote %s.", c.Args().First())
	return planFile(c)
}

// writeNew never replaces a file, which may have been edited by hand.
func writeNew(name, text string) error {
	path, err := cli.Path(name)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists: remove it, or give another name", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
