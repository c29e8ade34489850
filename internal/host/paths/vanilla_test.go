package paths

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/storiface"
)

// echoProver answers with what it was given.
func echoProver(dir string) Prover {
	echo := func(value any, replica, cache string) ([]byte, error) {
		return []byte(strings.ReplaceAll(fmt.Sprint(value, " ", replica, " ", cache), dir, "")), nil
	}
	return Prover{
		PoSt: func(_ context.Context, q PoStRequest, replica, cache string) ([]byte, error) {
			return echo(q.Sector.Challenge, replica, cache)
		},
		PoRep: func(_ context.Context, q PoRepRequest, replica, cache string) ([]byte, error) {
			return echo(q.Seed, replica, cache)
		},
	}
}

func TestProofIsMadeWhereTheSectorIs(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	here, there := c.host(storing("a")), c.host(storing("b"))
	here.prover.PoSt = func(context.Context, PoStRequest, string, string) ([]byte, error) { return nil, errors.New("bad disk") }
	there.prover = echoProver(c.dirs["b"])
	c.put("a", storiface.FTUpdate|storiface.FTUpdateCache, "x", true)
	request := PoStRequest{Miner: sector.Miner, Sector: storiface.PostSectorChallenge{SectorNumber: sector.Number, Challenge: []uint64{7}, Update: true}}
	_, err := there.VanillaPoSt(ctx, request)
	wantError(t, err, "bad disk")

	c.put("b", storiface.FTAll, "x", true)
	proof, err := here.VanillaPoSt(ctx, request)
	must(t, err)
	equal(t, "[7] /update/s-t01000-1 /update-cache/s-t01000-1", string(proof))
	proof, err = here.proveAnywhere(ctx, PoRepRequest{Sector: ref, Seed: []byte{9}})
	must(t, err)
	equal(t, "[9] /sealed/s-t01000-1 /cache/s-t01000-1", string(proof))
	equal(t, true, absent(filepath.Join(c.dirs["a"], "sealed")))
}

func TestVanillaRoutesTakeLotusRequests(t *testing.T) {
	c := newCluster(t)
	h := c.host(storing("a"))
	h.prover = echoProver(c.dirs["a"])
	c.put("a", sealed|cache, "x", true)
	for _, test := range []struct{ route, body, want string }{
		{postRoute, `{"Miner":1000,"Sector":{"SealProof":5,"SectorNumber":1,"SealedCID":null,"Challenge":[3],"Update":false},"ProofType":10}`, "200 [3] /sealed"},
		{porepRoute, `{"Sector":{"ID":{"Miner":1000,"Number":1},"ProofType":5},"Sealed":null,"Unsealed":null,"Ticket":"AQ==","Seed":"Ag=="}`, "200 [2] /sealed"},
		{postRoute, `{"Miner":1000,"Sector":{"SectorNumber":2}}`, "404"},
		{postRoute, `{`, "400"},
		{postRoute, strings.Repeat(" ", maxProofRequest+1), "400 reading the request: it is above the limit of 64 KiB"},
	} {
		w := httptest.NewRecorder()
		h.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/remote"+test.route, strings.NewReader(test.body)))
		if got := fmt.Sprint(w.Code, " ", w.Body); !strings.HasPrefix(got, test.want) {
			t.Errorf("%.100s: got %s", test.body, got)
		}
	}
}

// readingProver answers with the content of the replica and of p_aux.
func readingProver() Prover {
	return Prover{PoSt: func(_ context.Context, _ PoStRequest, replica, cache string) ([]byte, error) {
		data, dataErr := os.ReadFile(replica)
		roots, rootsErr := os.ReadFile(filepath.Join(cache, "p_aux"))
		return append(data, roots...), cmp.Or(dataErr, rootsErr)
	}}
}

var challenge = PoStRequest{Miner: sector.Miner, Sector: storiface.PostSectorChallenge{SectorNumber: sector.Number}}

func TestEveryCopyIsTriedForAProof(t *testing.T) {
	for _, wholeIsPrimary := range []bool{true, false} {
		for _, emptied := range []storiface.SectorFileType{cache, sealed | cache} {
			c := newCluster(t)
			h, asker := c.host(storing("a"), storing("whole")), c.host()
			h.prover = readingProver()
			c.put("whole", sealed|cache, "x", wholeIsPrimary)
			c.put("a", emptied, "", true)
			must(t, os.Remove(filepath.Join(c.cacheOn("a"), "p_aux")))
			for _, from := range []host{h, asker} {
				proof, err := from.VanillaPoSt(t.Context(), challenge)
				must(t, err)
				equal(t, "xx", string(proof))
			}
		}
	}
}

func TestACopyOnAHungPathDoesNotHoldUpAProof(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	h := c.host(storing("dead"), storing("whole"))
	h.prover.PoSt = func(ctx context.Context, request PoStRequest, replica, cache string) ([]byte, error) {
		if strings.HasPrefix(replica, c.dirs["dead"]) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return readingProver().PoSt(ctx, request, replica, cache)
	}
	c.put("dead", sealed|cache, "d", true)
	c.put("whole", sealed|cache, "x", true)
	c.hang("dead")
	proof, err := h.VanillaPoSt(t.Context(), challenge)
	must(t, err)
	equal(t, "xx", string(proof))
}

// A handlerTransport answers requests without a network.
type handlerTransport http.HandlerFunc

func (handle handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	handle(w, r)
	return w.Result(), r.Context().Err()
}

func TestAProofIsWaitedForWhileItsHostAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var frozen atomic.Bool
		peers := transfer.Peers{Transport: handlerTransport(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case frozen.Load():
				<-r.Context().Done()
			case r.Method == http.MethodGet:
				http.NotFound(w, r)
			case timing.Pause(r.Context(), time.Hour):
				_, _ = io.WriteString(w, "proof")
			}
		})}
		proof, err := peers.ProveAt(t.Context(), "http://127.0.0.1:1/remote", postRoute, challenge)
		must(t, err)
		equal(t, "proof", string(proof))

		frozen.Store(true)
		_, err = peers.ProveAt(t.Context(), "http://127.0.0.1:1/remote", postRoute, challenge)
		wantError(t, err, "sent nothing for 2m0s")
	})
}
