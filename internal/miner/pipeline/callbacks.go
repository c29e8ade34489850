package pipeline

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/gorilla/mux"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/storiface"
)

// A request of lotus-miner's starts no work of its own: it waits for what the
// sector's steps store. So one that is cut and repeated costs nothing, and one
// for files that were lost with a worker lasts until they have been made again.

const (
	// reachPoll is how often a request looks whether a path has come into reach.
	reachPoll = time.Second

	maxSmallCallback = 4 << 10
	// maxCommit2Callback is several times C1's output for a 64 GiB sector.
	maxCommit2Callback = 256 << 20
)

var (
	errNoSuchHandOver = errors.New("no sector was handed over with this URL")
	errOtherSeed      = errors.New("the sector has been given another seed meanwhile")
)

// A callback answers a request that has shown a sector's secret. It returns an error only before it has written.
type callback func(w http.ResponseWriter, r *http.Request, record *sector.Record) error

// ChainHandler serves the URLs that lotus-miner is given, under api.HandOverRoute.
func (p *Pipeline) ChainHandler() http.Handler {
	router := mux.NewRouter()
	router.Handle(lotus.URLPattern+lotus.Commit1Part, p.withSecret(p.serveCommit1)).Methods(http.MethodPost)
	router.Handle(lotus.URLPattern+lotus.Commit2Part, p.withSecret(p.serveCommit2)).Methods(http.MethodPost)
	router.Handle(lotus.URLPattern+lotus.DonePart, p.withSecret(p.serveDone)).Methods(http.MethodPost)
	router.Handle(lotus.URLPattern+"{file}", p.withSecret(p.serveFile)).Methods(http.MethodGet, http.MethodHead)
	return router
}

func (p *Pipeline) withSecret(serve callback) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		number, malformed := strconv.ParseUint(mux.Vars(r)["number"], 10, 63)
		view, unknown := p.views.get(abi.SectorNumber(number))
		if malformed != nil || unknown != nil || p.Chain == nil || !opens(mux.Vars(r)["secret"], view.Record) {
			api.WriteError(w, http.StatusNotFound, errNoSuchHandOver)
			return
		}
		api.Vouch(r.Context())
		p.countRequest(view.Number, 1)
		defer p.countRequest(view.Number, -1)
		if err := serve(w, r, view.Record); err != nil {
			// Lotus keeps only the status, so the reason is logged here.
			if r.Context().Err() == nil {
				log.Warnw("a request of lotus-miner's was refused", "sector", view.Number, "error", err)
			}
			api.WriteError(w, http.StatusConflict, err)
		}
	}
}

func opens(secret string, record *sector.Record) bool {
	return record.Chain != nil && record.Chain.Offered != "" && subtle.ConstantTimeCompare([]byte(secret), []byte(record.Chain.Secret)) == 1
}

// countRequest does not wait for its reply, which tells nothing.
func (p *Pipeline) countRequest(number abi.SectorNumber, change int) {
	p.Events.Put(sector.Command{Sector: p.id(number), Order: sector.CountRequest{Change: change}})
}

// until returns a sector's record once it is ready, and an error once it cannot be.
func (p *Pipeline) until(ctx context.Context, number abi.SectorNumber, ready func(*sector.Record) (bool, error)) (*sector.Record, error) {
	for {
		view, changed, err := p.views.watch(number)
		if err != nil || !view.InFlow() {
			return nil, fmt.Errorf("sector %d is no longer being sealed here", number)
		}
		// A failed sector is waited for too, since it can be retried and a download cannot.
		if is, err := ready(view.Record); is || err != nil {
			return view.Record, err
		}
		select {
		case <-changed:
		case <-time.After(reachPoll):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-p.lifetime.Done():
			return nil, ErrStopping
		}
	}
}

func (p *Pipeline) serveFile(w http.ResponseWriter, r *http.Request, record *sector.Record) error {
	file, err := storiface.ParseFileType(mux.Vars(r)["file"])
	if err != nil || !record.Kept().Has(file) {
		return fmt.Errorf("sector %d hands over no such file", record.Number)
	}
	w.Header().Set("Content-Type", transfer.ExportType(file))
	out := &transfer.Resumed{To: w}
	for tries := 1; ; tries++ {
		path, err := p.awaitCopy(r.Context(), record.Number, file)
		if err != nil && tries == 1 {
			return err
		} else if err != nil || out.Err != nil {
			panic(http.ErrAbortHandler) // or the part that was sent would pass for the whole
		}
		out.Rewind()
		err = p.Remote.Export(r.Context(), path, p.id(record.Number), file, out)
		if err == nil {
			return nil
		}
		log.Warnw("a file's hand-over was interrupted", "sector", record.Number, "file", file.String(), "error", err)
		timing.Pause(r.Context(), sector.Backoff(tries))
	}
}

