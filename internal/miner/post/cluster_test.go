package post

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/proof"
	"github.com/google/uuid"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const snarkTime = 4 * time.Second

var anyCommR = cid.MustParse("bafkqaaa")

// A cluster is the real scheduler with simulated workers and proofs, in virtual
// time. A partition's "SNARK" is the list of its sectors, such as "[1 2]".
type cluster struct {
	Prover
	t       *testing.T
	boxes   sync.Map // by session
	damaged sync.Map // by number
}

// A box is a PoSt worker that takes one partition at a time.
type box struct {
	name        string
	session     uuid.UUID
	description scheduler.Description
	// fault, if set, is called in place of the work.
	fault  func(ctx context.Context, b *box, asked sectors) (storiface.WindowPoStResult, error)
	silent atomic.Bool
	busy   atomic.Int32
}

func withCluster(t *testing.T, sectorCount int, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t}
		var sealed sectors
		for i := range sectorCount {
			sealed = append(sealed, Sector{PostSectorChallenge: storiface.PostSectorChallenge{
				SealProof: abi.RegisteredSealProof_StackedDrg2KiBV1_1, SectorNumber: abi.SectorNumber(sectorCount - i), SealedCID: anyCommR,
			}})
		}
		c.Prover = Prover{
			Actor: 1000, Scheduler: scheduler.New(scheduler.Config{}), Worker: c.worker, Read: c.read, Execute: fakeChild,
			Sealed: func(context.Context) ([]Sector, error) { return sealed, nil },
			Key:    func(params.Circuit) params.Set { return params.Set{} },
		}
		go c.Scheduler.Run(t.Context())
		test(t, c)

		synctest.Wait()
		for _, b := range c.boxes.Range {
			if b := b.(*box); b.busy.Load() != 0 {
				t.Errorf("%s still works on a proof", b.name)
			}
		}
		if waiting, err := c.Scheduler.Waiting(t.Context()); err != nil || len(waiting) > 0 {
			t.Errorf("the scheduler is left with %v (error %v)", waiting, err)
		}
	})
}

// add attaches workers. Of idle ones, the scheduler takes them in order of name.
func (c *cluster) add(task storiface.TaskType, boxes ...*box) {
	for _, b := range boxes {
		b.session, b.description.Tasks = uuid.New(), []storiface.TaskType{task}
		b.description.Info = storiface.WorkerInfo{Hostname: b.name, Resources: storiface.WorkerResources{
			CPUs: 8, MemPhysical: 64 << 30,
			Resources: storiface.ResourceTable{task: {abi.RegisteredSealProof_StackedDrg2KiBV1_1: {MaxConcurrent: 1}}},
		}}
		c.boxes.Store(b.session, b)
		if err := c.Scheduler.AddWorker(b.session, b, b.description); err != nil {
			c.t.Fatal(err)
		}
	}
}

func (b *box) Session(context.Context) (uuid.UUID, error) {
	if b.silent.Load() {
		return uuid.Nil, scheduler.ErrSilent
	}
	return b.session, nil
}

func (b *box) Describe(context.Context) (scheduler.Description, error) { return b.description, nil }

func (*box) Close() {}

func (b *box) prove(ctx context.Context, challenges []storiface.PostSectorChallenge) (result storiface.WindowPoStResult, err error) {
	var asked sectors
	for _, challenge := range challenges {
		asked = append(asked, Sector{PostSectorChallenge: challenge})
	}
	b.busy.Add(1)
	defer b.busy.Add(-1)
	if b.fault != nil {
		return b.fault(ctx, b, asked)
	}
	return healthy(ctx, b, asked)
}

func healthy(ctx context.Context, _ *box, asked sectors) (result storiface.WindowPoStResult, err error) {
	select {
	case <-time.After(snarkTime):
		result.PoStProofs.ProofBytes = fmt.Append(nil, asked.numbers())
		return result, nil
	case <-ctx.Done():
		return result, ctx.Err()
	}
}

func (c *cluster) worker(session uuid.UUID) (*api.Worker, string, error) {
	found, _ := c.boxes.Load(session)
	b := found.(*box)
	return &api.Worker{
		GenerateWindowPoSt: func(ctx context.Context, _ abi.RegisteredPoStProof, _ abi.ActorID, asked []storiface.PostSectorChallenge, _ int, _ abi.PoStRandomness) (storiface.WindowPoStResult, error) {
			return b.prove(ctx, asked)
		},
		GenerateWinningPoSt: func(ctx context.Context, _ abi.RegisteredPoStProof, _ abi.ActorID, asked []storiface.PostSectorChallenge, _ abi.PoStRandomness) ([]proof.PoStProof, error) {
			result, err := b.prove(ctx, asked)
			return []proof.PoStProof{result.PoStProofs}, err
		},
	}, b.name, nil
}

func (c *cluster) read(_ context.Context, request paths.PoStRequest) ([]byte, error) {
	if _, damaged := c.damaged.Load(request.Sector.SectorNumber); damaged {
		return nil, errors.New("its file is gone")
	}
	return []byte("vanilla"), nil
}

// fakeChild draws the last sector for a Winning PoSt.
func fakeChild(_ context.Context, req child.Request) (child.Result, error) {
	if req.Task == child.TaskChallenge {
		if req.PoStProof == abi.RegisteredPoStProof_StackedDrgWinning2KiBV1 {
			req.Replicas = req.Replicas[len(req.Replicas)-1:]
		}
		return child.Result{Replicas: req.Replicas}, nil
	}
	var numbers []abi.SectorNumber
	for _, replica := range req.Replicas {
		numbers = append(numbers, replica.Number)
	}
	var want []byte
	for partition := range slices.Chunk(numbers, 2) {
		want = fmt.Append(want, partition)
	}
	if string(slices.Concat(req.Proofs...)) != string(want) {
		return child.Result{}, child.ErrBadProof
	}
	return child.Result{Output: want}, nil
}

func (c *cluster) window(options api.PoStOptions) api.PoSt {
	c.t.Helper()
	post, err := c.API().ProvingWindow(c.t.Context(), options)
	if err != nil {
		c.t.Fatal(err)
	}
	return post
}

func wantProof(t *testing.T, post api.PoSt, want string, within time.Duration) {
	t.Helper()
	if !post.Verified || string(post.Proof) != want || post.Took > within {
		t.Errorf("got %q after %s, want %q within %s: %+v", post.Proof, post.Took, want, within, post)
	}
}

func wantAttempts(t *testing.T, post api.PoSt, want ...string) {
	t.Helper()
	var got []string
	for _, attempt := range post.Attempts {
		got = append(got, fmt.Sprintf("%d %s %s", attempt.Partition, attempt.Worker, attempt.Outcome))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("got the attempts %q, want %q", got, want)
	}
}

func wantIn(t *testing.T, got any, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(fmt.Sprint(got), text) {
			t.Errorf("want %q in: %v", text, got)
		}
	}
}
