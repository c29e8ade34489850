package dashboard

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/sealyard/sealyard/api"
)

const (
	// LinkRoute answers a token with the path of a sign-in link. The query read-only hides the actions.
	LinkRoute   = Root + "link"
	signInRoute = Root + "sign-in"

	// LinkLifetime is how long a link waits to be used, which it can be once.
	LinkLifetime    = 10 * time.Minute
	maxLinks        = 1024
	sessionLifetime = 7 * 24 * time.Hour
)

var errNotSignedIn = errors.New("you are not signed in")

// A pass stands for the token that asked for the link, and ends with it.
type pass struct {
	Token    string
	ReadOnly bool
	Expires  time.Time
	// id is set for a pass that came in a cookie.
	id string
}

// An authenticator keeps the pass in a sealed cookie. That outlasts a restart of the miner, and
// gives no token to the other servers on this host, to which browsers send it too.
type authenticator struct {
	verify api.Verifier
	seal   cipher.AEAD
	// cookie differs between clusters, so that two on one host do not sign each other out.
	cookie    string
	signedOut signedOut

	mu    sync.Mutex
	links map[string]pass
}

func newAuthenticator(secret []byte, verify api.Verifier, notes Notes) *authenticator {
	const keyLength, nameLength = 32, 4
	// None of these fails for a key of that length.
	key, _ := hkdf.Key(sha256.New, secret, nil, "dashboard cookie", keyLength+nameLength)
	block, _ := aes.NewCipher(key[:keyLength])
	seal, _ := cipher.NewGCMWithRandomNonce(block)
	return &authenticator{
		verify: verify, seal: seal, cookie: fmt.Sprintf("sealyard-%x", key[keyLength:]),
		signedOut: signedOut{notes: notes}, links: map[string]pass{},
	}
}

type roleKey struct{}

func isAdmin(ctx context.Context) bool { return ctx.Value(roleKey{}) == api.RoleAdmin }

func (d *authenticator) guard(inside http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch r.Method + " " + r.URL.Path {
		case "GET " + LinkRoute:
			err = d.makeLink(w, r)
		case "GET " + signInRoute:
			err = d.signIn(w, r)
		case "POST " + signOutRoute:
			d.signOut(w, r)
		default:
			var role api.Role
			role, err = d.roleOf(r.Context(), d.passOf(r))
			if err == nil {
				inside.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), roleKey{}, role)))
			}
		}
		if err != nil {
			turnAway(w, r, err)
		}
	})
}

func bearerOf(r *http.Request) pass {
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return pass{Token: strings.TrimSpace(token), Expires: time.Now().Add(LinkLifetime)}
}

func (d *authenticator) passOf(r *http.Request) (found pass) {
	cookie, err := r.Cookie(d.cookie)
	if err != nil {
		return bearerOf(r)
	}
	// A cookie that is not ours leaves the pass empty.
	sealed, _ := base64.RawURLEncoding.DecodeString(cookie.Value)
	plain, _ := d.seal.Open(nil, nil, sealed, nil)
	if json.Unmarshal(plain, &found) == nil {
		sum := sha256.Sum256(plain)
		found.id = hex.EncodeToString(sum[:16])
	}
	return found
}

func (d *authenticator) roleOf(ctx context.Context, p pass) (api.Role, error) {
	if p.Token == "" || time.Now().After(p.Expires) {
		return "", errNotSignedIn
	}
	if givenUp, err := d.signedOut.has(ctx, p); err != nil {
		return "", fmt.Errorf("%w: %w", api.ErrUnreachable, err)
	} else if givenUp {
		return "", errNotSignedIn
	}
	permissions, err := d.verify(ctx, p.Token)
	switch role := (api.Terms{Allow: permissions}).Role(); {
	case err != nil:
		return "", err
	case role != api.RoleAdmin && role != api.RoleRead:
		return "", errors.New("missing permission: the dashboard takes an admin or read token")
	case p.ReadOnly:
		return api.RoleRead, nil
	default:
		return role, nil
	}
}

func (d *authenticator) makeLink(w http.ResponseWriter, r *http.Request) error {
	p := bearerOf(r)
	if _, err := d.roleOf(r.Context(), p); err != nil {
		return err
	}
	p.ReadOnly = r.URL.Query().Has("read-only")

	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.links, func(_ string, old pass) bool { return time.Now().After(old.Expires) })
	if len(d.links) >= maxLinks {
		api.WriteError(w, http.StatusTooManyRequests, fmt.Errorf("%d links are unused: each expires after %s", maxLinks, LinkLifetime))
		return nil
	}
	code := rand.Text()
	d.links[code] = p
	_, _ = io.WriteString(w, signInRoute+"?code="+code) // the caller may have gone
	return nil
}

func (d *authenticator) signIn(w http.ResponseWriter, r *http.Request) error {
	code := r.URL.Query().Get("code")
	d.mu.Lock()
	p := d.links[code]
	delete(d.links, code)
	d.mu.Unlock()
	if time.Now().After(p.Expires) {
		// The browser that has used a link often opens it again, from its history or from the terminal.
		if _, err := d.roleOf(r.Context(), d.passOf(r)); err != nil {
			return errors.New("this link has been used or has expired")
		}
		http.Redirect(w, r, Root, http.StatusSeeOther)
		return nil
	}
	p.Expires = time.Now().Add(sessionLifetime)
	plain, err := json.Marshal(p)
	if err != nil {
		return err
	}
	cookie := d.cookieFor(r)
	cookie.Value, cookie.Expires = base64.RawURLEncoding.EncodeToString(d.seal.Seal(nil, nil, plain, nil)), p.Expires
	http.SetCookie(w, cookie)
	http.Redirect(w, r, Root, http.StatusSeeOther)
	return nil
}

func (d *authenticator) cookieFor(r *http.Request) *http.Cookie {
	return &http.Cookie{Name: d.cookie, Path: Root, HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode}
}
