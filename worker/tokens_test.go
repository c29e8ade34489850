package worker

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealyard/sealyard/api"
)

func TestTokenCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answer error
		cache := newTokenCache("owner", "box:1", func(context.Context, string) ([]api.Permission, error) {
			return []api.Permission{"admin"}, answer
		})
		refused := errors.New("refused")
		for _, step := range []struct {
			name     string
			after    time.Duration
			miner    error
			token    string
			accepted bool
		}{
			{"the owner needs no miner", 0, api.ErrUnreachable, "owner", true},
			{"a stranger does", 0, api.ErrUnreachable, "peer", false},
			{"the miner vouches", 0, nil, "peer", true},
			{"its word holds for a while", verdictLifetime - time.Second, refused, "peer", true},
			{"and for as long as it is away", time.Hour, api.ErrUnreachable, "peer", true},
			{"then it is asked again", renewPause, refused, "peer", false},
			{"and a refusal is not undone by its absence", 0, api.ErrUnreachable, "peer", false},
		} {
			time.Sleep(step.after) // virtual time
			answer = step.miner
			if _, err := cache.verify(t.Context(), step.token); (err == nil) != step.accepted {
				t.Errorf("%s: got %v", step.name, err)
			}
		}
	})
}

func TestTokenCacheHoldsATokenToItsTerms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answer error
		cache := newTokenCache("owner", "box:1", func(context.Context, string) ([]api.Permission, error) { return nil, answer })
		verify := func(terms api.Terms) error {
			token, _ := api.Secret("secret").SignTerms(terms)
			_, err := cache.verify(t.Context(), token)
			return err
		}
		if verify(api.Terms{Audience: "box:2"}) == nil {
			t.Error("another worker's token was accepted")
		}
		ours := api.Terms{Audience: "box:1", Expires: time.Now().Add(time.Hour)}
		if err := verify(ours); err != nil {
			t.Error(err)
		}
		answer = api.ErrUnreachable
		time.Sleep(time.Hour)
		if verify(ours) == nil {
			t.Error("a token outlived its expiry while the miner was away")
		}
	})
}
