package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/internal/testkit/reference"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

func TestEveryLineOfTheDefaultSettingsLoads(t *testing.T) { reference.CheckDefaultSettings(t, newApp) }

// withSettings runs a command line on a repo with this config.toml, and returns all that it printed.
func withSettings(t *testing.T, text, line string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, cli.ConfigName), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	app := newApp()
	app.Writer, app.ErrWriter = &out, &out
	err := cli.Run(t.Context(), app, append(strings.Fields(line), "--repo", dir))
	return out.String(), err
}

func TestSecretsInTheFileAreBelowTheirVariablesAndNeverShown(t *testing.T) {
	reference.IsolateEnvironment(t)
	const text = `db = "postgres://me:hunter2@127.0.0.1/sealyard"
fullnode = "a.hunter2.b:/ip4/127.0.0.1/tcp/1/http"
lotus-miner = "a.hunter2.b:/ip4/127.0.0.1/tcp/2/http"
`
	for _, line := range []string{"config show", "config show --json"} {
		t.Setenv(fullNodeVariable, "c.hunter2.d:/ip4/127.0.0.1/tcp/3/http")
		shown, err := withSettings(t, text, line)
		if err != nil || strings.Contains(shown, "hunter2") || strings.Count(shown, "(hidden)") != 3 || !strings.Contains(shown, fullNodeVariable) {
			t.Errorf("%s: got %v and:\n%s", line, err, shown)
		}
	}
	for _, bad := range []string{`db = "hunter2"`, `db = hunter2`, `db = ["hunter2"]`, `fullnode = "hunter2:"`, `dv = "hunter2"`} {
		if shown, err := withSettings(t, bad, "config show"); err == nil || strings.Contains(shown+err.Error(), "hunter2") {
			t.Errorf("%s: got %v and:\n%s", bad, err, shown)
		}
	}
}

func TestCommandsBesideRunHeedTheFile(t *testing.T) {
	reference.IsolateEnvironment(t)
	for _, test := range []struct{ text, line, want string }{
		{`db = "mysql://x"`, "database accept", "(config.toml, line 1, sets db)"},
		{`sector-size = "3KiB"`, "params fetch", "(config.toml, line 1, sets sector-size)"},
		{`sector-size = "2KiB"`, "params fetch 5KiB", `"5KiB" is not a sector size`},
		{`not even TOML`, "sectors list", "no miner is running"},
	} {
		if _, err := withSettings(t, test.text, test.line); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s with %s: got %v, want %q", test.line, test.text, err, test.want)
		}
	}
}
