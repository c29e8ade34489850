package reference

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/tool/cli"
)

// IsolateEnvironment leaves a test only an empty home, and afterwards undoes whatever a file of settings has put into the environment.
func IsolateEnvironment(t *testing.T) {
	t.Helper()
	home := t.TempDir()
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value) // for its cleanup, which runs after the one below
	}
	t.Cleanup(os.Clearenv)
	os.Clearenv()
	t.Setenv("HOME", home)
}

// CheckDefaultSettings fails unless what `config default` prints is accepted as it is, and with any one or all of its keys uncommented.
func CheckDefaultSettings(t *testing.T, newApp func() *urfave.App) {
	t.Helper()
	IsolateEnvironment(t)
	dir := t.TempDir()
	run := func(out io.Writer, command string) error {
		app := newApp()
		app.Writer = out
		return cli.Run(t.Context(), app, []string{"--repo", dir, "config", command})
	}
	var printed strings.Builder
	if err := run(&printed, "default"); err != nil {
		t.Fatal(err)
	}

	files := map[string]string{"no key": printed.String(), "every key": printed.String()}
	for line := range strings.Lines(printed.String()) {
		if key, commented := strings.CutPrefix(line, "#"); commented && !strings.HasPrefix(key, " ") {
			files[key] = strings.Replace(printed.String(), line, key, 1)
			files["every key"] = strings.Replace(files["every key"], line, key, 1)
		}
	}
	for _, flag := range newApp().Command("run").VisibleFlags() {
		if !strings.Contains(files["every key"], "\n"+flag.Names()[0]+" = ") {
			t.Errorf("the default settings lack %s", flag.Names()[0])
		}
	}
	for what, text := range files {
		if err := os.WriteFile(filepath.Join(dir, cli.ConfigName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := run(io.Discard, "show"); err != nil {
			t.Errorf("with %s: %v", what, err)
		}
	}
}
