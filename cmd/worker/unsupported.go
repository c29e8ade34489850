package main

import (
	"errors"
	"fmt"
	"slices"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/cli"
)

// These are the flags of lotus-worker that this release cannot honour.
var (
	// A worker is still of use without these tasks.
	missingTasks = []string{"unseal", "replica-update", "prove-replica-update2", "regen-sector-key", "sector-download"}
	// A worker that is meant for proving must not quietly seal instead.
	provingTasks = []string{"windowpost", "winningpost"}
	idleSettings = []string{"timeout", "post-parallel-reads", "post-read-timeout"}
)

func unsupportedFlags() []urfave.Flag {
	flags := []urfave.Flag{&urfave.StringFlag{Name: "external-pc2", Hidden: true}}
	for _, name := range slices.Concat(missingTasks, provingTasks) {
		flags = append(flags, &urfave.BoolFlag{Name: name, EnvVars: lotusVariable(name), Hidden: true})
	}
	for _, name := range idleSettings {
		flags = append(flags, &urfave.StringFlag{Name: name, EnvVars: lotusVariable(name), Hidden: true})
	}
	return flags
}

func refuseUnsupported(c *urfave.Context) error {
	for _, name := range provingTasks {
		if c.Bool(name) {
			return fmt.Errorf("--%s: this release does not run PoSt", name)
		}
	}
	if c.String("external-pc2") != "" {
		return errors.New("--external-pc2 is not supported: use --executor PC2=COMMAND")
	}
	return nil
}

func warnOfUnsupported(c *urfave.Context) {
	for _, name := range missingTasks {
		if c.Bool(name) {
			cli.Warnf(c, "--%s has no effect: this release does not run that task", name)
		}
	}
	for _, name := range append(slices.Clone(idleSettings), "panic-reports") {
		if c.IsSet(name) {
			cli.Warnf(c, "--%s has no effect", name)
		}
	}
}
