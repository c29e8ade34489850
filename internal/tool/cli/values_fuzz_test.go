package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	urfave "github.com/urfave/cli/v2"
)

func TestParseLifetime(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30d": 30 * day, " '2 Weeks'\r\n": 14 * day, "1d 12H": 36 * time.Hour, "1.5h": 90 * time.Minute, "10m": 10 * time.Minute, "Never": 0,
	} {
		if got, err := ParseLifetime(text); got != want || err != nil {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "30", "0d", "-1d", "6M", "6 months", "5000ms", "101y", "1d and more"} {
		if got, err := ParseLifetime(text); err == nil {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

// Whatever is accepted must mean the same once it is written cleanly.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{"010", " Yes", "1M30S", "30d", "f01000", "32 GiB"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, flag := range []urfave.Flag{&urfave.BoolFlag{}, &urfave.IntFlag{}, &urfave.Uint64Flag{}, &urfave.DurationFlag{}, &urfave.StringFlag{}} {
			survives(t, text, func(text string) (string, error) { return cleanValue(flag, text) }, "%s")
		}
		survives(t, text, ParseActor, "f0%d")
		survives(t, text, ParseSectorNumber, "%d")
		survives(t, text, ParseSectorSize, "%d")
		if lifetime, err := ParseLifetime(text); err == nil && (lifetime < 0 || lifetime > 100*year) {
			t.Errorf("got the lifetime %s", lifetime)
		}
	})
}

func survives[T comparable](t *testing.T, text string, parse func(string) (T, error), format string) {
	t.Helper()
	if value, err := parse(text); err == nil {
		if again, err := parse(fmt.Sprintf(format, value)); again != value || err != nil {
			t.Errorf("%v came back as %v, %v", value, again, err)
		}
	}
}

func FuzzCommandLine(f *testing.F) {
	f.Add("sectors seal a --count=3 b -wait --repo /r")
	f.Add("sectors --old-repo=/r seal -- --every")
	f.Fuzz(func(t *testing.T, line string) {
		if out, err := runTool(t, strings.Split(line, " ")...); err != nil && out != "" {
			t.Errorf("it failed with %v, and printed %q", err, out)
		}
	})
}
