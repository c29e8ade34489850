package post

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const wdp, wnp = storiface.TTWindowPoSt, storiface.TTWinningPoSt

type answer = storiface.WindowPoStResult

func erring(context.Context, *box, sectors) (answer, error) {
	return answer{}, errors.New("out of memory")
}

func lying(context.Context, *box, sectors) (answer, error) { return answer{}, nil }

func hanging(ctx context.Context, _ *box, _ sectors) (answer, error) {
	<-ctx.Done()
	return answer{}, ctx.Err()
}

func freezing(ctx context.Context, b *box, asked sectors) (answer, error) {
	b.silent.Store(true)
	return hanging(ctx, b, asked)
}

// skipping is a worker that cannot read one sector.
func skipping(number abi.SectorNumber, then func()) func(context.Context, *box, sectors) (answer, error) {
	return func(ctx context.Context, b *box, asked sectors) (answer, error) {
		if _, ok := asked.find(number); !ok {
			return healthy(ctx, b, asked)
		}
		then()
		return answer{Skipped: []abi.SectorID{{Miner: 1000, Number: number}}}, nil
	}
}

func TestPartitionsRunInParallelWithinEachWorkersRow(t *testing.T) {
	withCluster(t, 7, func(t *testing.T, c *cluster) {
		c.add(wdp, &box{name: "a"}, &box{name: "b"})
		post := c.window(api.PoStOptions{})
		wantProof(t, post, "[1 2][3 4][5 6][7]", 2*snarkTime)
		if post.Took < 2*snarkTime {
			t.Errorf("two workers of one slot made four SNARKs in %s", post.Took)
		}
		wantProof(t, c.window(api.PoStOptions{Sectors: []abi.SectorNumber{7, 2, 7}}), "[2 7]", snarkTime)
	})
}

func TestFailOver(t *testing.T) {
	withCluster(t, 2, func(t *testing.T, c *cluster) {
		c.add(wdp, &box{name: "a", fault: erring}, &box{name: "b", fault: lying})
		c.add(wdp, &box{name: "c", fault: func(ctx context.Context, b *box, asked sectors) (answer, error) {
			c.Scheduler.DropWorker(b.session)
			return hanging(ctx, b, asked)
		}})
		post := c.window(api.PoStOptions{})
		if post.Verified {
			t.Errorf("got %+v", post)
		}
		wantIn(t, post.Error, "a: out of memory", "b: the proof is not valid", "c: the worker restarted or shut down")
	})
	for name, fault := range map[string]func(context.Context, *box, sectors) (answer, error){
		"an error": erring, "a bad proof": lying, "its own bad link": skipping(1, func() {}),
		"a stray skip": func(context.Context, *box, sectors) (answer, error) {
			return answer{Skipped: []abi.SectorID{{Number: 99}}}, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, 2, func(t *testing.T, c *cluster) {
				c.add(wdp, &box{name: "a", fault: fault}, &box{name: "b", fault: fault}, &box{name: "c"})
				post := c.window(api.PoStOptions{})
				wantProof(t, post, "[1 2]", snarkTime)
				wantAttempts(t, post, "0 a failed", "0 b failed", "0 c done")
			})
		})
	}
}

func TestASecondWorkerJoinsAStuckOne(t *testing.T) {
	for name, test := range map[string]struct {
		stuck  *box
		within time.Duration
	}{
		"hung":   {&box{name: "a", fault: hanging}, window.patience},
		"silent": {&box{name: "a", fault: freezing}, 2 * scheduler.DefaultHeartbeat},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, 2, func(t *testing.T, c *cluster) {
				c.add(wdp, test.stuck, &box{name: "b"})
				post := c.window(api.PoStOptions{})
				wantProof(t, post, "[1 2]", test.within+snarkTime)
				wantAttempts(t, post, "0 a aborted", "0 b done")
			})
		})
	}
}

func TestASlowWorkerMayStillWin(t *testing.T) {
	withCluster(t, 2, func(t *testing.T, c *cluster) {
		c.add(wdp, &box{name: "a"}, &box{name: "b"})
		post := c.window(api.PoStOptions{Patience: time.Second})
		wantProof(t, post, "[1 2]", snarkTime)
		wantAttempts(t, post, "0 a done", "0 b aborted")
	})
}

