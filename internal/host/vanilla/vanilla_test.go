package vanilla

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/paths"
)

// fakeChildren take a second, and prove a replica by its path unless that names a fault.
type fakeChildren struct{ started atomic.Int32 }

func (f *fakeChildren) run(ctx context.Context, req child.Request) (result child.Result, err error) {
	f.started.Add(1)
	time.Sleep(time.Second)
	for _, replica := range req.Replicas {
		switch replica.Sealed {
		case "hung":
			<-ctx.Done()
			return child.Result{}, context.Cause(ctx)
		case "damaged":
			result.Readings = append(result.Readings, child.Reading{Error: "it is damaged"})
		default:
			result.Readings = append(result.Readings, child.Reading{Proof: []byte(replica.Sealed)})
		}
	}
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

func TestAHungDiskCostsOnlyItsSector(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProver(new(fakeChildren).run)
		readers := readHealthy(t, p, 5)
		if _, err := p.post(t.Context(), window, "hung", ""); !errors.Is(err, errTooSlow) {
			t.Errorf("got %v", err)
		}
		readers.Wait()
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
