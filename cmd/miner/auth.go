package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
)

func authCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "auth",
		Usage: "Make, list and revoke tokens for workers and clients",
		Subcommands: []*urfave.Command{{
			Name:  "api-info",
			Usage: "Print the MINER_API_INFO with which another box connects to this miner",
			Description: cli.Examples(
				"miner auth api-info --perm worker --name rack-3",
				"miner auth api-info --perm worker --standby 192.0.2.2:2345"),
			Flags:  append(tokenFlags(), &urfave.StringSliceFlag{Name: "standby", Usage: "also list the standby miner at `HOST:PORT`"}),
			Action: cli.OnMiner(showAPIInfo),
		}, {
			Name:        "create-token",
			Usage:       "Print a new token",
			Description: cli.Examples("miner auth create-token --perm read --expires 30d --name monitoring"),
			Flags:       tokenFlags(),
			Action:      cli.OnMiner(showToken),
		}, {
			Name:        "list",
			Usage:       "List the tokens by their IDs",
			Description: cli.Examples("miner auth list"),
			Flags:       []urfave.Flag{cli.JSONFlag()},
			Action:      cli.OnMiner(listTokens),
		}, {
			Name:      "revoke",
			Usage:     "End a token for good",
			ArgsUsage: "ID",
			Description: "Takes an ID from `miner auth list`, a token, or a MINER_API_INFO. The miner refuses the token\n" +
				"at once, and workers within 75 s.\n\n" + cli.Examples("miner auth revoke 3f9a61c07be2d584"),
			Flags:  []urfave.Flag{cli.JSONFlag()},
			Action: cli.OnMiner(revokeToken),
		}},
	}
}

func tokenFlags() []urfave.Flag {
	return []urfave.Flag{
		&urfave.StringFlag{Name: "perm", Usage: "the token's `ROLE`: admin, worker, read or retrieve"},
		&urfave.StringFlag{Name: "expires", Value: "never", Usage: "end the token after this `TIME`, such as 12h or 30d"},
		&urfave.StringFlag{Name: "name", Usage: "a `NAME` to know the token by"},
		cli.JSONFlag(),
	}
}

type credentials struct {
	Token   string
	ID      string
	Expires time.Time `json:",omitzero"`
	Address string    `json:",omitempty"`
	APIInfo string    `json:",omitempty"`
}

func showToken(c *urfave.Context, miner *api.Miner) error {
	made, err := newToken(c, miner)
	if err != nil {
		return err
	}
	return cli.Show(c, made, func(p *cli.Printer, made credentials) { p.Linef("%s", made.Token) })
}

func showAPIInfo(c *urfave.Context, miner *api.Miner) error {
	info, err := miner.MinerInfo(c.Context)
	if err != nil {
		return err
	}
	addresses := []string{info.Address}
	for _, standby := range cli.List(c, "standby") {
		if _, err := api.ParseEndpoint(api.EndpointAt(standby, "").String()); err != nil {
			return cli.Usagef("--standby %q: write HOST:PORT, as in 192.0.2.2:2345", standby)
		}
		if !slices.Contains(addresses, standby) {
			addresses = append(addresses, standby)
		}
	}
	made, err := newToken(c, miner)
	if err != nil {
		return err
	}
	if info.LoopbackOnly {
		cli.Warnf(c, "the miner listens on loopback only; for other boxes, run it with --listen 0.0.0.0:2345")
	}
	reached, err := cli.Miner.Endpoint(c)
	if err != nil {
		return err
	}
	entries := make([]string, len(addresses))
	for i, address := range addresses {
		e := api.EndpointAt(address, made.Token)
		if reached.UsesTLS() {
			e = e.WithTLS()
		}
		entries[i] = e.String()
	}
	made.Address, made.APIInfo = info.Address, strings.Join(entries, ",")
	return cli.Show(c, made, func(p *cli.Printer, made credentials) { p.Linef("MINER_API_INFO=%s", made.APIInfo) })
}

func newToken(c *urfave.Context, miner *api.Miner) (made credentials, err error) {
	if !c.IsSet("perm") {
		return made, cli.Usagef("say what the token is for: --perm admin, worker, read or retrieve")
	}
	request := api.TokenRequest{Name: c.String("name")}
	if request.Allow, err = api.Permissions(c.String("perm")); err != nil {
		return made, err
	}
	if request.Lifetime, err = cli.ParseLifetime(c.String("expires")); err != nil {
		return made, fmt.Errorf("--expires: %w", err)
	}
	var token []byte
	if request.Name == "" && request.Lifetime == 0 { // a stock miner can do this much
		token, err = miner.AuthNew(c.Context, request.Allow)
		made.Token = string(token)
	} else {
		made.Token, err = miner.AuthIssue(c.Context, request)
	}
	made.ID, made.Expires = api.TokenID(made.Token), api.UnverifiedTerms(made.Token).Expires
	return made, err
}

func listTokens(c *urfave.Context, miner *api.Miner) error {
	tokens, err := miner.AuthList(c.Context)
	if err != nil {
		return err
	}
	return cli.Show(c, tokens, func(p *cli.Printer, tokens []api.TokenInfo) {
		var rows [][]any
		for _, token := range tokens {
			rows = append(rows, []any{token.ID, token.Role, toMinute(token.Created), tokenState(token), token.Name})
		}
		p.Table([]any{"ID", "Role", "Created", "State", "Name"}, rows)
	})
}

func tokenState(token api.TokenInfo) cli.Styled {
	switch {
	case !token.Revoked.IsZero():
		return cli.Bad("revoked " + toMinute(token.Revoked))
	case token.Expires.IsZero():
		return cli.Good("valid")
	case time.Now().Before(token.Expires):
		return cli.Good("valid until " + toMinute(token.Expires))
	}
	return cli.Notice("expired " + toMinute(token.Expires))
}

func toMinute(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

func revokeToken(c *urfave.Context, miner *api.Miner) error {
	tokenOrID := units.Trim(c.Args().First())
	if endpoint, err := api.ParseEndpoint(tokenOrID); err == nil {
		tokenOrID = endpoint.Token
	}
	revoked, err := miner.AuthRevoke(c.Context, tokenOrID)
	if err != nil {
		return err
	}
	return cli.Show(c, revoked, func(p *cli.Printer, token api.TokenInfo) {
		p.Linef("The %s token %s is revoked.", token.Role, token.ID)
	})
}
