package paths

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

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
