package db

import (
	"context"
)

// HasIdentity reports whether a first run has fixed the identity.
func (s *Store) HasIdentity(ctx context.Context) (bool, error) {
	stored, err := query[Identity](ctx, s, selectIdentity)
	return len(stored) > 0, err
}
