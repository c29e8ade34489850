package miner

import (
	"context"
	"fmt"
	"net/http"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/miner/tokens"
)

// access is the miner's side of tokens.
type access struct {
	tokens *tokens.Registry
	home   *repo.Repo
	// host is the host:port in the URL of the miner's own paths.
	host string
}

func openAccess(ctx context.Context, db tokens.Store, secret api.Secret, home *repo.Repo, host string) (*access, error) {
	registry, err := tokens.Open(ctx, db, secret)
	return &access{tokens: registry, home: home, host: host}, err
}

func (a *access) api() api.Auth {
	return api.Auth{
		// A worker asks about tokens that were shown to it, and checks their audience itself.
		AuthVerify: func(ctx context.Context, token string) ([]api.Permission, error) {
			terms, err := a.tokens.Verify(ctx, token)
			return terms.Permissions(), err
		},
		AuthNew: func(ctx context.Context, permissions []api.Permission) ([]byte, error) {
			token, err := a.tokens.Issue(ctx, api.TokenRequest{Allow: permissions})
			return []byte(token), err
		},
		AuthIssue:  a.tokens.Issue,
		AuthList:   func(context.Context) ([]api.TokenInfo, error) { return a.tokens.List(), nil },
		AuthRevoke: a.revoke,
	}
}

// verify checks a token that is shown to the miner itself.
func (a *access) verify(ctx context.Context, token string) ([]api.Permission, error) {
	terms, err := a.tokens.Verify(ctx, token)
	if err == nil {
		err = terms.CheckAudience(a.host)
	}
	return terms.Permissions(), err
}

// headerFor presents the miner to the /remote routes at host:port.
func (a *access) headerFor(host string) http.Header {
	return api.Endpoint{Token: a.tokens.Dispatch(host)}.Header()
}

// revoke replaces the repo's token if that is the one, so that the operator is not locked out.
func (a *access) revoke(ctx context.Context, tokenOrID string) (api.TokenInfo, error) {
	record, err := a.tokens.Revoke(ctx, tokenOrID)
	if err != nil {
		return record, err
	}
	log.Infow("token revoked", "id", record.ID, "role", record.Role)
	published, err := repo.Endpoint(a.home.Dir)
	if err != nil || api.TokenID(published.Token) != record.ID {
		return record, nil //nolint:nilerr // a repo without a token has none to replace
	}
	published.Token, err = a.tokens.ForRepo(ctx)
	if err == nil {
		err = a.home.Publish(published)
	}
	if err != nil {
		return record, fmt.Errorf("the token is revoked, but the repo has no new one until the miner restarts: %w", err)
	}
	return record, nil
}
