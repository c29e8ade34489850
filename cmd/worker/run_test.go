package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/storiface"
	"github.com/sealyard/sealyard/worker"
)

// configure reads the flags of `worker run` without running it.
func configure(t *testing.T, args ...string) (config worker.Config, warnings string, err error) {
	t.Helper()
	t.Setenv("MINER_API_INFO", "")
	if !strings.HasPrefix(os.Getenv("HOME"), os.TempDir()) {
		t.Setenv("HOME", t.TempDir())
	}
	var stderr strings.Builder
	app := newApp()
	app.ErrWriter = &stderr
	app.Command("run").Action = func(c *urfave.Context) (err error) {
		config, err = workerConfig(c)
		return err
	}
	err = cli.Run(t.Context(), app, append([]string{"run"}, args...))
	return config, stderr.String(), err
}

func TestTaskFlagsMeanWhatTheyDoInLotus(t *testing.T) {
	for flags, want := range map[string]string{
		"":                            "UNS C2 PC2 PC1 PR2 RU AP DC GSK",
		"--addpiece=false":            "UNS C2 PC2 PC1 PR2 RU GSK",
		"--addpiece=false --data-cid": "UNS C2 PC2 PC1 PR2 RU DC GSK",
		"--commit=false --unseal=false --sector-download": "DL PC2 PC1 PR2 RU AP DC GSK",
		"--no-default":                                "",
		"--no-default --addpiece --commit":            "C2 AP",
		"--windowpost":                                "WDP",
		"--winningpost --precommit1=false --data-cid": "WNP",
	} {
		config, warnings, err := configure(t, strings.Fields(flags)...)
		if got := strings.Join(cli.TaskNames(config.Tasks), " "); got != want || warnings != "" || err != nil {
			t.Errorf("%q: got %q, warnings %q, error %v; want %q", flags, got, warnings, err, want)
		}
	}
}

func TestLotusVariablesYieldToFlags(t *testing.T) {
	t.Setenv("LOTUS_WORKER_PATH", "/srv/worker")
	t.Setenv("LOTUS_WORKER_NO_DEFAULT", "true\r")
	t.Setenv("LOTUS_WORKER_PRECOMMIT1", "1")
	t.Setenv("LOTUS_WORKER_NAME", "from-variable")
	t.Setenv("LOTUS_WORKER_ENABLE_GPU_PROVING", "false")
	t.Setenv("LOTUS_WORKER_UNSEAL", "true")
	config, _, err := configure(t, "--name", "from-flag")
	if err != nil {
		t.Fatal(err)
	}
	tasks := strings.Join(cli.TaskNames(config.Tasks), " ")
	if config.Repo != "/srv/worker" || config.Name != "from-flag" || !config.NoGPU || tasks != "UNS PC1" {
		t.Errorf("got %+v", config)
	}
}

