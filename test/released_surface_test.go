//go:build ffi

package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
)

// expectAllReleased checks that every line of a file in testdata/released is among today's.
func expectAllReleased(t *testing.T, name string, today []string) {
	t.Helper()
	path := "testdata/released/" + name
	if *recordRelease {
		slices.Sort(today)
		must(t, os.WriteFile(path, []byte(strings.Join(slices.Compact(today), "\n")+"\n"), 0o644))
	}
	for line := range strings.Lines(string(readFile(t, path))) {
		if !slices.Contains(today, strings.TrimSpace(line)) {
			t.Errorf("this was released, and is gone: %s", strings.TrimSpace(line))
		}
	}
}

func TestTheReleasedCommandsAndFlagsRemain(t *testing.T) {
	c := newCluster(t)
	worker := c.workerShell("box")
	expectAllReleased(t, "commands.txt", slices.Concat(c.miner.commandsInHelp(), worker.commandsInHelp()))

	// No help shows these.
	worker.ok("--panic-reports", c.dir, "run", "--timeout", "1m", "--help")
	worker.shows("supervise --help", "JOB")
	c.miner.shows("execute --help", "one task")
}

var (
	helpCommand  = regexp.MustCompile(`(?m)^   ([a-z][-a-z0-9]*(?:, [-a-z0-9]+)*)  `)
	helpFlag     = regexp.MustCompile(`(?:^|, )(--?[a-z][-a-z0-9]*)( \w)?`)
	helpVariable = regexp.MustCompile(`[\[ ](\$[A-Z_0-9]+)[\],]`)
)

// commandsInHelp lists a command and all below it: their names, their flags with
// "=" if they take a value, and the variables that stand in for each flag.
func (s shell) commandsInHelp(words ...string) []string {
	name := strings.Join(append([]string{s.program}, words...), " ")
	lines := []string{name}
	help := s.ok(append(slices.Clone(words), "--help")...)
	_, commands, _ := strings.Cut(help, "\nCOMMANDS:\n")
	commands, _, _ = strings.Cut(commands, "OPTIONS:\n")
	for _, match := range helpCommand.FindAllStringSubmatch(commands, -1) {
		for command := range strings.SplitSeq(match[1], ", ") {
			lines = append(lines, s.commandsInHelp(append(slices.Clone(words), command)...)...)
		}
	}
	_, options, _ := strings.Cut(help, "OPTIONS:\n")
	for option := range strings.Lines(options) {
		spellings, meaning, _ := strings.Cut(strings.TrimSpace(option), "  ")
		for _, match := range helpFlag.FindAllStringSubmatch(spellings, -1) {
			flag := name + " " + match[1]
			if match[2] != "" {
				flag += "="
			}
			lines = append(lines, flag)
			for _, variable := range helpVariable.FindAllStringSubmatch(meaning, -1) {
				lines = append(lines, flag+" "+variable[1])
			}
		}
	}
	return lines
}

// The RPC methods are the fields of api.Miner and api.Worker, which the test of the Go API holds.
func TestTheReleasedRoutesRemain(t *testing.T) {
	c := unpackReleasedRepos(t)
	c.startMiner()
	box, err := repo.Endpoint(c.startWorker("box").repo)
	must(t, err)

	var today []string
	for daemon, e := range map[string]api.Endpoint{"miner": c.endpoint, "worker": box} {
		var routes []string
		_, listed := request(t, e, e.Token, http.MethodGet, "/debug/routes", "")
		must(t, json.Unmarshal([]byte(listed), &routes))
		for _, route := range routes {
			today = append(today, daemon+" serves "+route)
		}
	}

	// Some routes are whole trees, so ask for each of their leaves.
	var path struct{ ID string }
	must(t, json.Unmarshal(readFile(t, c.path("miner", "sectorstore.json")), &path))
	for _, leaf := range []string{
		"GET /remote/stat/PATH", "GET /remote/sealed/s-t01000-1", "GET /remote/cache/s-t01000-1",
		"GET /remote/unsealed/s-t01000-1/5/allocated/0/127", "DELETE /remote/update/s-t01000-1",
		"POST /remote/vanilla/single", "POST /remote/vanilla/porep", "GET /sectors/1/pieces/0",
		"GET /dashboard/", "GET /dashboard/workers", "GET /dashboard/queue", "GET /dashboard/timeline",
		"GET /dashboard/sectors", "GET /dashboard/sectors/1", "GET /health/livez", "GET /debug/metrics",
	} {
		method, route, _ := strings.Cut(leaf, " ")
		status, _ := request(t, c.endpoint, c.endpoint.Token, method, strings.Replace(route, "PATH", path.ID, 1), "")
		today = append(today, fmt.Sprintf("miner answers %s with %d", leaf, status))
	}
	expectAllReleased(t, "routes.txt", today)
}
