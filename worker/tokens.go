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
	// tokenLifetime is how long the miner's word on a token is taken without asking again.
	tokenLifetime = 5 * time.Minute
	maxTokens     = 4096
)

// A tokenCache checks tokens with the miner, who alone has the secret. While
// the miner is away it keeps what it knows, so that transfers go on.
type tokenCache struct {
	// owner is the token in the worker's repo.
	owner string
	ask   api.Verifier

	mu    sync.Mutex
	known map[string]verdict
}

type verdict struct {
	permissions []api.Permission
	at          time.Time
}

func newTokenCache(owner string, ask api.Verifier) *tokenCache {
	return &tokenCache{owner: owner, ask: ask, known: map[string]verdict{}}
}

func (c *tokenCache) verify(ctx context.Context, token string) ([]api.Permission, error) {
	if subtle.ConstantTimeCompare([]byte(token), []byte(c.owner)) == 1 {
		return []api.Permission{api.Permission(api.RoleAdmin)}, nil
	}
	c.mu.Lock()
	last, seen := c.known[token]
	c.mu.Unlock()
	if seen && time.Since(last.at) < tokenLifetime {
		return last.permissions, nil
	}

	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	permissions, err := c.ask(ctx, token)

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case seen && errors.Is(err, api.ErrUnreachable):
		return last.permissions, nil
	case err != nil:
		delete(c.known, token)
	case seen || len(c.known) < maxTokens:
		c.known[token] = verdict{permissions, time.Now()}
	}
	return permissions, err
}

// grantsAdmin holds for worker tokens too, which report admin for stock peers.
func grantsAdmin(permissions []api.Permission) bool {
	return slices.Contains(permissions, api.Permission(api.RoleAdmin))
}
