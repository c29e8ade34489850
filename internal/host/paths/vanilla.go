package paths

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

const (
	postRoute  = "/vanilla/single"
	porepRoute = "/vanilla/porep"

	maxProofRequest = 64 << 10
)

// A Prover makes vanilla proofs from files on this host. A host that lacks one
// of the functions refuses those requests.
type Prover struct {
	// PoSt is given the update's files if the challenge is for them.
	PoSt  func(ctx context.Context, request PoStRequest, replica, cache string) ([]byte, error)
	PoRep func(ctx context.Context, request PoRepRequest, replica, cache string) ([]byte, error)
}

// A PoStRequest asks for the vanilla proof of one sector's challenges.
type PoStRequest struct {
	Miner     abi.ActorID
	Sector    storiface.PostSectorChallenge
	ProofType abi.RegisteredPoStProof
}

// A PoRepRequest asks for the output of C1.
type PoRepRequest struct {
	Sector           storiface.SectorRef
	Sealed, Unsealed cid.Cid
	Ticket           abi.SealRandomness
	Seed             abi.InteractiveSealRandomness
}

// A proofRequest is either of the two.
type proofRequest interface {
	route() string
	files() (replica, cache sectorfile.ID)
	prove(ctx context.Context, by Prover, replica, cache string) ([]byte, error)
}

var errNoProver = errors.New("this daemon makes no such proofs")

func (PoStRequest) route() string { return postRoute }

func (q PoStRequest) files() (replica, cache sectorfile.ID) {
	sector := abi.SectorID{Miner: q.Miner, Number: q.Sector.SectorNumber}
	if q.Sector.Update {
		return sectorfile.ID{Sector: sector, Type: storiface.FTUpdate}, sectorfile.ID{Sector: sector, Type: storiface.FTUpdateCache}
	}
	return sectorfile.ID{Sector: sector, Type: storiface.FTSealed}, sectorfile.ID{Sector: sector, Type: storiface.FTCache}
}

func (q PoStRequest) prove(ctx context.Context, by Prover, replica, cache string) ([]byte, error) {
	if by.PoSt == nil {
		return nil, errNoProver
	}
	return by.PoSt(ctx, q, replica, cache)
}

func (PoRepRequest) route() string { return porepRoute }

func (q PoRepRequest) files() (replica, cache sectorfile.ID) {
	return sectorfile.ID{Sector: q.Sector.ID, Type: storiface.FTSealed}, sectorfile.ID{Sector: q.Sector.ID, Type: storiface.FTCache}
}

func (q PoRepRequest) prove(ctx context.Context, by Prover, replica, cache string) ([]byte, error) {
	if by.PoRep == nil {
		return nil, errNoProver
	}
	return by.PoRep(ctx, q, replica, cache)
}

// VanillaPoSt has a sector's challenges read where it is stored: here if possible, and otherwise by
// each host that holds it. Only ctx limits a read, for as long as its host and its path answer.
func (l *Local) VanillaPoSt(ctx context.Context, request PoStRequest) ([]byte, error) {
	return l.proveAnywhere(ctx, request)
}

// copiesToProve lists the copies of a file, the current ones first. A stale one is worth
// a try, since the proof is checked against the sector's commitment.
func (l *Local) copiesToProve(ctx context.Context, file sectorfile.ID) ([]storiface.SectorStorageInfo, error) {
	copies, err := l.peers.Copies(ctx, file)
	stale := slices.DeleteFunc(slices.Clone(copies), func(c storiface.SectorStorageInfo) bool { return c.Primary })
	current := slices.DeleteFunc(copies, func(c storiface.SectorStorageInfo) bool { return !c.Primary })
	return append(current, stale...), err
}

