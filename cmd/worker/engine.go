package main

import (
	"strings"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
)

func engineFlags() []urfave.Flag {
	return []urfave.Flag{
		&urfave.StringFlag{
			Name: "pc1-engine", EnvVars: []string{"SEALYARD_PC1_ENGINE"}, Value: "library",
			Usage: "compute the layers of PC1 and unsealing with this `ENGINE`: library, or native, which needs less memory",
		},
		&urfave.IntFlag{
			Name: "pc1-passes", EnvVars: []string{"SEALYARD_PC1_PASSES"}, Value: 1,
			Usage: "have the native engine read each layer `N` times: 1, 16 or 32; more passes need less memory and faster disks",
		},
	}
}

// nativePasses is zero for the library.
func nativePasses(c *urfave.Context) (int, error) {
	passes := c.Int("pc1-passes")
	if err := sdr.CheckPasses(passes); err != nil {
		return 0, cli.Usagef("--pc1-passes: %w", err)
	}
	switch engine := strings.ToLower(units.Trim(c.String("pc1-engine"))); {
	case engine == "native":
		return passes, nil
	case engine != "library" && engine != "":
		return 0, cli.Usagef("--pc1-engine is library or native, and not %q", engine)
	case passes != 1:
		return 0, cli.Usagef("--pc1-passes %d needs --pc1-engine native: for the library, leave it out and unset SEALYARD_PC1_PASSES", passes)
	}
	return 0, nil
}
