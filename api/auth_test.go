package api

import (
	"slices"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/sealyard/sealyard/internal/rpc"
)

func TestTokenIsByteForByteThatOfLotus(t *testing.T) {
	if token := tokenFor(t, " Admin "); !strings.HasSuffix(token, ".ScTxuA6m2BpsCtdfXy_I_7HbNccLJyZSqcZaYgw6eAA") {
		t.Errorf("got %s", token)
	}
}

func TestScopedTokensReportAdminAndAreNot(t *testing.T) {
	for _, role := range []Role{RoleWorker, RoleDispatch} {
		permissions, err := testSecret.Verify(tokenFor(t, string(role)))
		if err != nil || !slices.Contains(permissions, "admin") || roleOf(permissions) != role {
			t.Errorf("%s: got %v, %v", role, permissions, err)
		}
	}
}

func TestForgedTokensAreRefused(t *testing.T) {
	admin := claims{Allow: []Permission{"admin"}}
	unsigned, _ := jwt.NewWithClaims(jwt.SigningMethodNone, admin).SignedString(jwt.UnsafeAllowNoneSignatureType)
	otherSecret, _ := Secret("another").Sign(admin.Allow)
	for _, token := range []string{unsigned, otherSecret, "a.b.c"} {
		if permissions, err := testSecret.Verify(token); err == nil {
			t.Errorf("%q got %v", token, permissions)
		}
	}
}

func TestOnlyVersionIsOpen(t *testing.T) {
	for _, m := range slices.Concat(rpc.MethodsOf(&Miner{}), rpc.MethodsOf(&Worker{})) {
		if open := slices.Contains(m.Roles, rpc.RoleAnyone); open != (m.Name == "Version") {
			t.Errorf("%s: open is %v", m.Name, open)
		}
	}
}
