package cli

import (
	"strings"
	"testing"

	urfave "github.com/urfave/cli/v2"
)

func TestCompletion(t *testing.T) {
	for typed, want := range map[string]string{
		"":                          "sectors sealing",
		"sec":                       "sectors",
		"--repo = dir sectors ":     "seal",
		"sectors seal --":           "--wait --ticket --repo --version --help",
		"sectors seal file --w":     "--wait",
		"sectors seal ":             "",
		"sectors seal --ticket --w": "",
		"nonsense ":                 "",
	} {
		var out strings.Builder
		app := &urfave.App{Name: "miner", Writer: &out, Flags: []urfave.Flag{&urfave.PathFlag{Name: "repo"}}, Commands: []*urfave.Command{
			{Name: "sectors", Subcommands: []*urfave.Command{{Name: "seal", Flags: []urfave.Flag{
				Switch("wait", ""), &urfave.StringFlag{Name: "ticket"}, &urfave.StringFlag{Name: "old", Hidden: true},
			}}}},
			{Name: "sealing"},
			{Name: "secret", Hidden: true},
		}}
		err := Run(t.Context(), app, append([]string{completeWord}, strings.Split(typed, " ")...))
		if got := strings.Join(strings.Fields(out.String()), " "); err != nil || got != want {
			t.Errorf("%q: got %q and %v, want %q", typed, got, err, want)
		}
	}
}
