package chaintest

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/crypto"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/storiface"
)

// A Sector is lotus-miner's record of one.
type Sector struct {
	Meta  lotus.SectorMeta
	State lotus.State
	// Offers counts the calls of SectorReceive, refused ones too.
	Offers int
	// Files has what was downloaded: "sealed", "unsealed", and the cache's entries.
	Files                map[string][]byte
	Seed, Vanilla, Proof []byte
	Failure              string

	stop      func()
	abandoned bool
}

// Sector returns a copy, which is empty for a sector that was never received.
func (l *Lotus) Sector(number abi.SectorNumber) Sector {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.sectors[number]; s != nil {
		return *s
	}
	return Sector{}
}

// StopMiner ends lotus-miner, in the middle of whatever it does.
func (l *Lotus) StopMiner() {
	l.mu.Lock()
	l.running = nil
	l.stop()
	l.mu.Unlock()
	l.handlers.Wait()
}

// StartMiner takes up each sector at its state.
func (l *Lotus) StartMiner() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running, l.stop = context.WithCancel(context.Background())
	for _, s := range l.sectors {
		l.handle(s)
	}
}

// UpdateState is `lotus-miner sectors update-state`. Going back to WaitSeed
// gives another seed, as a reorganisation of the chain does.
func (l *Lotus) UpdateState(number abi.SectorNumber, state lotus.State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.sectors[number]
	s.State, s.Failure = state, ""
	l.handle(s)
}

// Abandon leaves a sector in a state with no handler, as an error from the full node does.
func (l *Lotus) Abandon(number abi.SectorNumber, state lotus.State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.sectors[number]
	s.stop()
	s.State, s.abandoned = state, true
}

// handle takes a sector through its states. The lock is held.
func (l *Lotus) handle(s *Sector) {
	s.stop()
	ctx, stop := context.WithCancel(l.running)
	s.stop, s.abandoned = stop, false
	next := *s
	l.handlers.Go(func() {
		for l.step(ctx, &next) {
			l.mu.Lock()
			if ctx.Err() == nil {
				next.Offers = s.Offers
				*s = next
			}
			l.mu.Unlock()
		}
	})
}

var successor = map[lotus.State]lotus.State{
	lotus.PreCommitting: lotus.SubmitPreCommitBatch, lotus.SubmitPreCommitBatch: "PreCommitBatchWait", "PreCommitBatchWait": lotus.WaitSeed,
	lotus.WaitSeed: lotus.Committing, lotus.RemoteCommitFailed: lotus.Committing,
	"PreCommitFailed": lotus.PreCommitting, "CommitFailed": lotus.Committing,
	lotus.SubmitCommitAggregate: "CommitAggregateWait", "CommitAggregateWait": "FinalizeSector", "FinalizeSector": lotus.Proving,
}

// step reports whether the sector has come to another state.
func (l *Lotus) step(ctx context.Context, s *Sector) bool {
	for waited := false; !waited || l.current().HoldAt == s.State; waited = true {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(l.current().Pace):
		}
	}
	next := successor[s.State]
	s.Failure = ""
	switch s.State {
	case lotus.ReceiveSector:
		if l.download(ctx, s) != nil {
			return false // Lotus only logs it
		}
		next = s.Meta.State
	case lotus.SubmitPreCommitBatch:
		if l.Height()-s.Meta.TicketEpoch > sector.MaxTicketAge {
			next, s.Failure = "SealPreCommit1Failed", "ticket expired:\n    a.function\n        a/file.go:1\n  - seal height too low"
		}
	case lotus.WaitSeed:
		s.Seed = randomness(crypto.DomainSeparationTag_InteractiveSealChallengeSeed, l.Height(), nil)
	case lotus.Committing:
		next = "SubmitCommitAggregate"
		if err := l.commit(ctx, s); err != nil {
			next, s.Failure = lotus.RemoteCommitFailed, err.Error()
		}
	case "FinalizeSector":
		if !l.current().LosesDone {
			_, _ = l.post(ctx, s.Meta.RemoteSealingDoneEndpoint, lotus.DoneRequest{Successful: true, State: lotus.Proving}) // never repeated
		}
	}
	s.State = next
	return next != lotus.Unknown
}

func (l *Lotus) commit(ctx context.Context, s *Sector) error {
	meta := s.Meta
	vanilla, err := l.post(ctx, meta.RemoteCommit1Endpoint, lotus.Commit1Request{
		Ticket: meta.TicketValue, Seed: s.Seed, Unsealed: *meta.CommD, Sealed: *meta.CommR, ProofType: meta.Type,
	})
	if err != nil {
		return err
	}
	l.mu.Lock()
	s.Vanilla, l.sectors[meta.Sector.Number].Vanilla = vanilla, vanilla // for a test that stops before C2
	l.mu.Unlock()
	proof, err := l.post(ctx, meta.RemoteCommit2Endpoint, lotus.Commit2Request{Sector: meta.Sector, ProofType: meta.Type, Commit1Out: vanilla})
	if err == nil {
		s.Proof = proof
	}
	return err
}

func (l *Lotus) post(ctx context.Context, url string, body any) ([]byte, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	content, _, err := l.request(ctx, http.MethodPost, url, encoded)
	return content, err
}

func (l *Lotus) request(ctx context.Context, method, url string, body []byte) (content []byte, mediaType string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, "", err
	}
	response, err := l.current().Client.Do(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, "", fmt.Errorf("received non-200 http response %d", response.StatusCode)
	}
	content, err = io.ReadAll(response.Body)
	return content, response.Header.Get("Content-Type"), err
}

func (l *Lotus) download(ctx context.Context, s *Sector) error {
	files := map[string][]byte{}
	for name, location := range map[string]*storiface.SectorLocation{"unsealed": s.Meta.DataUnsealed, "sealed": s.Meta.DataSealed, "cache": s.Meta.DataCache} {
		if location.Local {
			continue
		}
		content, mediaType, err := l.request(ctx, http.MethodGet, location.URL, nil)
		switch {
		case err != nil:
		case mediaType == "application/octet-stream":
			files[name] = content
		case mediaType == "application/x-tar":
			err = extract(content, files)
		default:
			err = fmt.Errorf("unknown content type: %q", mediaType)
		}
		if err != nil {
			return err
		}
	}
	s.Files = files
	return nil
}

var cacheEntry = regexp.MustCompile(`^([pt]_aux|sc-02-data-(tree-r-last(-\d+)?|layer-\d+|tree-c-\d+|tree-d)\.dat)$`)

func extract(content []byte, into map[string][]byte) error {
	archive := tar.NewReader(bytes.NewReader(content))
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case !cacheEntry.MatchString(header.Name):
			return fmt.Errorf("tar file %q isn't expected", header.Name)
		}
		if into[header.Name], err = io.ReadAll(archive); err != nil {
			return err
		}
	}
}
