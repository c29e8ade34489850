//go:build ffi

package test

import (
	"context"
	"errors"
	"net/http/httptest"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/host/repo"
)

// A stockDaemon stands in for one of Lotus's. It takes any token, and notes the methods that are called.
type stockDaemon struct {
	endpoint api.Endpoint

	mu     sync.Mutex
	called []reflect.StructField
}

// serveStock gives a table every method that it lacks, except one that no stock daemon has.
func serveStock[Table api.Miner | api.Worker](t *testing.T, table *Table, lacks string) *stockDaemon {
	d, methods := new(stockDaemon), reflect.ValueOf(table).Elem()
	for _, method := range reflect.VisibleFields(methods.Type()) {
		if handler := methods.FieldByIndex(method.Index); handler.Kind() == reflect.Func && handler.IsNil() && method.Name != lacks {
			handler.Set(d.noting(method))
		}
	}
	server := httptest.NewServer(api.NewServer(table, func(context.Context, string) ([]api.Permission, error) { return api.Permissions("admin") }))
	t.Cleanup(server.Close)
	d.endpoint = api.EndpointAt(server.Listener.Addr().String(), "a.stock.token")
	return d
}

func (d *stockDaemon) noting(method reflect.StructField) reflect.Value {
	return reflect.MakeFunc(method.Type, func([]reflect.Value) []reflect.Value {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.called = append(d.called, method)
		answer := errors.New("the stock daemon has answered " + method.Name)
		if method.Type.NumOut() == 1 {
			return []reflect.Value{reflect.ValueOf(&answer).Elem()}
		}
		return []reflect.Value{reflect.Zero(method.Type.Out(0)), reflect.ValueOf(&answer).Elem()}
	})
}

func (d *stockDaemon) takeCalls() (called []reflect.StructField) {
	d.mu.Lock()
	defer d.mu.Unlock()
	called, d.called = d.called, nil
	return called
}

func stockMiner(t *testing.T) *stockDaemon {
	return serveStock(t, &api.Miner{Version: func(context.Context) (api.Version, error) {
		return api.Version{Version: "1.36.1", APIVersion: build.MinerAPIVersion, Agent: "lotus"}, nil
	}}, "")
}

func stockWorker(t *testing.T) *stockDaemon {
	return serveStock(t, &api.Worker{}, "ResourceSettings")
}

// clientCommands gives a line for each command in a program's reference, but those that need no daemon.
func clientCommands(t *testing.T, program string) (lines [][]string) {
	page := string(readFile(t, "../docs/reference/"+program+".md"))
	arguments := map[string]string{"N": "1", "N...": "1", "TASK...": "PC1", "LEVEL": "info", "SECTOR": "1", "HEX": someSeed, "[TASK...]": "PC1", "[DIR]": "data", "[N...]": "1", "[FLEET.toml]": ""}
	for _, heading := range regexp.MustCompile(`(?m)^## `+program+` (.+)$`).FindAllStringSubmatch(page, -1) {
		words := strings.Fields(heading[1])
		if slices.Contains([]string{"run", "config", "demo", "doctor", "bench", "database", "restore", "params", "execute", "completion"}, words[0]) {
			continue
		}
		for i, word := range words {
			if argument, known := arguments[word]; known {
				words[i] = argument
			} else if word != strings.ToLower(word) {
				words[i] = "data"
			}
		}
		lines = append(lines, strings.Fields(strings.Join(words, " ")))
	}
	return lines
}

func TestNoCommandChangesAStockDaemon(t *testing.T) {
	for _, test := range []struct {
		program, variable string
		start             func(*testing.T) *stockDaemon
		// lookingRole is the role of the methods that only look.
		lookingRole, change string
	}{
		{"miner", "MINER_API_INFO", stockMiner, "read", "sectors remove 1"},
		{"worker", "WORKER_API_INFO", stockWorker, "worker", "stop"},
	} {
		t.Run(test.program, func(t *testing.T) {
			c, stock := newCluster(t), test.start(t)
			c.file("data", 100)
			s := c.miner.with(test.variable + "=" + stock.endpoint.String())
			s.program = test.program

			harmless, looks := []string{"Version", "AuthList", "SectorVerify", "ComputeDataCid", "WaitQuiet"}, 0
			for _, line := range clientCommands(t, test.program) {
				s.try(line...)
				for _, method := range stock.takeCalls() {
					if looks++; !strings.Contains(method.Tag.Get("roles"), test.lookingRole) && !slices.Contains(harmless, method.Name) {
						t.Errorf("%q called %s", line, method.Name)
					}
				}
			}
			if looks == 0 {
				t.Error("no command could look at the stock daemon")
			}
			s.refuses(test.variable+" leads to "+stock.endpoint.Host()+", which is not a Sealyard "+test.program, strings.Fields(test.change)...)
		})
	}
}

func TestARepoThatLeadsToAStockDaemonIsRefusedToo(t *testing.T) {
	c := newCluster(t)
	for name, stock := range map[string]*stockDaemon{"lotusminer": stockMiner(t), "lotusworker": stockWorker(t)} {
		must(t, os.Mkdir(c.path(name), 0o700))
		must(t, (&repo.Repo{Dir: c.path(name)}).Publish(stock.endpoint))
	}
	c.miner.refuses("the repo "+c.path("lotusminer")+" leads to", "--repo", "lotusminer", "stop")
	for _, variable := range []string{"SEALYARD_WORKER_PATH", "LOTUS_WORKER_PATH", "WORKER_PATH"} {
		s := c.miner.with(variable + "=lotusworker")
		s.program = "worker"
		s.refuses("not a Sealyard worker", "tasks", "disable", "--all")
	}
}

func TestAStockMinerStillSignsATokenWithAWarning(t *testing.T) {
	c := newCluster(t)
	got := c.miner.with("MINER_API_INFO="+stockMiner(t).endpoint.String()).try("auth", "create-token", "--perm", "read")
	expectIn(t, got.stderr, "warning: MINER_API_INFO leads to", "has answered AuthNew")
}

func TestACommandWarnsWhenItsRepoAndItsVariableNameDifferentDaemons(t *testing.T) {
	c := startCluster(t)
	c.miner.with("SEALYARD_MINER_PATH="+c.path("other")).start("other", "run", "--listen", c.anyPort).awaitLog("listening")
	byVariable := c.miner.with("MINER_API_INFO=" + c.endpoint.String())
	const warning = "warning: MINER_API_INFO and --repo name different miners"
	for dir, want := range map[string]bool{"miner": false, "other": true, "stopped": true} {
		if got := byVariable.try("--repo", dir, "sectors", "pledge"); got.status != 0 || strings.Contains(got.stderr, warning) != want {
			t.Errorf("--repo %s: got %+v", dir, got)
		}
	}
	if got := view[[]api.Sector](c.miner, "sectors", "list"); len(got) != 3 {
		t.Errorf("the variable's miner has %d sectors, want all 3", len(got))
	}

	first, second := c.startWorker("first", "--no-default", "--unseal"), c.startWorker("second", "--no-default", "--unseal", "SEALYARD_MINER_PATH="+c.path("other"))
	expectIn(t, second.output(), "MINER_API_INFO and --miner-repo name different miners")
	if strings.Contains(first.output(), "different miners") {
		t.Errorf("one miner is taken for two:\n%s", first.output())
	}
	ofFirst, err := repo.Endpoint(first.repo)
	must(t, err)
	expectIn(t, second.with("WORKER_API_INFO="+ofFirst.String()).try("tasks", "list").stderr, "WORKER_API_INFO and --repo name different workers")
}
