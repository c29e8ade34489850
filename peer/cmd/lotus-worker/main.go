// Lotus-worker is Lotus's own worker program, except that it also starts on a
// host that does not allow 100,000 open files, as many containers do not.
package main

import (
	"fmt"
	"os"

	"github.com/filecoin-project/lotus/api"
	"github.com/filecoin-project/lotus/build/buildconstants"
	"github.com/filecoin-project/lotus/cli/worker"
	"github.com/filecoin-project/lotus/lib/lotuslog"
	"github.com/filecoin-project/lotus/lib/ulimit"
)

func main() {
	if allowed, _, err := ulimit.GetLimit(); err == nil {
		buildconstants.MinerFDLimit = min(buildconstants.MinerFDLimit, allowed)
	}
	api.RunningNodeType = api.NodeWorker
	lotuslog.SetupLogLevels()
	// Lotus's main exits with 0 after an error, which would hide it from a test.
	if err := worker.App().Run(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