// Each of lotus-worker's settings, by flag and by variable, must change the
// configuration or be named in a warning.
func TestEveryLotusSettingTakesEffect(t *testing.T) {
	type setting struct{ flag, variable, value string }
	settings := []setting{
		{"worker-repo", "LOTUS_WORKER_PATH", "/srv/a"}, {"workerrepo", "WORKER_PATH", "/srv/b"},
		{"miner-repo", "LOTUS_MINER_PATH", "/srv/c"}, {"storagerepo", "LOTUS_STORAGE_PATH", "/srv/d"},
		{"", "STORAGE_API_INFO", "token:/ip4/127.0.0.1/tcp/1/http"},
		{"address", "", "127.0.0.1:1"}, {"http-server-timeout", "", "1s"}, {"data-cid", "", "false"}, {"external-pc2", "", "pc2.sh"},
	}
	for flag, value := range map[string]string{
		"enable-gpu-proving": "false", "listen": "127.0.0.1:1", "timeout": "1m", "name": "box",
		"no-local-storage": "true", "no-swap": "true", "no-default": "true",
		"addpiece": "false", "precommit1": "false", "precommit2": "false", "commit": "false", "unseal": "false",
		"replica-update": "false", "prove-replica-update2": "false", "regen-sector-key": "false",
		"sector-download": "true", "windowpost": "true", "winningpost": "true",
		"parallel-fetch-limit": "2", "post-parallel-reads": "0", "post-read-timeout": "5s",
	} {
		settings = append(settings, setting{flag, "LOTUS_WORKER_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_")), value})
	}
	t.Setenv("HOME", t.TempDir())
	effect := func(t *testing.T, args ...string) string {
		config, warnings, err := configure(t, args...)
		if err != nil {
			t.Fatal(err)
		}
		miner, err := config.Miner()
		config.Miner = nil
		return fmt.Sprintf("%+v %s %v %s", config, miner, err, warnings)
	}
	plain := effect(t)
	if again := effect(t); again != plain {
		t.Fatalf("the configuration varies by itself: %s and %s", plain, again)
	}
	for _, s := range settings {
		t.Run(s.flag+" "+s.variable, func(t *testing.T) {
			if s.flag != "" && effect(t, "--"+s.flag+"="+s.value) == plain {
				t.Error("the flag has no effect")
			}
			if s.variable == "" {
				return
			}
			t.Setenv(s.variable, s.value)
			if effect(t) == plain {
				t.Error("the variable has no effect")
			}
		})
	}
}

func TestLotusDirectoriesAreNeitherTakenNorPassedOver(t *testing.T) {
	for dir, flag := range map[string]string{".lotusworker": "--repo", ".lotusminer": "--miner-repo"} {
		home := t.TempDir()
		t.Setenv("HOME", home)
		if err := os.Mkdir(filepath.Join(home, dir), 0o700); err != nil {
			t.Fatal(err)
		}
		if _, _, err := configure(t); err == nil || !strings.Contains(err.Error(), dir) || !strings.Contains(err.Error(), flag) {
			t.Errorf("with %s: got %v", dir, err)
		}
		if _, _, err := configure(t, flag, filepath.Join(home, dir)); err != nil {
			t.Error(err)
		}
	}
}

func TestTimeLimitsAreReadAsTyped(t *testing.T) {
	config, _, err := configure(t, "--task-timeout", "pc1 = 8H 30m, C2=0", "--task-timeout=UNS=90m\r")
	want := map[storiface.TaskType]time.Duration{storiface.TTPreCommit1: 510 * time.Minute, storiface.TTCommit2: 0, storiface.TTUnseal: 90 * time.Minute}
	if err != nil || !maps.Equal(config.TaskTimeouts, want) {
		t.Errorf("got %v, %v", config.TaskTimeouts, err)
	}
}

func TestAnExecutorsCommandStaysWhole(t *testing.T) {
	const command = `"my wrapper" A=b taskset -c 0,1 'my worker'`
	config, _, err := configure(t, "--executor", "pc2="+command, "--external-pc2", command)
	if got := config.Executors[storiface.TTPreCommit2]; got != command || config.ExternalPC2 != command || err != nil {
		t.Errorf("got %q and %q, %v", got, config.ExternalPC2, err)
	}
}

func TestRunRefusesByName(t *testing.T) {
	for flags, want := range map[string]string{
		"--windowpost --winningpost":        "--windowpost cannot go with --winningpost",
		"--winningpost --commit":            "--winningpost cannot go with --commit",
		"--task-timeout 8h":                 "TASK=TIME",
		"--task-timeout PC1=8":              "not a duration",
		"--task-timeout PC1=1h,pc1=0":       "twice",
		"--post-parallel-reads -1":          "--post-parallel-reads",
		"--executor PC1":                    "TASK=COMMAND",
		"--executor GET=x":                  `"GET" is not one of`,
		"--executor PC1=x --executor pc1=y": "twice",
		"--gpu-poll 0s":                     "--gpu-poll",
		"--parallel-fetch-limit 0":          "--parallel-fetch-limit",
	} {
		if _, _, err := configure(t, strings.Fields(flags)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q in it", flags, err, want)
		}
	}
}
