package cli

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	urfave "github.com/urfave/cli/v2"
)

// runTool runs a small program, and returns what it printed.
func runTool(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	report := func(c *urfave.Context) error {
		return Donef(c, "%s repo=%s wait=%t count=%d every=%s", c.Args().Slice(), c.Path("repo"), c.Bool("wait"), c.Int("count"), c.Duration("every"))
	}
	app := &urfave.App{
		Name: "tool", Writer: &out, ErrWriter: &out,
		Flags: []urfave.Flag{&urfave.PathFlag{Name: "repo", Aliases: []string{"old-repo"}}},
		Commands: []*urfave.Command{{Name: "sectors", Subcommands: []*urfave.Command{
			{Name: "list", Action: report},
			{Name: "seal", ArgsUsage: "FILE...", Action: report, Flags: []urfave.Flag{
				&urfave.BoolFlag{Name: "wait", EnvVars: []string{"TOOL_WAIT"}},
				&urfave.IntFlag{Name: "count", Value: 1, EnvVars: []string{"TOOL_COUNT"}},
				&urfave.DurationFlag{Name: "every"},
			}},
		}}},
	}
	err := Run(t.Context(), app, args)
	return strings.TrimSpace(out.String()), err
}

func TestFlagsMayStandAnywhere(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for line, want := range map[string]string{
		"--repo /r sectors seal --wait --count 3 a b":   "[a b] repo=/r wait=true count=3 every=0s",
		"sectors seal a --count=3 b -wait --repo /r":    "[a b] repo=/r wait=true count=3 every=0s",
		"sectors --old-repo=/r seal a --count -3":       "[a] repo=/r wait=false count=-3 every=0s",
		"sectors seal help - -- --wait -x":              "[help - --wait -x] repo= wait=false count=1 every=0s",
		"sectors seal a --wait=YES --count 010":         "[a] repo= wait=true count=10 every=0s",
		"sectors seal a --every 1M30S --repo=~/cluster": fmt.Sprintf("[a] repo=%s wait=false count=1 every=1m30s", filepath.Join(home, "cluster")),
	} {
		if got, err := runTool(t, strings.Fields(line)...); got != want || err != nil {
			t.Errorf("%s\n got %q, %v\nwant %q", line, got, err, want)
		}
	}
}

func TestABadCommandLineIsNamedAndPrintsNothing(t *testing.T) {
	for line, want := range map[string]string{
		"sector":                       `unknown command "sector": ` + "`tool` has sectors",
		"sectors lst":                  "has list, seal",
		"sectors list extra":           `unexpected argument "extra"`,
		"sectors list --wait":          "unknown flag --wait",
		"sectors seal":                 "tool sectors seal FILE...",
		"sectors seal a --count":       "--count needs a value",
		"sectors seal a --repo --wait": "--repo needs a value",
		"sectors seal a --count 1.5":   "not a whole number",
		"sectors seal a --every 10":    "such as 30s",
		"sectors seal a --wait=maybe":  "neither true nor false",
		"sectors list --repo=":         "the path is empty",
	} {
		out, err := runTool(t, strings.Fields(line)...)
		if err == nil || !strings.Contains(err.Error(), want) || out != "" {
			t.Errorf("%s: printed %q with error %v, want only an error with %q", line, out, err, want)
		}
	}
}

func TestVariablesAreReadAsPeopleSaveThem(t *testing.T) {
	t.Setenv("TOOL_WAIT", "\"True\"\r")
	t.Setenv("TOOL_COUNT", " ")
	if got, err := runTool(t, "sectors", "seal", "a"); !strings.Contains(got, "wait=true count=1") {
		t.Errorf("got %q, %v", got, err)
	}
	t.Setenv("TOOL_COUNT", "many")
	if _, err := runTool(t, "sectors", "seal", "a"); err == nil || !strings.Contains(err.Error(), `TOOL_COUNT="many"`) {
		t.Errorf("got %v, want the variable named", err)
	}
}

func TestHelpAndVersionNeedNoArguments(t *testing.T) {
	for line, want := range map[string]string{
		"":                    "COMMANDS",
		"sectors":             "seal",
		"help sectors seal":   "FILE...",
		"sectors seal --help": "--count",
		"sectors seal a -h":   "--count",
		"--version":           "commit",
	} {
		if got, err := runTool(t, strings.Fields(line)...); !strings.Contains(got, want) || err != nil {
			t.Errorf("%q printed %q with error %v, want %q in it", line, got, err, want)
		}
	}
}
