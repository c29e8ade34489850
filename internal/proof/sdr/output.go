package sdr

import (
	"encoding/json"
	"fmt"

	"github.com/filecoin-project/go-state-types/abi"
)

// A store describes one file of a cache to the library. Its size counts nodes.
type store struct {
	Path          string `json:"path"`
	ID            string `json:"id"`
	Size          uint64 `json:"size"`
	RowsToDiscard int    `json:"rows_to_discard"`
}

// Output is what the library's PC1 would return, and its PC2 takes.
func Output(proof abi.RegisteredSealProof, cache string, commD [32]byte) ([]byte, error) {
	size, err := proof.SectorSize()
	if err != nil {
		return nil, err
	}
	nodes := uint64(size) / labelSize
	var layers []store
	for layer := 1; layer <= LayerCount(size); layer++ {
		layers = append(layers, store{Path: cache, ID: fmt.Sprintf("layer-%d", layer), Size: nodes})
	}
	name := "StackedDrg" + size.ShortString() + "V1"
	version := "_1"
	switch {
	case proof.IsSynthetic():
		version = "_1_Feat_SyntheticPoRep"
	case proof.IsNonInteractive():
		version = "_2_Feat_NonInteractivePoRep"
	}
	return json.Marshal(map[string]any{
		"registered_proof": name + version,
		"labels":           map[string]any{name: map[string]any{"labels": layers, "_h": nil}},
		"config":           store{Path: cache, ID: "tree-d", Size: 2*nodes - 1},
		"comm_d":           commD,
	})
}
