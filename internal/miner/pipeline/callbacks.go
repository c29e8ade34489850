package pipeline

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/storiface"
)

// A request of lotus-miner's starts no work of its own: it waits for what the
// sector's steps store. So one that is cut and repeated costs nothing, and one
// for files that were lost with a worker lasts until they have been made again.

const (
	maxSmallCallback = 4 << 10
	// maxCommit2Callback is several times C1's output for a 64 GiB sector.
	maxCommit2Callback = 256 << 20
)

var (
	errNoSuchHandOver = errors.New("no sector was handed over with this URL")
	errOtherSeed      = errors.New("the sector has been given another seed meanwhile")
)

// A callback answers a request that has shown a sector's secret. It returns an error only before it has written.
type callback func(w http.ResponseWriter, r *http.Request, s *sector) error

// ChainHandler serves the URLs that lotus-miner is given, under api.HandOverRoute.
func (p *Pipeline) ChainHandler() http.Handler {
	router := http.NewServeMux()
	router.Handle("GET "+lotus.URLPattern+"{file}", p.withSecret(p.serveFile))
	router.Handle("POST "+lotus.URLPattern+lotus.Commit1Part, p.withSecret(p.serveCommit1))
	router.Handle("POST "+lotus.URLPattern+lotus.Commit2Part, p.withSecret(p.serveCommit2))
	router.Handle("POST "+lotus.URLPattern+lotus.DonePart, p.withSecret(serveDone))
	return router
}

func (p *Pipeline) withSecret(serve callback) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		number, err := strconv.ParseUint(r.PathValue("number"), 10, 63)
		s := p.roll.get(abi.SectorNumber(number))
		if err != nil || s == nil || p.Chain == nil || !opens(r.PathValue("secret"), s.record()) {
			api.WriteError(w, http.StatusNotFound, errNoSuchHandOver)
			return
		}
		api.Vouch(r.Context())
		s.countRequest(1)
		defer s.countRequest(-1)
		if err := serve(w, r, s); err != nil {
			// Lotus keeps only the status, so the reason is logged here.
			if r.Context().Err() == nil {
				log.Warnw("a request of lotus-miner's was refused", "sector", s.number, "error", err)
			}
			api.WriteError(w, http.StatusConflict, err)
		}
	}
}

func opens(secret string, record model.Record) bool {
	return record.Chain != nil && record.Chain.Offered != "" && subtle.ConstantTimeCompare([]byte(secret), []byte(record.Chain.Secret)) == 1
}

func (s *sector) countRequest(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lotus.requests, s.lotus.active = s.lotus.requests+change, time.Now()
}

// until returns a sector's record once it is ready, and an error once it cannot be.
func (p *Pipeline) until(ctx context.Context, s *sector, ready func(model.Record) (bool, error)) (model.Record, error) {
	for {
		changed := s.nextChange()
		record := s.record()
		if steps[record.Step] == nil {
			return record, fmt.Errorf("sector %d is no longer being sealed here", s.number)
		}
		// A failed sector is waited for too, since it can be retried and a download cannot.
		if is, err := ready(record); is || err != nil {
			return record, err
		}
		select {
		case <-changed:
		case <-time.After(reachPoll):
		case <-ctx.Done():
			return record, context.Cause(ctx)
		case <-p.lifetime.Done():
			return record, context.Cause(p.lifetime)
		}
	}
}

func (p *Pipeline) serveFile(w http.ResponseWriter, r *http.Request, s *sector) error {
	file, err := storiface.ParseFileType(r.PathValue("file"))
	if err != nil || !handedFiles(s.record()).Has(file) {
		return fmt.Errorf("sector %d hands over no such file", s.number)
	}
	w.Header().Set("Content-Type", transfer.ExportType(file))
	out := &transfer.Resumed{To: w}
	for tries := 1; ; tries++ {
		path, err := p.awaitCopy(r.Context(), s, file)
		if err != nil && tries == 1 {
			return err
		} else if err != nil || out.Err != nil {
			panic(http.ErrAbortHandler) // or the part that was sent would pass for the whole
		}
		out.Rewind()
		if err = p.Chain.Export(r.Context(), path, p.id(s.number), file, out); err == nil {
			return nil
		}
		log.Warnw("a file's hand-over was interrupted", "sector", s.number, "file", file.String(), "error", err)
		select {
		case <-time.After(backoff(tries)):
		case <-r.Context().Done():
		}
	}
}

