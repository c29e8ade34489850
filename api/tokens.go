package api

import (
	"context"
)

// Auth is the part of the miner's API that makes and checks tokens.
type Auth struct {
	AuthVerify func(ctx context.Context, token string) ([]Permission, error) `roles:"read,worker"`
	AuthNew    func(ctx context.Context, permissions []Permission) ([]byte, error)
}
