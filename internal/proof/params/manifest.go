package params

import (
	"crypto/sha256"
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

// A subject is one circuit at one sector size.
type subject struct {
	circuit             Circuit
	size                abi.SectorSize
	keyName, paramsName string
	officialDigest      string // of the key
}

func (m manifest) subject(circuit Circuit, size abi.SectorSize) (subject, error) {
	for name, file := range m {
		stem, isKey := strings.CutSuffix(name, ".vk")
		if isKey && file.SectorSize == size && circuitOfFile(stem, size) == circuit {
			return subject{circuit, size, name, stem + ".params", file.Digest}, nil
		}
	}
	return subject{}, fmt.Errorf("there is no %s proof for sectors of %s", circuit, units.Bytes(size))
}

func circuitOfFile(stem string, size abi.SectorSize) Circuit {
	// The two PoSts differ only in the hash that ends the name, which is that of the circuit's shape.
	winning := sha256.Sum256(fmt.Appendf(nil, "FallbackPoSt::PublicParams{sector_size: %d, challenge_count: 1, sector_count: 66}", size))
	switch {
	case strings.Contains(stem, "stacked-proof-of-replication"):
		return Seal
	case strings.Contains(stem, "empty-sector-update-merkletree"):
		return Update
	case strings.HasSuffix(stem, hex.EncodeToString(winning[:])):
		return WinningPoSt
	case strings.Contains(stem, "proof-of-spacetime"):
		return WindowPoSt
	}
	return ""
}

// files names what a use needs. The key comes last, as it is the last to be put in place.
func (c subject) files(use Use) []string {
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
