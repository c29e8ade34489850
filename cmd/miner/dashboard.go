package main

import (
	"io"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/dashboard"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

const maxLinkLength = 1 << 10

func dashboardCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "dashboard",
		Usage: "Print a link that signs a browser in to the dashboard",
		Description: "The link works once. The browser may then do what this command's token may, for a week or until that token is revoked.\n\n" +
			cli.Examples("miner dashboard", "miner dashboard --read-only"),
		Flags:  []urfave.Flag{cli.Switch("read-only", "leave out cordon, drain, forget, abort and retry"), cli.JSONFlag()},
		Action: cli.OnMiner(showLink),
	}
}

type signInLink struct{ URL string }

func showLink(c *urfave.Context, miner *api.Miner) error {
	endpoint, err := cli.Miner.Endpoint(c)
	if err != nil {
		return err
	}
	info, err := miner.MinerInfo(c.Context)
	if err != nil {
		return err
	}
	route := dashboard.LinkRoute
	if c.Bool("read-only") {
		route += "?read-only"
	}
	reply, err := endpoint.Get(c.Context, route)
	if err != nil {
		return err
	}
	defer reply.Close()
	path, err := io.ReadAll(io.LimitReader(reply, maxLinkLength))
	if err != nil {
		return err
	}

	// The browser is often on another box than this command.
	public := api.EndpointAt(info.Address, "")
	if endpoint.UsesTLS() {
		public = public.WithTLS()
	}
	cli.Notef(c, "Open this within %.0f minutes:", dashboard.LinkLifetime.Minutes())
	return cli.Show(c, signInLink{public.URL(string(path))}, func(p *cli.Printer, link signInLink) { p.Linef("%s", link.URL) })
}
