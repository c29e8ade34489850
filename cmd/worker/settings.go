package main

import (
	"regexp"
	"slices"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/proof/flavour"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/storiface"
)

// settings describes config.toml, beyond what follows from the flags of `run`.
func settings() *cli.Settings {
	miner := cli.Variable{
		Name: "MINER_API_INFO", Usage: "The miner's token and address, from `miner auth api-info --perm worker`",
		Secret: true, Rivals: []string{"STORAGE_API_INFO", "--miner-repo"},
	}
	var switches []string
	for _, task := range switchableTasks() {
		switches = append(switches, task.Flag)
	}
	return &cli.Settings{
		Readers:   []string{"doctor", "resources", "params fetch", "params generate", "bench pc1"},
		Explicit:  switches, // precommit1 = true counts under no-default
		Variables: slices.Concat([]cli.Variable{miner}, cli.DaemonVariables(), cli.SealingVariables(), overrideVariables()),
		Check: func(c *urfave.Context) error {
			if _, err := workerConfig(c); err != nil {
				return err
			}
			_, err := flavour.Own().ReadOverrides()
			return err
		},
	}
}

// overrideExamples stand for the hundreds of overrides in the default file.
var overrideExamples = map[string]string{
	"PC1_MAX_CONCURRENT": "The most PC1s that run at once. Every name from `worker resources --all` is a key like this",
	"PC1_32G_MAX_MEMORY": "The memory of a PC1 at its peak, such as 64GiB, for one sector size",
}

var sizeInOverride = regexp.MustCompile(`_\d+[KMG]_`)

// overrideVariables has each cell of the resource table, with and without its sector size.
func overrideVariables() (variables []cli.Variable) {
	defaults, _ := storiface.ReadOverrides(nil) // only an override can be malformed
	listed := map[string]bool{}
	for _, cell := range defaults.Settings {
		general := sizeInOverride.ReplaceAllString(cell.Name, "_")
		if !listed[general] {
			listed[general] = true
			variables = append(variables, cli.Variable{Name: general, Usage: overrideExamples[general]})
		}
		if cell.Name != general {
			// The name with a size is the stronger, but the environment must beat the file.
			variables = append(variables, cli.Variable{Name: cell.Name, Usage: overrideExamples[cell.Name], Rivals: []string{general}})
		}
	}
	return variables
}
