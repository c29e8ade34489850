package api

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sealyard/sealyard/internal/rpc"
)

// A Permission is one entry of a token's Allow list.
type Permission string

// A Role is what a token's permissions amount to.
type Role string

// The roles. An admin may do everything, and the others what names them.
const (
	// RoleAnyone is that of a caller without a token.
	RoleAnyone      = Role(rpc.RoleAnyone)
	RoleRead   Role = "read"
	// RoleWorker does a worker's job at the miner, and fetches files from peers.
	RoleWorker Role = "worker"
	// RoleDispatch is the miner's when it calls a worker. At the miner it opens only /remote.
	RoleDispatch Role = "dispatch"
	// RoleRetrieve downloads pieces from GatewayRoute, and can do nothing else.
	RoleRetrieve Role = "retrieve"
	RoleAdmin         = Role(rpc.RoleAdmin)
)

// lotusLadder has Lotus's permissions. A token for one of them has those before it too.
var lotusLadder = []Permission{"read", "write", "sign", "admin"}

// Permissions returns the Allow list of a new token for admin, worker, read or retrieve.
// Lotus's write and sign are accepted, and open no more than read does.
func Permissions(role string) ([]Permission, error) {
	name := Permission(strings.ToLower(strings.TrimSpace(role)))
	if name == Permission(RoleWorker) {
		return []Permission{Permission(RoleRead), name}, nil
	}
	if name == Permission(RoleRetrieve) {
		return []Permission{name}, nil
	}
	if rung := slices.Index(lotusLadder, name); rung >= 0 {
		return slices.Clone(lotusLadder[:rung+1]), nil
	}
	return nil, fmt.Errorf("%q is not a permission: use retrieve, admin, worker or read", role)
}

// A scope beats admin, which scoped tokens report only for the sake of stock peers.
func roleOf(permissions []Permission) Role {
	for _, role := range []Role{RoleDispatch, RoleWorker, RoleRetrieve, RoleAdmin, RoleRead} {
		if slices.Contains(permissions, Permission(role)) {
			return role
		}
	}
	return RoleAnyone
}

// A Verifier returns a token's permissions. If it cannot tell, its error wraps
// ErrUnreachable. It is asked for every call, and must be quick for a token that it knows.
type Verifier func(ctx context.Context, token string) ([]Permission, error)

func (verify Verifier) role(ctx context.Context, token string) (rpc.Role, error) {
	permissions, err := verify(ctx, token)
	return rpc.Role(roleOf(permissions)), err
}

// Caller returns the role of whoever made the call or request that ctx belongs to.
func Caller(ctx context.Context) Role { return Role(rpc.Caller(ctx)) }