func (l *Local) proveAnywhere(ctx context.Context, request proofRequest) ([]byte, error) {
	replica, _ := request.files()
	copies, err := l.copiesToProve(ctx, replica)
	if err != nil {
		return nil, err
	}
	var hosts []string
	for _, c := range transfer.CurrentCopies(copies) {
		if l.path(c.ID) != nil {
			hosts = append(hosts, l.url)
		}
	}
	for _, c := range copies {
		hosts = append(hosts, c.BaseURLs...)
	}
	if len(hosts) == 0 {
		return nil, fmt.Errorf("no attached path holds %s", replica)
	}
	proof, err := firstProof(ctx, distinct(hosts), func(ctx context.Context, base string) ([]byte, error) {
		if base == l.url {
			return l.proveHere(ctx, request)
		}
		return l.peers.ProveAt(ctx, base, request.route(), request)
	})
	if err != nil {
		return nil, fmt.Errorf("proving %s: %w", replica, err)
	}
	return proof, nil
}

// distinct keeps the first of each value.
func distinct(values []string) (first []string) {
	for _, value := range values {
		if !slices.Contains(first, value) {
			first = append(first, value)
		}
	}
	return first
}

// A pairing is where a proof's replica and its cache are read.
type pairing struct{ replica, cache *localPath }

// rank puts the pairings on silent paths last, and before them those that span two paths.
func (p pairing) rank() int {
	switch {
	case p.replica.mount.check(slowLimit) != nil || p.cache.mount.check(slowLimit) != nil:
		return 2
	case p.replica != p.cache:
		return 1
	}
	return 0
}

// proveHere tries each of this host's replicas with each of its caches.
func (l *Local) proveHere(ctx context.Context, request proofRequest) ([]byte, error) {
	replica, cache := request.files()
	replicas, err := l.ownCopies(ctx, replica)
	if err != nil {
		return nil, err
	}
	caches, err := l.ownCopies(ctx, cache)
	if err != nil {
		return nil, err
	}
	var pairings []pairing
	for _, withReplica := range replicas {
		for _, withCache := range caches {
			pairings = append(pairings, pairing{withReplica, withCache})
		}
	}
	slices.SortStableFunc(pairings, func(a, b pairing) int { return a.rank() - b.rank() })
	return firstProof(ctx, pairings, func(ctx context.Context, on pairing) ([]byte, error) { return l.proveFrom(ctx, request, on) })
}

func (l *Local) ownCopies(ctx context.Context, file sectorfile.ID) (paths []*localPath, _ error) {
	copies, err := l.copiesToProve(ctx, file)
	for _, c := range copies {
		if p := l.path(c.ID); p != nil {
			paths = append(paths, p)
		}
	}
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("%w %s", errNotHeld, file)
	}
	return paths, err
}

func (l *Local) proveFrom(ctx context.Context, request proofRequest, on pairing) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	replica, cache := request.files()
	for i, p := range []*localPath{on.replica, on.cache} {
		file := []sectorfile.ID{replica, cache}[i]
		if err := p.checkHolds(file, hangLimit); err != nil {
			return nil, fmt.Errorf("%w %s: %s", errNotHeld, file, err.Error())
		}
		p.users.Add(1)
		defer p.users.Add(-1)
		go func() { cancel(p.mount.watch(ctx, hangLimit)) }()
	}
	proof, err := request.prove(ctx, l.prover, replica.In(on.replica.dir), cache.In(on.cache.dir))
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return proof, nil
}

// serveProof answers 404 for a sector that is not here, which sends a stock client on to the next host.
func serveProof[R proofRequest](l *Local) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request R
		text, err := transfer.ReadAtMost(r.Body, maxProofRequest)
		if err == nil {
			err = json.Unmarshal(text, &request)
		}
		if err != nil {
			http.Error(w, "reading the request: "+err.Error(), http.StatusBadRequest)
			return
		}
		switch proof, err := l.proveHere(r.Context(), request); {
		case errors.Is(err, errNotHeld):
			http.Error(w, err.Error(), http.StatusNotFound)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		default:
			transfer.ServeBytes(w, r, proof)
		}
	}
}
