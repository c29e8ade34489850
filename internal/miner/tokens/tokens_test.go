package tokens

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/db"
)

var secret = api.Secret("a secret")

// starter returns a function that opens the same registry anew, as a restart does.
func starter(t *testing.T) func() *Registry {
	database, err := db.Open(t.Context(), filepath.Join(t.TempDir(), "miner.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = database.Close() })
	return func() *Registry { return must(Open(t.Context(), database, secret)) }
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// expect checks that a token is refused for a reason, or accepted if that is empty.
func expect(t *testing.T, r *Registry, token, reason string) {
	t.Helper()
	if _, err := r.Verify(t.Context(), token); (err == nil) != (reason == "") || err != nil && !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want %q", err, reason)
	}
}

func TestRevocationEndsOneTokenForGood(t *testing.T) {
	start := starter(t)
	r, request := start(), api.TokenRequest{Allow: []api.Permission{"read"}, Lifetime: time.Hour}
	lost, kept := must(r.Issue(t.Context(), request)), must(r.Issue(t.Context(), request))
	expect(t, r, lost, "")
	must(r.Revoke(t.Context(), api.TokenID(lost)))
	for _, r := range []*Registry{r, start()} {
		expect(t, r, lost, "revoked")
		expect(t, r, lost+"\n", "revoked") // base64 skips line ends
		expect(t, r, kept, "")
		if list := r.List(); len(list) != 2 || !list[1].Expires.Equal(api.UnverifiedTerms(kept).Expires) {
			t.Errorf("got %+v", list)
		}
	}
}

func TestTokensFromBeforeTheListWorkAndCanBeRevoked(t *testing.T) {
	r := starter(t)()
	used, unused := must(secret.Sign([]api.Permission{"read", "worker"})), must(secret.Sign(must(api.Permissions("admin"))))
	expect(t, r, used, "")
	must(r.Revoke(t.Context(), r.List()[0].ID))
	must(r.Revoke(t.Context(), unused))
	expect(t, r, used, "revoked")
	expect(t, r, unused, "revoked")
	expect(t, r, must(r.ForRepo(t.Context())), "")
}

func TestDispatchTokensEndWithTheirMiner(t *testing.T) {
	start := starter(t)
	r := start()
	token := r.Dispatch("box:1")
	if terms := must(r.Verify(t.Context(), token)); terms.CheckAudience("box:1") != nil || terms.CheckAudience("box:2") == nil {
		t.Errorf("got %+v", terms)
	}
	expect(t, start(), token, "has ended")
	expect(t, r, must(secret.Sign([]api.Permission{"dispatch"})), "has ended")
}

func TestTheReposTokenChangesOnlyWhenRevoked(t *testing.T) {
	start := starter(t)
	first, r := must(start().ForRepo(t.Context())), start()
	if must(r.ForRepo(t.Context())) != first {
		t.Error("a restart changed it")
	}
	must(r.Revoke(t.Context(), first))
	expect(t, r, must(r.ForRepo(t.Context())), "")
}
