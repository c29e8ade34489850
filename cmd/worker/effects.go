package main

import "github.com/sealyard/sealyard/internal/tool/cli"

// effects has every command. Only those that change nothing may talk to a lotus-worker.
var effects = cli.Effects{
	"log set-level":     cli.Changes,
	"set":               cli.Changes,
	"stop":              cli.Changes,
	"storage attach":    cli.Changes,
	"storage detach":    cli.Changes,
	"storage redeclare": cli.Changes,
	"tasks disable":     cli.Changes,
	"tasks enable":      cli.Changes,

	"info":         cli.Looks,
	"log list":     cli.Looks,
	"resources":    cli.Looks,
	"storage list": cli.Looks,
	"tasks list":   cli.Looks,
	"wait-api":     cli.Looks,
	"wait-quiet":   cli.Looks,

	"bench pc1":       cli.Standalone,
	"completion":      cli.Standalone,
	"config default":  cli.Standalone,
	"config show":     cli.Standalone,
	"doctor":          cli.Standalone,
	"execute":         cli.Standalone,
	"params fetch":    cli.Standalone,
	"params generate": cli.Standalone,
	"run":             cli.Standalone, // it may work for a lotus-miner
	"supervise":       cli.Standalone,
}
