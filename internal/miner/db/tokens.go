package db

import (
	"context"

	"github.com/sealyard/sealyard/api"
)

// A Token is the record of a token, which does not hold the token itself.
type Token api.TokenInfo

func (t *Token) fields() []any {
	return []any{&t.ID, &t.Name, &t.Role, timeColumn{&t.Created}, timeColumn{&t.Expires}, timeColumn{&t.Revoked}}
}

// Tokens returns every record.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	return query[Token](ctx, s, `SELECT id, name, role, created_at, expires_at, revoked_at FROM tokens`)
}

// PutToken stores a record. Of one that is there it can only set Revoked, and never unset it.
func (s *Store) PutToken(ctx context.Context, token Token) error {
	_, err := s.db.ExecContext(ctx, `
		INSERT INTO tokens (id, name, role, created_at, expires_at, revoked_at) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (id) DO UPDATE SET revoked_at = excluded.revoked_at WHERE tokens.revoked_at = 0`, token.fields()...)
	return err
}
