package params

import (
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/crypto/blake2b"

	"github.com/sealyard/sealyard/internal/units"
)

// manifestJSON is filecoin-ffi's list of the official files, unchanged.
//
//go:embed parameters.json
var manifestJSON []byte

// A manifest describes official files, by name.
type manifest map[string]published

type published struct {
	CID        string         `json:"cid"`
	Digest     string         `json:"digest"`
	SectorSize abi.SectorSize `json:"sector_size"`
}

func upstreamManifest() manifest {
	var m manifest
	if err := json.Unmarshal(manifestJSON, &m); err != nil {
		panic(fmt.Sprintf("the embedded parameters.json is malformed: %v", err))
	}
	return m
}

// A circuit is the seal proof of one sector size.
type circuit struct {
	size                abi.SectorSize
	keyName, paramsName string
	officialDigest      string // of the key
}

func (m manifest) circuit(size abi.SectorSize) (circuit, error) {
	for name, file := range m {
		stem, isKey := strings.CutSuffix(name, ".vk")
		if isKey && file.SectorSize == size && strings.Contains(stem, "stacked-proof-of-replication") {
			return circuit{size: size, keyName: name, paramsName: stem + ".params", officialDigest: file.Digest}, nil
		}
	}
	return circuit{}, fmt.Errorf("there is no seal proof for sectors of %s", units.Bytes(size))
}

// files names what a use needs. The key comes last, as it is the last to be put in place.
func (c circuit) files(use Use) []string {
	if use == Verifying {
		return []string{c.keyName}
	}
	return []string{c.paramsName, c.keyName}
}

// digest is the manifest's: the first 16 bytes of BLAKE2b-512.
func digest(content []byte) string {
	sum := blake2b.Sum512(content)
	return hex.EncodeToString(sum[:16])
}
