package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/testkit/reference"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/storiface"
)

func TestEveryLineOfTheDefaultSettingsLoads(t *testing.T) { reference.CheckDefaultSettings(t, newApp) }

// useSettings gives the test a repo with this config.toml, and returns the file's path.
func useSettings(t *testing.T, text string) string {
	t.Helper()
	reference.IsolateEnvironment(t)
	path := filepath.Join(t.TempDir(), cli.ConfigName)
	t.Setenv(cli.Worker.RepoVariable, filepath.Dir(path))
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func runWorker(t *testing.T, line string) string {
	t.Helper()
	var out strings.Builder
	app := newApp()
	app.Writer, app.ErrWriter = &out, new(strings.Builder)
	if err := cli.Run(t.Context(), app, strings.Fields(line)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	useSettings(t, `name = "file"
listen = "127.0.0.1:1"
gpu-poll = "5 m"
enable-gpu-proving = false
no-default = true
precommit1 = true
executor = ["PC2=exec a, 'b'", "C2=c"]
ignore-gpu = ["of-the-file"]
`)
	t.Setenv("LOTUS_WORKER_NAME", "variable")
	t.Setenv("LOTUS_WORKER_LISTEN", "127.0.0.1:2")
	config, _, err := configure(t, "--listen", "127.0.0.1:3", "--ignore-gpu", "of-the-flag")
	got := fmt.Sprint(config.Listen, " ", config.Name, " ", config.NoGPU, cli.TaskNames(config.Tasks), config.IgnoreGPUs, config.Executors[storiface.TTPreCommit2])
	if want := "127.0.0.1:3 variable true [PC1] [of-the-flag]exec a, 'b'"; got != want || config.GPUPoll != 5*time.Minute || err != nil {
		t.Errorf("got %q, %s, %v\nwant %q", got, config.GPUPoll, err, want)
	}
}

func TestOverridesComeFromTheFileUnlessTheEnvironmentHasThem(t *testing.T) {
	useSettings(t, "pc1-32g-max-memory = '70 GiB'\nPC2_32G_MAX_CONCURRENT = 3\nC2_MAX_CONCURRENT = 1\nC2_32G_MAX_CONCURRENT = 2\nCUDA_VISIBLE_DEVICES = 0\n")
	t.Setenv("PC2_MAX_CONCURRENT", "7")
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	shown := runWorker(t, "resources")
	for _, want := range []string{"PC1_32G_MAX_MEMORY=70GiB", "PC2_32G_MAX_CONCURRENT=7", "C2_32G_MAX_CONCURRENT=2", "C2_64G_MAX_CONCURRENT=1"} {
		if !strings.Contains(shown, want) {
			t.Errorf("want %s in:\n%s", want, shown)
		}
	}
	if cards := os.Getenv("CUDA_VISIBLE_DEVICES"); cards != "" {
		t.Errorf("the file gave the card %s to a worker that is to have none", cards)
	}
}

func TestConfigShowNamesEachSourceAndHidesTheToken(t *testing.T) {
	useSettings(t, "\nparallel-fetch-limit = 2\nMINER_API_INFO = 'a.secret.token:/ip4/127.0.0.1/tcp/1/http'\n")
	t.Setenv("LOTUS_WORKER_NO_SWAP", "yes")
	var shown []struct {
		Name, Source, From string
		Value              any
	}
	if err := json.Unmarshal([]byte(runWorker(t, "config show --changed --json --name box")), &shown); err != nil {
		t.Fatal(err)
	}
	want := "[{name flag --name box} {no-swap variable LOTUS_WORKER_NO_SWAP true} {parallel-fetch-limit file config.toml, line 2 2} " +
		"{MINER_API_INFO file config.toml, line 3 (hidden)}]"
	if got := fmt.Sprint(shown); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
	if all := runWorker(t, "config show"); strings.Contains(all, "secret") || !strings.Contains(all, "# default") {
		t.Errorf("got:\n%s", all)
	}
}

func TestTheManualsExampleLoads(t *testing.T) {
	page, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```toml\n")
	example, _, _ = strings.Cut(example, "```")
	useSettings(t, strings.Replace(example, "TOKEN", "a.b.c", 1))
	if shown := runWorker(t, "config show --changed"); strings.Count(shown, "config.toml, line") != strings.Count(example, "\n") {
		t.Errorf("got:\n%s", shown)
	}
}

func TestParamsFetchGoesByTheTasksInTheFile(t *testing.T) {
	useSettings(t, "no-default = true\naddpiece = true\n")
	if got := runWorker(t, "params fetch"); !strings.Contains(got, "None of the worker's tasks") {
		t.Errorf("got %q", got)
	}
}

func TestSavedTasksAreThoseOfTheNextStart(t *testing.T) {
	useSettings(t, "")
	first, _, err := configure(t, "--unseal=false")
	if err != nil {
		t.Fatal(err)
	}
	warning, err := first.SaveTasks(api.TaskChange{Tasks: []storiface.TaskType{storiface.TTAddPiece, storiface.TTUnseal}})
	if warning != "" || err != nil {
		t.Fatalf("got %q, %v", warning, err)
	}
	next, _, err := configure(t)
	want := slices.DeleteFunc(slices.Clone(first.Tasks), func(task storiface.TaskType) bool { return task == storiface.TTAddPiece })
	if !slices.Equal(next.Tasks, want) || err != nil {
		t.Errorf("got %v, %v, want %v", next.Tasks, err, want)
	}
	warning, err = first.SaveTasks(api.TaskChange{Tasks: []storiface.TaskType{storiface.TTUnseal}, Enable: true})
	if !strings.Contains(warning, "take out --unseal") || err != nil {
		t.Errorf("against a flag, got %q, %v", warning, err)
	}
}
