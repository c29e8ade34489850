package main

import (
	"strings"
	"testing"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/cli"
	"github.com/sealyard/sealyard/storiface"
	"github.com/sealyard/sealyard/worker"
)

// configure reads the flags of `worker run` without running it.
func configure(t *testing.T, args ...string) (config worker.Config, warnings string, err error) {
	t.Helper()
	t.Setenv("MINER_API_INFO", "")
	var stderr strings.Builder
	app := newApp()
	app.ErrWriter = &stderr
	app.Command("run").Action = func(c *urfave.Context) (err error) {
		warnOfUnsupported(c)
		config, err = workerConfig(c)
		return err
	}
	err = cli.Run(t.Context(), app, append([]string{"run"}, args...))
	return config, stderr.String(), err
}

func TestTaskFlagsMeanWhatTheyDoInLotus(t *testing.T) {
	for flags, want := range map[string]string{
		"":                                 "C2 PC2 PC1 AP DC",
		"--addpiece=false":                 "C2 PC2 PC1",
		"--addpiece=false --data-cid":      "C2 PC2 PC1 DC",
		"--commit=false --unseal=false":    "PC2 PC1 AP DC",
		"--no-default":                     "",
		"--no-default --addpiece --commit": "C2 AP",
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
	config, warnings, err := configure(t, "--name", "from-flag")
	if err != nil {
		t.Fatal(err)
	}
	tasks := strings.Join(cli.TaskNames(config.Tasks), " ")
	if config.Repo != "/srv/worker" || config.Name != "from-flag" || !config.NoGPU || tasks != "PC1" {
		t.Errorf("got %+v", config)
	}
	if !strings.Contains(warnings, "--unseal") {
		t.Errorf("warned %q, want --unseal named", warnings)
	}
}

func TestAnExecutorsCommandStaysWhole(t *testing.T) {
	const command = `A=b taskset -c 0,1 "my worker" execute`
	config, _, err := configure(t, "--executor", "pc2="+command)
	if got := config.Executors[storiface.TTPreCommit2]; got != command || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRunRefusesByName(t *testing.T) {
	for flags, want := range map[string]string{
		"--windowpost":                      "--windowpost",
		"--winningpost":                     "--winningpost",
		"--external-pc2 x":                  "--executor PC2=",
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
