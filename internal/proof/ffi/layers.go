//go:build ffi

package ffi

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/zeebo/xxh3"

	"github.com/sealyard/sealyard/storiface"
)

// PreCommit2 builds its trees over whatever the layers hold, and a few challenges
// among a billion nodes will not meet a flipped bit. So PreCommit1's output carries
// the layers' checksums, under a key that the library and Lotus ignore.
const layerSumsKey = "_sealyard_LayerSums"

const layerReadSize = 1 << 20

// withLayerSums adds the checksums of a cache's layers to PreCommit1's output.
func withLayerSums(output []byte, cache string, size abi.SectorSize) (_ []byte, err error) {
	sums := map[string]string{}
	for _, name := range layerFiles(size) {
		if sums[name], err = sumLayer(filepath.Join(cache, name)); err != nil {
			return nil, err
		}
	}
	return withField(output, layerSumsKey, sums)
}

// comparingLayers runs build, and meanwhile compares the layers with their checksums.
// build reads the same layers and takes longer, so the GPU does not wait for this.
// The output of a stock worker's PreCommit1 has no checksums, and passes.
func comparingLayers(cache string, size abi.SectorSize, preCommit1Output []byte, build func() error) error {
	var fields map[string]json.RawMessage
	var sums map[string]string
	if json.Unmarshal(preCommit1Output, &fields) != nil || json.Unmarshal(fields[layerSumsKey], &sums) != nil {
		return build()
	}
	compared := make(chan error, 1)
	go func() { compared <- compareLayers(cache, size, sums) }()
	buildErr := build()
	if err := <-compared; err != nil {
		return err
	}
	return buildErr
}

func compareLayers(cache string, size abi.SectorSize, sums map[string]string) error {
	for _, name := range layerFiles(size) {
		path := filepath.Join(cache, name)
		sum, err := sumLayer(path)
		if err == nil && sum != sums[name] {
			err = fmt.Errorf("%s has changed since PC1 wrote it", path)
		}
		if err != nil {
			return blame(storiface.FTCache, err)
		}
	}
	return nil
}

func sumLayer(path string) (string, error) {
	layer, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = layer.Close() }()
	hash := xxh3.New()
	// The wrapper hides File.WriteTo, which would read 32 KiB at a time.
	if _, err := io.CopyBuffer(hash, struct{ io.Reader }{layer}, make([]byte, layerReadSize)); err != nil {
		return "", err
	}
	sum := hash.Sum128().Bytes()
	return hex.EncodeToString(sum[:]), nil
}
