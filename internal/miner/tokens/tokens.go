// Package tokens is the miner's registry of tokens: it issues, lists, revokes and verifies them.
//
// A token is signed with the miner's secret and carries its own terms, so the
// registry needs a record only to list it and to remember that it was revoked.
package tokens

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/db"
)

var log = logging.Logger("miner")

const (
	maxNameLength = 255
	maxLifetime   = 100 * 365 * 24 * time.Hour
	// maxRemembered bounds the tokens whose signatures need no second check.
	maxRemembered = 1 << 14

	// Tokens without a serial are equal if their permissions are, so one record stands for them all.
	sharedName = "all of this role from before the list"
)

// A Store keeps the records.
type Store interface {
	Tokens(context.Context) ([]db.Token, error)
	PutToken(context.Context, db.Token) error
}

// A Registry is safe for concurrent use. It answers from memory, and stores each change first.
type Registry struct {
	store  Store
	secret api.Secret
	// term is the serial of dispatch tokens. It is random, so the next registry accepts none of them.
	term string

	mu      sync.RWMutex
	records map[string]api.TokenInfo
	genuine map[string]genuine
}

// genuine is a token whose signature is right.
type genuine struct {
	id string
	api.Terms
}

// Open reads the records.
func Open(ctx context.Context, database Store, secret api.Secret) (*Registry, error) {
	stored, err := database.Tokens(ctx)
	if err != nil {
		return nil, err
	}
	r := &Registry{store: database, secret: secret, term: rand.Text(), records: map[string]api.TokenInfo{}, genuine: map[string]genuine{}}
	for _, record := range stored {
		r.records[record.ID] = api.TokenInfo(record)
	}
	return r, nil
}

// Issue makes a token with a serial of its own, so that it can be revoked alone.
func (r *Registry) Issue(ctx context.Context, request api.TokenRequest) (string, error) {
	if len(request.Name) > maxNameLength {
		return "", fmt.Errorf("the token's name is longer than %d bytes", maxNameLength)
	}
	if request.Lifetime < 0 || request.Lifetime > maxLifetime {
		return "", errors.New("a token's lifetime must be above zero, and 100 years at most")
	}
	terms := api.Terms{Allow: request.Allow, Serial: rand.Text()}
	if request.Lifetime > 0 {
		terms.Expires = time.Now().Add(request.Lifetime + time.Second - 1).Truncate(time.Second)
	}
	token, err := r.secret.SignTerms(terms)
	if err == nil {
		err = r.put(ctx, newRecord(genuine{api.TokenID(token), terms}, request.Name))
	}
	if err != nil {
		return "", err
	}
	return token, nil
}

// Dispatch returns the token to show the daemon at host:port, which no other accepts.
func (r *Registry) Dispatch(host string) string {
	terms := api.Terms{Allow: []api.Permission{api.Permission(api.RoleDispatch)}, Serial: r.term, Audience: host}
	token, _ := r.secret.SignTerms(terms) // it fails only for an unknown permission
	return token
}

// Verify returns the terms of a token that is in force. Its audience is for the caller to check.
func (r *Registry) Verify(ctx context.Context, token string) (api.Terms, error) {
	g, err := r.open(token)
	if err == nil {
		err = g.CheckExpiry()
	}
	if err != nil {
		return api.Terms{}, err
	}
	switch record, listed := r.record(g.id); {
	case !record.Revoked.IsZero():
		return api.Terms{}, fmt.Errorf("the token was revoked at %s", record.Revoked.UTC().Format(time.RFC3339))
	case listed || g.Serial == r.term:
	case g.Role() == api.RoleDispatch:
		return api.Terms{}, errors.New("the token is that of a miner process which has ended")
	default:
		if err := r.put(ctx, newRecord(g, sharedName)); err != nil {
			log.Warnw("token not listed", "id", g.id, "error", err)
		}
	}
	return g.Terms, nil
}

// List returns the records, oldest first.
func (r *Registry) List() []api.TokenInfo {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Values(r.records), func(a, b api.TokenInfo) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
}

// Revoke ends a token for good. It takes an ID, or the token itself if that is not listed yet.
func (r *Registry) Revoke(ctx context.Context, tokenOrID string) (api.TokenInfo, error) {
	record, listed := r.record(strings.ToLower(tokenOrID))
	if !listed {
		g, err := r.open(tokenOrID)
		if err != nil {
			return record, errors.New("that is neither a token of this miner nor the ID of one: `miner auth list` shows the IDs")
		}
		record, listed = r.record(g.id)
		if !listed {
			record = newRecord(g, sharedName)
		}
	}
	if !record.Revoked.IsZero() {
		return record, nil
	}
	record.Revoked = time.Now()
	return record, r.put(ctx, record)
}

func newRecord(g genuine, name string) api.TokenInfo {
	return api.TokenInfo{ID: g.id, Name: name, Role: g.Role(), Created: time.Now(), Expires: g.Expires}
}

func (r *Registry) open(token string) (genuine, error) {
	r.mu.RLock()
	g, ok := r.genuine[token]
	r.mu.RUnlock()
	if ok {
		return g, nil
	}
	terms, err := r.secret.Open(token)
	if err != nil {
		return g, err
	}
	g = genuine{api.TokenID(token), terms}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.genuine) == maxRemembered {
		clear(r.genuine)
	}
	r.genuine[token] = g
	return g, nil
}

func (r *Registry) record(id string) (api.TokenInfo, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	record, ok := r.records[id]
	return record, ok
}

func (r *Registry) put(ctx context.Context, record api.TokenInfo) error {
	// A cancelled write might be stored all the same, and then memory and the database would differ.
	if err := r.store.PutToken(context.WithoutCancel(ctx), db.Token(record)); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.records[record.ID].Revoked.IsZero() {
		r.records[record.ID] = record
	}
	return nil
}
