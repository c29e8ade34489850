package main

import (
	"errors"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/cli"
)

func authCommand() *urfave.Command {
	flags := func() []urfave.Flag {
		return []urfave.Flag{
			&urfave.StringFlag{Name: "perm", Usage: "the token's `ROLE`: admin, worker or read"},
			cli.JSONFlag(),
		}
	}
	return &urfave.Command{
		Name:  "auth",
		Usage: "Make tokens for workers and clients",
		Subcommands: []*urfave.Command{{
			Name:        "api-info",
			Usage:       "Print the MINER_API_INFO that leads another box to this miner",
			Description: cli.Examples("miner auth api-info --perm worker"),
			Flags:       flags(),
			Action:      cli.OnMiner(showAPIInfo),
		}, {
			Name:   "create-token",
			Usage:  "Print a new token",
			Flags:  flags(),
			Action: cli.OnMiner(showToken),
		}},
	}
}

type credentials struct {
	Token   string
	Address string `json:",omitempty"`
	APIInfo string `json:",omitempty"`
}

func showToken(c *urfave.Context, miner *api.Miner) error {
	token, err := newToken(c, miner)
	if err != nil {
		return err
	}
	return cli.Show(c, credentials{Token: token}, func(p *cli.Printer, made credentials) { p.Linef("%s", made.Token) })
}

func showAPIInfo(c *urfave.Context, miner *api.Miner) error {
	token, err := newToken(c, miner)
	if err != nil {
		return err
	}
	info, err := miner.MinerInfo(c.Context)
	if err != nil {
		return err
	}
	if info.LoopbackOnly {
		cli.Warnf(c, "the miner listens on loopback only; for other boxes, run it with --listen 0.0.0.0:2345")
	}
	made := credentials{Token: token, Address: info.Address, APIInfo: api.EndpointAt(info.Address, token).String()}
	return cli.Show(c, made, func(p *cli.Printer, made credentials) { p.Linef("MINER_API_INFO=%s", made.APIInfo) })
}

func newToken(c *urfave.Context, miner *api.Miner) (string, error) {
	if !c.IsSet("perm") {
		return "", errors.New("say what the token is for: --perm admin, worker or read")
	}
	permissions, err := api.Permissions(c.String("perm"))
	if err != nil {
		return "", err
	}
	token, err := miner.AuthNew(c.Context, permissions)
	return string(token), err
}
