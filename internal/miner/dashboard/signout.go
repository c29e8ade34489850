package dashboard

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	signOutRoute = Root + "sign-out"

	signedOutNote = "dashboard sign-outs"
	// maxSignedOut bounds the note. Beyond it, the sign-outs that would expire first are dropped.
	maxSignedOut = 1024
)

// Notes keeps small values across restarts.
type Notes interface {
	Note(ctx context.Context, name string, into any) error
	SetNote(ctx context.Context, name string, value any) error
}

// signedOut has the passes that were given up, until they expire. It is stored, so
// that a copy of a cookie is refused too, also after a restart and by a standby.
type signedOut struct {
	notes Notes
	// writing orders the changes, so that reading never waits for the disk.
	writing sync.Mutex

	mu sync.Mutex
	// expiries is nil until it has been read. It is replaced, and never changed in place.
	expiries map[string]time.Time
}

func (s *signedOut) load(ctx context.Context) (map[string]time.Time, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expiries == nil {
		stored := map[string]time.Time{}
		if err := s.notes.Note(ctx, signedOutNote, &stored); err != nil {
			return nil, err
		}
		s.expiries = stored
	}
	return s.expiries, nil
}

func (s *signedOut) has(ctx context.Context, p pass) (bool, error) {
	expiries, err := s.load(ctx)
	_, found := expiries[p.id]
	return found, err
}

func (s *signedOut) add(ctx context.Context, p pass) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	before, err := s.load(ctx)
	if err != nil {
		return err
	}
	cutOff := time.Now()
	if len(before) >= maxSignedOut {
		cutOff = slices.MinFunc(slices.Collect(maps.Values(before)), time.Time.Compare)
	}
	expiries := maps.Clone(before)
	maps.DeleteFunc(expiries, func(_ string, expires time.Time) bool { return !expires.After(cutOff) })
	expiries[p.id] = p.Expires
	s.mu.Lock()
	s.expiries = expiries
	s.mu.Unlock()
	return s.notes.SetNote(ctx, signedOutNote, expiries)
}

// signOut always takes the cookie from the browser, even if the database cannot be told.
func (d *authenticator) signOut(w http.ResponseWriter, r *http.Request) {
	if p := d.passOf(r); p.id != "" {
		if err := d.signedOut.add(r.Context(), p); err != nil {
			log.Warnw("a sign-out was not stored, so a copy of its cookie would work after a restart", "error", err)
		}
	}
	cookie := d.cookieFor(r)
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
	http.Redirect(w, r, Root, http.StatusSeeOther)
}
