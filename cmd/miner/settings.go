package main

import (
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/tool/cli"
)

// settings describes config.toml, beyond what follows from the flags of `run`.
func settings() *cli.Settings {
	return &cli.Settings{
		Readers:   []string{"database accept", "params fetch", "params generate"},
		Secrets:   map[string]string{"db": databaseVariable, "fullnode": fullNodeVariable, "lotus-miner": lotusMinerVariable},
		Explicit:  []string{"actor", "sector-size"},
		Variables: cli.DaemonVariables(),
		Check: func(c *urfave.Context) error {
			_, err := minerConfig(c)
			return err
		},
	}
}
