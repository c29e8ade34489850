package piece

import (
	"fmt"

	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/internal/units"
)

// ParseCID reads a piece CID. It also takes the newer form that includes the size (bafkzcib...), and returns the chain's.
func ParseCID(text string) (cid.Cid, error) {
	if parsed, err := cid.Decode(units.Trim(text)); err == nil {
		if _, err := commcid.CIDToDataCommitmentV1(parsed); err == nil {
			return parsed, nil
		}
		if short, _, err := commcid.PieceCidV1FromV2(parsed); err == nil {
			return short, nil
		}
	}
	return cid.Undef, fmt.Errorf("%.80q is not a piece CID, which starts with baga6ea4sea and has 64 characters", text)
}