// awaitCopy returns a path in reach that has a file as it was offered.
func (p *Pipeline) awaitCopy(ctx context.Context, number abi.SectorNumber, file storiface.SectorFileType) (path storiface.PathID, err error) {
	_, err = p.until(ctx, number, func(record *sector.Record) (bool, error) {
		if record.Step == sector.StepChainFollow {
			return false, fmt.Errorf("the files of sector %d were freed once lotus-miner had them and the proof", number)
		}
		for id, held := range p.Index.Holders(p.id(number)) {
			if held.Has(file) && record.IsLocation(id, file) && record.IsPast(sector.StepChainCheck) && p.views.inReach(id) {
				path = max(path, id)
			}
		}
		return path != "", ctx.Err()
	})
	return path, err
}

func decode[Body any](w http.ResponseWriter, r *http.Request, limit int64) (body Body, err error) {
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, limit)).Decode(&body); err != nil {
		return body, fmt.Errorf("reading the request: %w", err)
	}
	return body, nil
}

func (p *Pipeline) serveCommit1(w http.ResponseWriter, r *http.Request, record *sector.Record) error {
	request, err := decode[lotus.Commit1Request](w, r, maxSmallCallback)
	if err != nil {
		return err
	}
	if err := checkSeed(request.Seed); err != nil {
		return err
	}
	order := sector.TakeSeed{
		Seed: request.Seed, Ticket: request.Ticket, ProofType: request.ProofType, CommR: request.Sealed.String(), CommD: request.Unsealed.String(),
	}
	if !p.staging.hasVanilla(record) {
		order.Missing = &record.Custody.Vanilla
	}
	if err := p.command(r.Context(), p.id(record.Number), order).Err; err != nil {
		return err
	}
	record, err = p.untilPast(r.Context(), record.Number, sector.StepChainCommit1, request.Seed)
	if err != nil {
		return err
	}
	vanilla, err := p.staging.openVanilla(record)
	if err != nil {
		return err
	}
	defer vanilla.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, vanilla)
	return nil
}

func (p *Pipeline) untilPast(ctx context.Context, number abi.SectorNumber, step sector.Step, seed []byte) (*sector.Record, error) {
	return p.until(ctx, number, func(record *sector.Record) (bool, error) {
		if !bytes.Equal(record.Seed, seed) {
			return false, errOtherSeed
		}
		return record.IsPast(step), nil
	})
}

// serveCommit2 waits for the C2 that followed C1 by itself, so its input only has to be the same.
func (p *Pipeline) serveCommit2(w http.ResponseWriter, r *http.Request, record *sector.Record) error {
	sent, kept := sha256.New(), sha256.New()
	request, err := lotus.ReadCommit2Request(http.MaxBytesReader(w, r.Body, maxCommit2Callback), sent)
	if err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	vanilla, err := p.staging.openVanilla(record)
	if err == nil {
		_, err = io.Copy(kept, vanilla)
		_ = vanilla.Close() // it was only read
	}
	if err != nil || request.Sector != p.id(record.Number) || request.ProofType != record.ProofType || !bytes.Equal(sent.Sum(nil), kept.Sum(nil)) {
		return fmt.Errorf("this is not the output of the latest C1 of sector %d", record.Number)
	}
	record, err = p.untilPast(r.Context(), record.Number, sector.StepChainCommit2, record.Seed)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(record.Proof))
	return nil
}

// serveDone only saves the wait for the next poll, which finds the same if this is lost.
func (p *Pipeline) serveDone(w http.ResponseWriter, r *http.Request, record *sector.Record) error {
	request, err := decode[lotus.DoneRequest](w, r, maxSmallCallback)
	if err != nil {
		return err
	}
	if stage := request.State.Stage(); (request.Successful && stage != sector.OnChain) || (!request.Successful && stage != sector.Dropped) {
		return fmt.Errorf("%.64q is not a state in which sealing ends so", request.State)
	}
	return p.command(r.Context(), p.id(record.Number), sector.LotusDone{Status: p.digest(record.Number, lotus.Status{State: request.State})}).Err
}
