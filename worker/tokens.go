package worker

import (
	"context"
	"crypto/subtle"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sealyard/sealyard/api"
)

const (
	// verdictLifetime is how long the miner's word on a token is taken without asking again.
	verdictLifetime = time.Minute
	// A miner that is away holds up one call for renewTimeout, once in renewPause.
	renewTimeout = 2 * time.Second
	renewPause   = 10 * time.Second
	maxTokens    = 4096
)

// A tokenCache checks tokens with the miner, who alone has the secret. While
// the miner is away it keeps what it knows, so that transfers go on.
type tokenCache struct {
	// owner is the token in the worker's repo.
	owner string
	// host is the host:port that the miner dials, and binds its token to.
	host string
	ask  api.Verifier

	mu    sync.Mutex
	known map[string]verdict
}

type verdict struct {
	terms       api.Terms
	permissions []api.Permission
	renewAt     time.Time
}

func newTokenCache(owner, host string, ask api.Verifier) *tokenCache {
	return &tokenCache{owner: owner, host: host, ask: ask, known: map[string]verdict{}}
}

func (c *tokenCache) verify(ctx context.Context, token string) ([]api.Permission, error) {
	if subtle.ConstantTimeCompare([]byte(token), []byte(c.owner)) == 1 {
		return []api.Permission{api.Permission(api.RoleAdmin)}, nil
	}
	last, seen, due := c.recall(token)
	timeout := renewTimeout
	if !seen {
		last.terms, timeout = api.UnverifiedTerms(token), askTimeout
	}
	if err := errors.Join(last.terms.CheckExpiry(), last.terms.CheckAudience(c.host)); err != nil {
		return nil, err
	}
	if !due {
		return last.permissions, nil
	}

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	permissions, err := c.ask(ctx, token)
	if seen && errors.Is(err, api.ErrUnreachable) {
		return last.permissions, nil
	}
	c.note(token, verdict{last.terms, permissions, time.Now().Add(verdictLifetime)}, err == nil)
	return permissions, err
}

// recall tells only one caller at a time that a verdict is due, and lets the others use it meanwhile.
func (c *tokenCache) recall(token string) (last verdict, seen, due bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, seen = c.known[token]
	due = !time.Now().Before(last.renewAt)
	if due && seen {
		last.renewAt = time.Now().Add(renewPause)
		c.known[token] = last
	}
	return last, seen, due
}

func (c *tokenCache) note(token string, latest verdict, accepted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.known, token)
	if !accepted {
		return
	}
	if len(c.known) == maxTokens {
		stalest, at := "", latest.renewAt
		for other, v := range c.known {
			if !v.renewAt.After(at) {
				stalest, at = other, v.renewAt
			}
		}
		delete(c.known, stalest)
	}
	c.known[token] = latest
}

// grantsAdmin holds for worker tokens too, which report admin for stock peers.
func grantsAdmin(permissions []api.Permission) bool {
	return slices.Contains(permissions, api.Permission(api.RoleAdmin))
}
