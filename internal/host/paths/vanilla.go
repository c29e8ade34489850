package paths

import (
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

var errNoProver = errors.New("this host makes no such proofs")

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

// VanillaPoSt has a sector's challenges read where it is stored: here if
// possible, and otherwise by each host that holds it in turn.
func (l *Local) VanillaPoSt(ctx context.Context, request PoStRequest) ([]byte, error) {
	return l.proveAnywhere(ctx, request)
}

func (l *Local) proveAnywhere(ctx context.Context, request proofRequest) (proof []byte, err error) {
	replica, _ := request.files()
	copies, err := l.peers.Copies(ctx, replica)
	if err != nil {
		return nil, err
	}
	var hosts []string
	for _, c := range transfer.CurrentCopies(copies) {
		if l.path(c.ID) != nil {
			hosts = append(hosts, l.url)
		}
	}
	for _, c := range transfer.CurrentCopies(copies) {
		hosts = append(hosts, c.BaseURLs...)
	}
	if len(hosts) == 0 {
		return nil, fmt.Errorf("no attached path holds %s", replica)
	}
	err = transfer.TryEach(ctx, distinct(hosts), func(base string) (err error) {
		if base == l.url {
			proof, err = l.proveHere(ctx, request)
		} else {
			proof, err = l.peers.ProveAt(ctx, base, request.route(), request)
		}
		return err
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

func (l *Local) proveHere(ctx context.Context, request proofRequest) ([]byte, error) {
	replica, cache := request.files()
	var names []string
	for _, file := range []sectorfile.ID{replica, cache} {
		p, err := l.locate(ctx, file)
		if err != nil {
			return nil, err
		}
		p.users.Add(1)
		defer p.users.Add(-1)
		names = append(names, file.In(p.dir))
	}
	return request.prove(ctx, l.prover, names[0], names[1])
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