func TestUnreadableSectorsAreSkippedWithTheirReasons(t *testing.T) {
	withCluster(t, 7, func(t *testing.T, c *cluster) {
		c.damaged.Store(abi.SectorNumber(2), true)
		c.add(wdp, &box{name: "a", fault: skipping(5, func() { c.damaged.Store(abi.SectorNumber(5), true) })})
		post := c.window(api.PoStOptions{})
		wantProof(t, post, "[1 3][4 6][7]", 4*snarkTime)
		wantIn(t, post.Skipped, "[{2 its file is gone} {5 its file is gone}]")
		wantAttempts(t, post, "0 a done", "1 a aborted", "1 a done", "2 a done", "2 a done")

		post = c.window(api.PoStOptions{Sectors: []abi.SectorNumber{2}})
		wantIn(t, post, "no sector could be read", "its file is gone")
	})
	withCluster(t, 2, func(t *testing.T, c *cluster) {
		c.add(wdp, &box{name: "a", fault: skipping(1, func() {})})
		post := c.window(api.PoStOptions{})
		wantProof(t, post, "[2]", snarkTime)
		wantIn(t, post.Skipped, "no PoSt worker could")
	})
}

func TestAFrozenHostCostsOnlyItsSectors(t *testing.T) {
	withCluster(t, 1002, func(t *testing.T, c *cluster) {
		c.Read = func(ctx context.Context, request paths.PoStRequest) ([]byte, error) {
			if request.Sector.SectorNumber <= 1000 {
				<-ctx.Done()
			}
			return nil, ctx.Err()
		}
		c.add(wdp, &box{name: "a"})
		post := c.window(api.PoStOptions{})
		wantProof(t, post, "[1001 1002]", 2*readLimit)
		wantIn(t, post.Skipped[999], "did not answer within 3m0s")
	})
}

func TestTheFirstCheckWaitsForAShareOfTheTimeout(t *testing.T) {
	for timeout, want := range map[time.Duration]string{time.Hour: "within 6m0s", 3 * time.Minute: "within 1m0s"} {
		withCluster(t, 2, func(t *testing.T, c *cluster) {
			c.Read = func(ctx context.Context, request paths.PoStRequest) ([]byte, error) {
				if request.Sector.SectorNumber == 1 {
					<-ctx.Done()
				}
				return nil, ctx.Err()
			}
			c.add(wdp, &box{name: "a"})
			post := c.window(api.PoStOptions{Timeout: timeout})
			wantProof(t, post, "[2]", timeout)
			wantIn(t, post.Skipped, want)
		})
	}
}

func TestWinning(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *cluster) {
		c.add(wnp, &box{name: "a", fault: erring}, &box{name: "b"})
		post, _ := c.API().ProvingWinning(t.Context(), api.PoStOptions{})
		wantProof(t, post, "[3]", snarkTime)

		c.damaged.Store(abi.SectorNumber(3), true)
		post, _ = c.API().ProvingWinning(t.Context(), api.PoStOptions{})
		wantIn(t, post, "sector 3 was drawn, and cannot be read", "its file is gone")
	})
}

func TestNoProofWaitsInVain(t *testing.T) {
	unready := scheduler.Description{Unready: map[storiface.TaskType]string{wdp: "it has no parameters"}}
	away := &box{name: "a"}
	away.silent.Store(true)
	for want, test := range map[string]struct {
		only   *box
		within time.Duration
	}{
		"a: out of memory":            {&box{name: "a", fault: erring}, 0},
		"it has no parameters":        {&box{name: "a", description: unready}, 0},
		"no worker can take it":       {away, absenceLimit + 2*checkInterval},
		"within the timeout of 30m0s": {&box{name: "a", fault: hanging}, window.timeout},
	} {
		withCluster(t, 3, func(t *testing.T, c *cluster) {
			c.add(wdp, test.only)
			time.Sleep(2 * scheduler.DefaultHeartbeat)
			post := c.window(api.PoStOptions{})
			wantIn(t, post.Error, want)
			if post.Verified || post.Took > test.within {
				t.Errorf("%s: got %+v", want, post)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	refusal := func(c *cluster, options api.PoStOptions) error {
		_, err := c.API().ProvingWindow(c.t.Context(), options)
		return err
	}
	withCluster(t, 0, func(t *testing.T, c *cluster) { wantIn(t, refusal(c, api.PoStOptions{}), "no sealed sector to prove") })
	withCluster(t, 2, func(t *testing.T, c *cluster) {
		c.add(wnp, &box{name: "a"})
		wantIn(t, refusal(c, api.PoStOptions{}), "`worker run --windowpost`")
		c.add(wdp, &box{name: "b"})
		wantIn(t, refusal(c, api.PoStOptions{Sectors: []abi.SectorNumber{3}}), "no sealed sector 3")
		wantIn(t, refusal(c, api.PoStOptions{Randomness: []byte{1}}), "must have 32")
		wantIn(t, refusal(c, api.PoStOptions{Timeout: -1}), "negative")
		c.Key = func(params.Circuit) (set params.Set) { set.Problem = "no key"; return set }
		wantIn(t, refusal(c, api.PoStOptions{}), "could not verify the proof: no key")
	})
}