// awaitCopy returns a path in reach that has a file as it was offered.
func (p *Pipeline) awaitCopy(ctx context.Context, s *sector, file storiface.SectorFileType) (path storiface.PathID, err error) {
	_, err = p.until(ctx, s, func(record model.Record) (bool, error) {
		if record.Step == model.StepChainFollow {
			return false, fmt.Errorf("the files of sector %d were freed once lotus-miner had them and the proof", s.number)
		}
		for _, c := range p.copies(s.number, file) {
			if isPast(record, model.StepChainCheck) && p.inReach(c.ID) {
				path = c.ID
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

func (p *Pipeline) serveCommit1(w http.ResponseWriter, r *http.Request, s *sector) error {
	request, err := decode[lotus.Commit1Request](w, r, maxSmallCallback)
	if err != nil {
		return err
	}
	if err := p.takeSeed(s, request); err != nil {
		return err
	}
	if _, err := p.untilPast(r.Context(), s, model.StepChainCommit1, request.Seed); err != nil {
		return err
	}
	vanilla, err := p.staging.readVanilla(s.number)
	if err != nil {
		return err
	}
	sendBytes(w, vanilla)
	return nil
}

// takeSeed starts C1 again if the seed is another than before, as after a reorganisation of the chain.
func (p *Pipeline) takeSeed(s *sector, request lotus.Commit1Request) error {
	if err := checkSeed(request.Seed); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.record()
	switch {
	case steps[next.Step] == nil:
		return nil // which the wait reports
	case !bytes.Equal(request.Ticket, next.Ticket) || request.ProofType != next.ProofType ||
		request.Sealed.String() != next.Chain.Offered || request.Unsealed.String() != next.CommD:
		return fmt.Errorf("sector %d was sealed with another ticket, proof type or commitment", s.number)
	case bytes.Equal(request.Seed, next.Seed) && (!isPast(next, model.StepChainCommit1) || p.staging.hasVanilla(s.number)):
		return nil
	}
	next.Seed, next.Proof, next.InsecureParams = request.Seed, nil, false
	next.Checkpoints = slices.DeleteFunc(slices.Clone(next.Checkpoints), func(c model.Checkpoint) bool {
		return steps[c.Step].position >= steps[model.StepChainCommit1].position
	})
	if !isPast(next, model.StepChainWaitSeed) {
		return p.save(s, next)
	}
	next.Step = model.StepChainCommit1
	return p.redirect(s, next, "lotus-miner asked for the proof with another seed")
}

func (p *Pipeline) untilPast(ctx context.Context, s *sector, id model.Step, seed []byte) (model.Record, error) {
	return p.until(ctx, s, func(record model.Record) (bool, error) {
		if !bytes.Equal(record.Seed, seed) {
			return false, errOtherSeed
		}
		return isPast(record, id), nil
	})
}

// serveCommit2 waits for the C2 that followed C1 by itself, so its input only has to be the same.
func (p *Pipeline) serveCommit2(w http.ResponseWriter, r *http.Request, s *sector) error {
	record := s.record()
	request, err := decode[lotus.Commit2Request](w, r, maxCommit2Callback)
	if err != nil {
		return err
	}
	vanilla, err := p.staging.readVanilla(s.number)
	if err != nil || request.Sector != p.id(s.number) || request.ProofType != record.ProofType || !bytes.Equal(request.Commit1Out, vanilla) {
		return fmt.Errorf("this is not the output of the latest C1 of sector %d", s.number)
	}
	if record, err = p.untilPast(r.Context(), s, model.StepChainCommit2, record.Seed); err != nil {
		return err
	}
	sendBytes(w, record.Proof)
	return nil
}

func sendBytes(w http.ResponseWriter, data []byte) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_, _ = w.Write(data) // lotus-miner asks again
}

// serveDone only saves the wait for the next poll, which finds the same if this is lost.
func serveDone(w http.ResponseWriter, r *http.Request, s *sector) error {
	request, err := decode[lotus.DoneRequest](w, r, maxSmallCallback)
	if err != nil {
		return err
	}
	if stage := request.State.Stage(); (request.Successful && stage != lotus.OnChain) || (!request.Successful && stage != lotus.Dropped) {
		return fmt.Errorf("%.64q is not a state in which sealing ends so", request.State)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lotus.done = request.State
	s.announce()
	return nil
}
