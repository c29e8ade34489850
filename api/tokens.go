package api

import (
	"context"
	"time"
)

// Auth is the part of the miner's API that makes and checks tokens.
type Auth struct {
	AuthVerify func(ctx context.Context, token string) ([]Permission, error) `roles:"read,worker"`
	AuthNew    func(ctx context.Context, permissions []Permission) ([]byte, error)

	// AuthIssue, an extension, is AuthNew with a name and a lifetime.
	AuthIssue func(ctx context.Context, request TokenRequest) (string, error)
	// AuthList, an extension, lists the tokens, oldest first.
	AuthList func(ctx context.Context) ([]TokenInfo, error)
	// AuthRevoke, an extension, ends a token for good. It takes the token or its ID.
	AuthRevoke func(ctx context.Context, tokenOrID string) (TokenInfo, error)
}

// A TokenRequest asks for a token.
type TokenRequest struct {
	Allow []Permission
	Name  string
	// Lifetime is zero for a token that never expires.
	Lifetime time.Duration
}

// TokenInfo describes a token, and does not give it away.
type TokenInfo struct {
	ID   string
	Name string
	Role Role
	// Created is when it was first shown, for a token that is older than the list.
	Created time.Time
	Expires time.Time `json:",omitzero"`
	Revoked time.Time `json:",omitzero"`
}
