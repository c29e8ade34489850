package transfer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/sealyard/sealyard/internal/timing"
)

const (
	// maxProofSize is twice the C1 output of a 32 GiB sector.
	maxProofSize = 100 << 20
	// livenessInterval is how often a host that is making a proof is asked whether it is still there.
	livenessInterval = StallLimit / 4
)

// ProveAt sends a request for a vanilla proof to one route of a host, and returns the proof.
// A slow disk may take any time, so it waits for as long as the host answers other requests.
func (p Peers) ProveAt(ctx context.Context, base, route string, request any) ([]byte, error) {
	text, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	base = strings.TrimSuffix(base, "/")
	body, err := p.send(ctx, http.MethodPost, base+route, "", bytes.NewReader(text), func(ctx context.Context, watchdog *time.Timer) {
		for timing.Pause(ctx, livenessInterval) {
			if p.isAlive(ctx, base) {
				watchdog.Reset(StallLimit)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return ReadAtMost(body, maxProofSize)
}

// isAlive asks about a path that no host has, which touches no disk. A refusal is an answer.
func (p Peers) isAlive(ctx context.Context, base string) bool {
	body, err := p.request(ctx, http.MethodGet, base+"/stat/no.path", "")
	if err == nil {
		return body.Close() == nil
	}
	return errors.Is(err, ErrRefused)
}
