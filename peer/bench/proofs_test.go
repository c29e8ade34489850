package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/params"
	"github.com/sealyard/sealyard/internal/parents"
	"github.com/sealyard/sealyard/peer/rig"
)

const (
	proofsTarget = 1.05
	proofsCap    = 5 * time.Minute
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
		{"PC1 at 8MiB", "pc1", smallProof, nil, 15},
		{"PC1 at 512MiB", "pc1", abi.RegisteredSealProof_StackedDrg512MiBV1_1, nil, 3},
		{"PC2 at 8MiB", "pc2", smallProof, []string{"pc1"}, 5},
		{"C2 at 2KiB", "c2", abi.RegisteredSealProof_StackedDrg2KiBV1_1, []string{"pc1", "pc2"}, 3},
	} {
		graph, err := parents.Dir(graphs).Open(call.proof, func(string) {})
		rig.Must(t, err)
		rig.Must(t, graph.Close())

		times, rounds := inTurns(call.rounds, capped(proofsCap), call.contenders(t, env)...)
		for i, build := range builds[1:] {
			ours, ratio := times[1+i], times[1+i].Seconds()/times[0].Seconds()
			results.add(row{fmt.Sprintf("%s, %s build", call.name, build), fmt.Sprintf("%.2f s", ours.Seconds()),
				fmt.Sprintf("upstream's build %.2f s", times[0].Seconds()), ratio, fmt.Sprint("≤ ", proofsTarget), verdictOf(ratio <= proofsTarget)})
		}
		results.notef("%s: medians of %d rounds.", call.name, rounds)
	}
}

// contenders has one for each build. They must all give the same result.
func (c timedCall) contenders(t *testing.T, env []string) (contenders []func() time.Duration) {
	dir := t.TempDir()
	var first string
	for _, build := range builds {
		run := func(task string) (took time.Duration, digest string) {
			timer := exec.Command(filepath.Join("..", "..", ".build", "timers", build), task, fmt.Sprint(int(c.proof)), dir)
			timer.Env, timer.Stderr = env, os.Stderr
			printed, err := timer.Output()
			rig.Must(t, err)
			_, err = fmt.Sscan(string(printed), &took, &digest)
			rig.Must(t, err)
			return took, digest
		}
		contenders = append(contenders, func() time.Duration {
			for _, task := range c.after {
				run(task)
			}
			took, digest := run(c.task)
			if first = cmp.Or(first, digest); digest != first {
				t.Fatalf("%s gives %s in the %s build, and %s in upstream's", c.name, digest, build, first)
			}
			return took
		})
	}
	return contenders
}
