//go:build ffi

package test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/sealyard/sealyard/api"
)

func TestTheExampleClientPledgesASector(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box")
	example := exec.CommandContext(t.Context(), "go", "run", "../examples/client")
	example.Env = append(os.Environ(), "MINER_API_INFO="+c.endpoint.String())
	output, err := example.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	expectIn(t, string(output), "1 "+c.awaitState(1, api.StateWaitSeed).CommR)
}
