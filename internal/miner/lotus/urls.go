package lotus

import (
	"fmt"
	"regexp"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
)

// The last parts of a sector's callback URLs. Those of its files are the files' types.
const (
	Commit1Part = "commit1"
	Commit2Part = "commit2"
	DonePart    = "done"
)

// URLPattern matches what URL makes, for a router.
const URLPattern = api.HandOverRoute + "{number}/{secret}/"

var secretInURL = regexp.MustCompile(`(` + api.HandOverRoute + `\d+/)\w+`)

// URL returns a callback URL that lotus-miner is given for a sector.
func URL(base string, number abi.SectorNumber, secret, part string) string {
	return fmt.Sprintf("%s%s%d/%s/%s", base, api.HandOverRoute, number, secret, part)
}
