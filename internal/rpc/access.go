package rpc

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// maxToken is several times the length of any real token.
const maxToken = 4 << 10

// A Role is what a caller's token allows. The API names the roles other than these two.
type Role string

const (
	// RoleAnyone is that of a caller without a token.
	RoleAnyone Role = "anyone"
	// RoleAdmin may do everything.
	RoleAdmin Role = "admin"
)

func (r Role) mayActAs(roles []Role) bool {
	return r == RoleAdmin || slices.Contains(roles, r) || slices.Contains(roles, RoleAnyone)
}

// A Verifier returns a token's role. If it cannot tell, its error wraps ErrUnreachable.
type Verifier func(ctx context.Context, token string) (Role, error)

type callerKey struct{}

// Caller returns the role of whoever made the call or request that ctx belongs to.
func Caller(ctx context.Context) Role {
	if role, ok := ctx.Value(callerKey{}).(Role); ok {
		return role
	}
	return RoleAnyone
}

// admit passes on the requests of admins and of the given roles.
func (s *Server) admit(roles []Role, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := s.identify(r)
		if err == nil && !caller.mayActAs(roles) {
			err = errors.New("missing permission for this route")
		}
		switch {
		case errors.Is(err, ErrUnreachable):
			WriteError(w, http.StatusServiceUnavailable, fmt.Errorf("cannot check the token: %w", err))
		case err != nil:
			WriteError(w, http.StatusUnauthorized, err)
		default:
			if caller != RoleAnyone {
				Vouch(r.Context())
			}
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
		}
	})
}

func (s *Server) identify(r *http.Request) (Role, error) {
	token, err := tokenOf(r)
	if err != nil || token == "" {
		return RoleAnyone, err
	}
	return s.verify(r.Context(), token)
}

func tokenOf(r *http.Request) (string, error) {
	token := r.URL.Query().Get("token")
	if header := r.Header.Get("Authorization"); header != "" {
		scheme, rest, _ := strings.Cut(header, " ")
		if !strings.EqualFold(scheme, "Bearer") {
			return "", errors.New("the Authorization header is not of the form Bearer TOKEN")
		}
		token = strings.TrimSpace(rest)
	}
	if len(token) > maxToken {
		return "", tooLarge("the token", maxToken)
	}
	return token, nil
}

// fromAnotherOrigin reports whether a browser sent the request for a page that is not ours.
func fromAnotherOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" {
		return false
	}
	page, err := url.Parse(origin)
	return err != nil || !strings.EqualFold(page.Host, r.Host)
}
