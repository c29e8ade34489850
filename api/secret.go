package api

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// A Secret signs and verifies tokens. Only the miner has it.
type Secret []byte

// Terms are what a token says of itself. With Allow alone, it is a token as Lotus makes them.
type Terms struct {
	Allow []Permission
	// Serial tells apart tokens whose other terms are equal.
	Serial string
	// Audience is the host:port of the one daemon that accepts the token. Empty means all.
	Audience string
	// Expires is cut to whole seconds. Zero means never.
	Expires time.Time
}

type claims struct {
	Allow []Permission
	jwt.RegisteredClaims
}

var errForged = errors.New("the token is not one that this miner signed")

// Sign makes a token with no terms but its permissions.
func (s Secret) Sign(permissions []Permission) (string, error) {
	return s.SignTerms(Terms{Allow: permissions})
}

// SignTerms makes a token.
func (s Secret) SignTerms(terms Terms) (string, error) {
	var allow []Permission
	for _, p := range terms.Allow {
		if !slices.Contains(lotusLadder, p) && !slices.Contains([]Role{RoleWorker, RoleDispatch, RoleRetrieve}, Role(p)) {
			return "", fmt.Errorf("%.40q is not a permission", p)
		}
		if !slices.Contains(allow, p) {
			allow = append(allow, p)
		}
	}
	signed := claims{Allow: allow, RegisteredClaims: jwt.RegisteredClaims{ID: terms.Serial}}
	if terms.Audience != "" {
		signed.Audience = jwt.ClaimStrings{terms.Audience}
	}
	if !terms.Expires.IsZero() {
		signed.ExpiresAt = jwt.NewNumericDate(terms.Expires)
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, signed).SignedString([]byte(s))
}

// Open returns the terms of a token that s has signed, whether it has expired or not.
func (s Secret) Open(token string) (Terms, error) {
	var parsed claims
	key := func(*jwt.Token) (any, error) { return []byte(s), nil }
	if _, err := jwt.ParseWithClaims(token, &parsed, key, jwt.WithValidMethods([]string{"HS256"}), jwt.WithoutClaimsValidation()); err != nil {
		return Terms{}, errForged
	}
	return parsed.terms(), nil
}

// Verify returns what Terms.Permissions does, for a token that s has signed and that has not expired.
func (s Secret) Verify(token string) ([]Permission, error) {
	terms, err := s.Open(token)
	if err == nil {
		err = terms.CheckExpiry()
	}
	if err != nil {
		return nil, err
	}
	return terms.Permissions(), nil
}

// UnverifiedTerms returns what a token claims, or nothing if it cannot be read. It
// serves to refuse a token, and to accept one only once the miner has vouched for it.
func UnverifiedTerms(token string) Terms {
	var parsed claims
	if _, _, err := jwt.NewParser().ParseUnverified(token, &parsed); err != nil {
		return Terms{}
	}
	return parsed.terms()
}

func (c claims) terms() Terms {
	terms := Terms{Allow: c.Allow, Serial: c.ID, Audience: strings.Join(c.Audience, ",")}
	if c.ExpiresAt != nil {
		terms.Expires = c.ExpiresAt.Time
	}
	return terms
}

// Role is what the terms amount to.
func (t Terms) Role() Role { return roleOf(t.Allow) }

// Permissions is the answer to AuthVerify. A worker or dispatch token also reports
// admin, since a stock peer accepts nothing less.
func (t Terms) Permissions() []Permission {
	if role := t.Role(); role == RoleWorker || role == RoleDispatch {
		return append(slices.Clip(t.Allow), Permission(RoleAdmin))
	}
	return t.Allow
}

// CheckExpiry refuses terms that have run out.
func (t Terms) CheckExpiry() error {
	if !t.Expires.IsZero() && !time.Now().Before(t.Expires) {
		return fmt.Errorf("the token expired at %s", t.Expires.UTC().Format(time.RFC3339))
	}
	return nil
}

// CheckAudience refuses terms that are meant for a daemon other than the one at host:port.
func (t Terms) CheckAudience(host string) error {
	if t.Audience != "" && !strings.EqualFold(t.Audience, host) {
		return fmt.Errorf("the token is for the daemon at %.300q, and this one is at %s", t.Audience, host)
	}
	return nil
}

// TokenID names a token without giving it away. It leaves out the signature,
// which base64 can spell in several ways.
func TokenID(token string) string {
	sum := sha256.Sum256([]byte(token[:max(strings.LastIndexByte(token, '.'), 0)]))
	return hex.EncodeToString(sum[:8])
}
