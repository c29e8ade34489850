package db

import (
	"context"

	"github.com/sealyard/sealyard/api"
)

// A Token is the record of a token, which does not hold the token itself.
type Token api.TokenInfo

var tokenTable = newTable("tokens", func(t *Token) []column {
	return []column{
		{"id", &t.ID},
		{"name", &t.Name},
		{"role", &t.Role},
		{"created_at", timeColumn{&t.Created}},
		{"expires_at", timeColumn{&t.Expires}},
		{"revoked_at", timeColumn{&t.Revoked}},
	}
})

// Tokens returns every record.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	return tokenTable.load(ctx, s, tokenTable.all())
}

// PutToken stores a record. Of one that is there it can only set Revoked, and never unset it.
func (s *Store) PutToken(ctx context.Context, token Token) error {
	return tokenTable.save(ctx, s, tokenTable.upsert("revoked_at")+" WHERE tokens.revoked_at = 0", token)
}
