package tokens

import (
	"context"
	"strconv"
	"strings"

	"github.com/sealyard/sealyard/api"
)

const (
	repoName = "the repo's token file"
	// A repo's tokens have the serials repo-1, repo-2 and so on.
	repoSerial = "repo-"
)

// ForRepo returns the admin token for the repo's file. It stays the same until it is revoked.
func (r *Registry) ForRepo(ctx context.Context) (string, error) {
	for generation := 1; ; generation++ {
		token, record := repoToken(r.secret, generation)
		stored, listed := r.record(record.ID)
		if !listed {
			return token, r.put(ctx, record)
		}
		if stored.Revoked.IsZero() {
			return token, nil
		}
	}
}

func repoToken(secret api.Secret, generation int) (string, api.TokenInfo) {
	// These two fail only for an unknown permission.
	allow, _ := api.Permissions(string(api.RoleAdmin))
	terms := api.Terms{Allow: allow, Serial: repoSerial + strconv.Itoa(generation)}
	token, _ := secret.SignTerms(terms)
	return token, newRecord(genuine{api.TokenID(token), terms}, repoName)
}

// generationOf is zero for a token that does not claim to be a repo's.
func generationOf(token string) int {
	number, isRepos := strings.CutPrefix(api.UnverifiedTerms(token).Serial, repoSerial)
	if generation, err := strconv.ParseUint(number, 10, 16); isRepos && err == nil {
		return int(generation)
	}
	return 0
}

// IsForRepo reports whether a token claims to come from ForRepo.
func IsForRepo(token string) bool { return generationOf(token) > 0 }

// ReplacedBy returns records for the tokens that ForRepo gave before this one.
func ReplacedBy(token string) (records []api.TokenInfo) {
	for generation := range max(generationOf(token)-1, 0) {
		_, record := repoToken(api.Secret("an ID does not depend on the secret"), generation+1)
		records = append(records, record)
	}
	return records
}
