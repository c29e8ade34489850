package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/internal/proof/parents"
	"github.com/sealyard/sealyard/peer/rig"
)

const (
	proofsTarget = 1.05
	proofsCap    = 2 * time.Minute
)

// builds are those of the library that make has linked with cmd/proofs-timer. The first is the peer.
var builds = []string{"upstream", "default", "portable"}

// A timedCall is one that the library makes for a task.
type timedCall struct {
	name, task string
	proof      abi.RegisteredSealProof
	// after are the tasks that make its input.
	after  []string
	rounds int
}

func measureProofs(t *testing.T, results *table) {
	set := params.Find(2<<10, params.Proving)
	if set.Problem != "" {
		t.Fatal(set.Problem)
	}
	graphs := t.TempDir()
	env := []string{parents.Variable + "=" + graphs, "FIL_PROOFS_PARAMETER_CACHE=" + set.Dir, "BELLMAN_NO_GPU=1", "TMPDIR=" + t.TempDir()}
	for _, call := range []timedCall{
		{"PC1 at 8MiB", "pc1", smallProof, nil, 9},
		{"PC1 at 512MiB", "pc1", abi.RegisteredSealProof_StackedDrg512MiBV1_1, nil, 3},
		{"PC2 at 8MiB", "pc2", smallProof, []string{"pc1"}, 3},
		{"C2 at 2KiB", "c2", abi.RegisteredSealProof_StackedDrg2KiBV1_1, []string{"pc1", "pc2"}, 3},
	} {
		graph, err := parents.Dir(graphs).Open(call.proof, func(string) {})
		rig.Must(t, err)
		rig.Must(t, graph.Close())

		times, rounds := call.measure(t, env)
		for i, build := range builds[1:] {
			ours, ratio := times[1+i], times[1+i].Seconds()/times[0].Seconds()
			results.add(row{fmt.Sprintf("%s, %s build", call.name, build), fmt.Sprintf("%.2f s", ours.Seconds()),
				fmt.Sprintf("upstream's build %.2f s", times[0].Seconds()), ratio, fmt.Sprint("≤ ", proofsTarget), verdictOf(ratio <= proofsTarget)})
		}
		results.notef("%s: medians of %d of at most %d rounds.", call.name, rounds, call.rounds)
	}
}

// measure returns each build's median. The builds run at the same time, because on a shared
// machine a second of CPU time does more or less work from one minute to the next.
func (c timedCall) measure(t *testing.T, env []string) (medians []time.Duration, rounds int) {
	dirs, times := make([]string, len(builds)), make([][]time.Duration, len(builds))
	for i := range dirs {
		dirs[i] = t.TempDir()
	}
	for began := time.Now(); rounds == 0 || rounds < c.rounds && time.Since(began) < capped(proofsCap); rounds++ {
		digests := make([]string, len(builds))
		var running errgroup.Group
		for i, build := range builds {
			running.Go(func() error {
				took, digest, err := c.run(build, dirs[i], env)
				times[i], digests[i] = append(times[i], took), digest
				return err
			})
		}
		rig.Must(t, running.Wait())
		if len(slices.Compact(slices.Clone(digests))) > 1 {
			t.Fatalf("%s gives the results %q in the builds %q", c.name, digests, builds)
		}
	}
	for _, each := range times {
		medians = append(medians, median(each))
	}
	return medians, rounds
}

func (c timedCall) run(build, dir string, env []string) (took time.Duration, digest string, err error) {
	var printed []byte
	for _, task := range append(slices.Clone(c.after), c.task) {
		timer := exec.Command(filepath.Join("..", "..", ".build", "timers", build), task, fmt.Sprint(int(c.proof)), dir)
		timer.Env, timer.Stderr = env, os.Stderr
		if printed, err = timer.Output(); err != nil {
			return 0, "", fmt.Errorf("%s in the %s build: %w", task, build, err)
		}
	}
	_, err = fmt.Sscan(string(printed), &took, &digest)
	return took, digest, err
}
