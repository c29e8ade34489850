package cli

import (
	"strings"
	"testing"

	urfave "github.com/urfave/cli/v2"
)

func appWith(effects Effects, action urfave.ActionFunc) *urfave.App {
	return &urfave.App{Name: "miner", Metadata: effects.Metadata(), Commands: []*urfave.Command{
		{Name: "sectors", Subcommands: []*urfave.Command{{Name: "list", Action: action}, {Name: "shred", Hidden: true, Action: action}}},
	}}
}

func TestACommandWithNoEffectListedCountsAsAChange(t *testing.T) {
	for command, want := range map[string]Effect{"list": Looks, "shred": Changes} {
		got := Standalone
		app := appWith(Effects{"sectors list": Looks}, func(c *urfave.Context) error { got = effectOf(c); return nil })
		if err := Run(t.Context(), app, []string{"sectors", command}); err != nil || got != want {
			t.Errorf("%s: got %d, %v, want %d", command, got, err, want)
		}
	}
}

func TestEffectsMustBeListedForExactlyTheCommands(t *testing.T) {
	for want, effects := range map[string]Effects{
		"`miner sectors shred` is not listed": {"sectors list": Looks},
		"`miner gone`, which is no command":   {"sectors list": Looks, "sectors shred": Changes, "gone": Looks},
	} {
		if err := CheckEffects(appWith(effects, nil)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
