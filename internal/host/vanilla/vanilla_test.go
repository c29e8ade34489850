package vanilla

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/paths"
)

// slowTime is how long the replica "slow" takes.
const slowTime = 10 * time.Minute

// fakeChildren take a second, and prove a replica by its path unless that names a fault.
type fakeChildren struct{ started atomic.Int32 }

func (f *fakeChildren) run(ctx context.Context, req child.Request) (result child.Result, err error) {
	f.started.Add(1)
	took := time.Second
	for _, replica := range req.Replicas {
		reading := child.Reading{Proof: []byte(replica.Sealed)}
		switch name := filepath.Base(replica.Sealed); {
		case name == "hung": // which keeps the whole child from ending
			<-ctx.Done()
			return child.Result{}, context.Cause(ctx)
		case name == "damaged":
			reading = child.Reading{Error: "it is damaged"}
		case name == "slow" && req.ReadTimeout > 0:
			took, reading = req.ReadTimeout, child.Reading{Error: "it took too long"}
		case name == "slow":
			took = slowTime
		}
		result.Readings = append(result.Readings, reading)
	}
	time.Sleep(took)
	return result, nil
}

var window = paths.PoStRequest{ProofType: abi.RegisteredPoStProof_StackedDrgWindow2KiBV1_1}

func readHealthy(t *testing.T, p *prover, count int) *sync.WaitGroup {
	var readers sync.WaitGroup
	for i := range count {
		readers.Go(func() {
			if proof, err := p.post(t.Context(), window, fmt.Sprint(i), ""); err != nil || string(proof) != fmt.Sprint(i) {
				t.Errorf("replica %d: got %q, %v", i, proof, err)
			}
		})
	}
	return &readers
}

func TestReadsShareChildren(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var children fakeChildren
		p := newProver(children.run)
		readers := readHealthy(t, p, 10*batchSize-1)
		if _, err := p.post(t.Context(), window, "damaged", ""); err == nil || err.Error() != "it is damaged" {
			t.Errorf("got %v", err)
		}
		readers.Wait()
		if got := children.started.Load(); got != 10 {
			t.Errorf("%d children ran", got)
		}
	})
}

func TestAHungDiskCostsOnlyItsSectors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProver(new(fakeChildren).run)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var hung sync.WaitGroup
		for range 2*aloneTurns + 1 {
			hung.Go(func() {
				if _, err := p.post(ctx, window, "dead/hung", ""); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("got %v", err)
				}
			})
		}
		synctest.Wait()
		began := time.Now()
		readHealthy(t, p, 5).Wait()
		if took := time.Since(began); took > batchLimit+2*time.Second {
			t.Errorf("the healthy sectors took %s", took)
		}
		hung.Wait()
	})
}

func TestSlowSectorsAreReadToTheEndAndHoldUpNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := newProver(new(fakeChildren).run), time.Now()
		var slow sync.WaitGroup
		for range 6 {
			slow.Go(func() {
				if proof, err := p.post(t.Context(), window, "slow", ""); err != nil || string(proof) != "slow" {
					t.Errorf("got %q, %v", proof, err)
				}
			})
		}
		readHealthy(t, p, 46).Wait()
		if took := time.Since(began); took != gatherTime+slowRead {
			t.Errorf("the healthy sectors took %s", took)
		}
		slow.Wait()
	})
}

func TestAWinningReadDoesNotQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProver(new(fakeChildren).run)
		defer readHealthy(t, p, 20*batchSize).Wait()
		time.Sleep(2 * gatherTime)
		began := time.Now()
		_, err := p.post(t.Context(), paths.PoStRequest{ProofType: abi.RegisteredPoStProof_StackedDrgWinning2KiBV1}, "won", "")
		if took := time.Since(began); err != nil || took != time.Second {
			t.Errorf("got %v after %s", err, took)
		}
	})
}
