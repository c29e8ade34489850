package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	urfave "github.com/urfave/cli/v2"
	"golang.org/x/text/encoding/unicode"
)

func writeConfig(t *testing.T, text string, mode os.FileMode) (dir string) {
	t.Helper()
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, ConfigName), []byte(text), mode); err != nil {
		t.Fatal(err)
	}
	return dir
}

// runIn runs a small daemon, which prints its warnings and then its settings.
func runIn(t *testing.T, dir string) (string, error) {
	t.Helper()
	t.Setenv("TOOL_MULTICORE", "")
	var out strings.Builder
	settings := &Settings{Secrets: map[string]string{"db": "TOOL_DB"}, Variables: []Variable{{Name: "TOOL_MULTICORE"}}}
	app := &urfave.App{
		Name: "tool", ErrWriter: &out, Metadata: settings.With(map[string]any{}),
		Flags: []urfave.Flag{&urfave.PathFlag{Name: "repo"}},
		Commands: []*urfave.Command{{
			Name: "run",
			Flags: []urfave.Flag{
				&urfave.DurationFlag{Name: "worker-timeout", Value: time.Minute}, Switch("keep-busy", ""),
				&urfave.PathFlag{Name: "tls-key"}, &urfave.StringFlag{Name: "db"},
			},
			Action: func(c *urfave.Context) error {
				_, err := fmt.Fprintf(&out, "%s %t %q %q", c.Duration("worker-timeout"), c.Bool("keep-busy"), c.Path("tls-key"), os.Getenv("TOOL_MULTICORE"))
				return err
			},
		}},
	}
	err := Run(t.Context(), app, []string{"run", "--repo", dir})
	return strings.ReplaceAll(out.String(), dir, "REPO"), err
}

func TestSettingsAreReadAsPeopleSaveThem(t *testing.T) {
	const clean = "worker-timeout = \"90s\"\nkeep-busy = true\ntls-key = \"key.pem\"\nTOOL_MULTICORE = 1\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"clean":        clean,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":       utf16,
		"spellings":    "WORKER_TIMEOUT = '1M 30S'\nKeepBusy = 'Yes'\n--tls-key = ' ./key.pem'\ntool-multicore = true",
	} {
		if got, err := runIn(t, writeConfig(t, text, 0o644)); got != `1m30s true "REPO/key.pem" "1"` || err != nil {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestAMistakeInTheSettingsIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"worker-timout = '1s'":            `line 2: unknown key "worker-timout": did you mean worker-timeout?`,
		"colour = 1":                      "`tool config default` lists the keys",
		"repo = '/x'":                     `unknown key "repo"`,
		"worker-timeout = 10":             `line 2: worker-timeout: "10" is not a duration`,
		"worker-timeout = 10s":            "quotes around text and units",
		"keep-busy = [true]":              "not a list",
		"keep-busy = 2026-01-01":          "line 2: keep-busy: write text in quotes",
		"keep-busy = true\nkeep_busy = 0": "line 3: keep-busy is set on line 2 too",
		"db = 'a'\ndb = 'b'":              "line 3",
		"[tool]\nkeep-busy = true":        "line 2: the settings have no tables",
		"# caf\xe9":                       "UTF-8",
	} {
		_, err := runIn(t, writeConfig(t, "# mine\n"+text, 0o600))
		if err == nil || !strings.Contains(err.Error(), want) || CodeOf(err) != CodeSettings {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestLotusTablesAreLeftToLotus(t *testing.T) {
	const lotus = "[API]\n  #Timeout = \"30s\"\n[Logging]\n  [Logging.SubsystemLevels]\n[OnceKnown]\n[Sealing]\n"
	for text, want := range map[string]string{
		"# Default config:\n":        `1m0s false "" ""`,
		lotus:                        `1m0s false "" ""`,
		"keep-busy = true\n" + lotus: `1m0s true "" ""`,
		lotus + "KeepBusy = true":    "warning: REPO/config.toml: the tables from line 1 on are Lotus's, and have no effect here\n" + `1m0s false "" ""`,
		lotus + "keep-busy = true":   "warning: REPO/config.toml, line 7: keep-busy has no effect in a table of Lotus's: move it above line 1\n" + `1m0s false "" ""`,
	} {
		if got, err := runIn(t, writeConfig(t, text, 0o644)); got != want || err != nil {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

func TestASecretThatAllCanReadIsWarnedOf(t *testing.T) {
	dir := writeConfig(t, "db = 'secret'", 0o600)
	for mode, want := range map[os.FileMode]bool{0o600: false, 0o644: true} {
		if err := os.Chmod(filepath.Join(dir, ConfigName), mode); err != nil {
			t.Fatal(err)
		}
		if got, err := runIn(t, dir); strings.Contains(got, "chmod 600") != want || err != nil {
			t.Errorf("at mode %o, got %s, %v", mode, got, err)
		}
	}
}

func TestSavingASwitchKeepsTheRestOfTheFile(t *testing.T) {
	for before, want := range map[string]string{
		"":           "no-swap = true\n",
		"name = 'a'": "name = 'a'\nno-swap = true\n",
		"# why\n  NO_SWAP = 'no' # ask Kim\nname = 'a'\n": "# why\n  no-swap = true # ask Kim\nname = 'a'\n",
		"# what\r\n#no-swap = false\r\n\r\n# next\r\n":    "# what\r\n#no-swap = false\r\nno-swap = true\r\n\r\n# next\r\n",
		"#no-swap = false":                   "#no-swap = false\nno-swap = true\n",
		"name = '''\n#no-swap = 1\n'''\n":    "name = '''\n#no-swap = 1\n'''\nno-swap = true\n",
		"# Lotus's\n[API]\n#no-swap = false": "no-swap = true\n# Lotus's\n[API]\n#no-swap = false",
	} {
		dir := writeConfig(t, before, 0o600)
		err := SaveSwitches(dir, []SavedSwitch{{Flag: Switch("no-swap", ""), On: true}, {Flag: Switch("no-swap", ""), IfAbsent: true}})
		if got, _ := os.ReadFile(filepath.Join(dir, ConfigName)); string(got) != want || err != nil {
			t.Errorf("%q\n got %q, %v\nwant %q", before, got, err, want)
		}
	}
}

func TestSavingFollowsALinkAndKeepsTheMode(t *testing.T) {
	target, dir := filepath.Join(writeConfig(t, "", 0o400), ConfigName), t.TempDir()
	if err := os.Symlink(target, filepath.Join(dir, ConfigName)); err != nil {
		t.Fatal(err)
	}
	if err := SaveSwitches(dir, []SavedSwitch{{Flag: Switch("no-swap", "")}}); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(target); err != nil || info.Size() == 0 || info.Mode() != 0o400 {
		t.Errorf("got %+v, %v", info, err)
	}
}
