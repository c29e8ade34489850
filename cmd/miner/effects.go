package main

import "github.com/sealyard/sealyard/internal/tool/cli"

// effects has every command. Only those that change nothing may talk to a lotus-miner.
var effects = cli.Effects{
	"auth api-info":            cli.Changes,
	"auth revoke":              cli.Changes,
	"dashboard":                cli.Changes,
	"proving window":           cli.Changes,
	"proving winning":          cli.Changes,
	"sealing abort":            cli.Changes,
	"sealing cordon":           cli.Changes,
	"sealing drain":            cli.Changes,
	"sealing uncordon":         cli.Changes,
	"sectors cancel":           cli.Changes,
	"sectors check":            cli.Changes,
	"sectors download":         cli.Changes,
	"sectors pledge":           cli.Changes,
	"sectors read":             cli.Changes, // it may unseal
	"sectors regen-key":        cli.Changes,
	"sectors release-key":      cli.Changes,
	"sectors release-unsealed": cli.Changes,
	"sectors remove":           cli.Changes,
	"sectors retry":            cli.Changes,
	"sectors seal":             cli.Changes,
	"sectors seed":             cli.Changes,
	"sectors unseal":           cli.Changes,
	"sectors update":           cli.Changes,
	"stop":                     cli.Changes,
	"storage attach":           cli.Changes,
	"storage detach":           cli.Changes,
	"storage trash empty":      cli.Changes,
	"storage trash restore":    cli.Changes,
	"storage redeclare":        cli.Changes,

	"auth create-token": cli.Computes, // a lotus-miner keeps no record of the tokens that it signs
	"sealing data-cid":  cli.Computes,

	"auth list":          cli.Looks,
	"chain":              cli.Looks,
	"machines list":      cli.Looks,
	"plan":               cli.Looks,
	"proving workers":    cli.Looks,
	"sealing jobs":       cli.Looks,
	"sealing sched-diag": cli.Looks,
	"sealing why":        cli.Looks,
	"sealing workers":    cli.Looks,
	"sectors list":       cli.Looks,
	"sectors log":        cli.Looks,
	"sectors status":     cli.Looks,
	"sectors verify":     cli.Looks,
	"storage find":       cli.Looks,
	"storage list":       cli.Looks,
	"storage trash list": cli.Looks,

	"completion":      cli.Standalone,
	"database accept": cli.Standalone,
	"demo":            cli.Standalone,
	"execute":         cli.Standalone,
	"params fetch":    cli.Standalone,
	"params generate": cli.Standalone,
	"run":             cli.Standalone,
}
