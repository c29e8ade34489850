package sdr

import (
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

// Passes are the numbers of passes that the engine takes, from the most memory to the most reading.
func Passes() []int { return []int{1, 16, 32} }

// CheckPasses refuses a number that is not one of Passes.
func CheckPasses(passes int) error {
	if !slices.Contains(Passes(), passes) {
		return fmt.Errorf("the number of passes is 1, 16 or 32, and not %d", passes)
	}
	return nil
}

// Name is that of the engine with some passes. Zero passes stand for the library.
func Name(passes int) string {
	switch passes {
	case 0:
		return "library"
	case 1:
		return "native, 1 pass"
	}
	return fmt.Sprintf("native, %d passes", passes)
}

// Covers is false for the V1 proof types, whose older graph no network takes any more.
func Covers(proof abi.RegisteredSealProof) bool {
	return proof >= abi.RegisteredSealProof_StackedDrg2KiBV1_1 && proof <= abi.RegisteredSealProof_StackedDrg64GiBV1_2_Feat_NiPoRep
}

// LayerCount is how many layers a sector has.
func LayerCount(size abi.SectorSize) int {
	if size < 32<<30 {
		return 2
	}
	return 11
}

// Needs are what one PC1 takes, in bytes.
type Needs struct {
	// Memory is private to it.
	Memory uint64
	// Shared is the graph and its plan: on the disk, and in the page cache. Every PC1 of a proof type
	// reads them once for each layer, from the disk if there is no room to cache them.
	Shared uint64
	// Read and Written are its traffic with the scratch disk, tree-d and the sealed file included. An empty sector writes only its layers.
	Read, Written uint64
}

// processMemory is that of the program itself, with the library linked in.
const processMemory = 48 << 20

// NeedsOf is for a valid sector size and number of passes.
func NeedsOf(size abi.SectorSize, passes int) Needs {
	s, layers := shapeOf(uint64(size)/labelSize, passes), uint64(LayerCount(size))
	_, farPeak := s.farBounds()
	farPages := ceilDiv(int(farPeak*float64(s.nodes)), s.page) + s.chunks()
	// The graph's blocks, and one buffer of offsets each for the reader and the writer. The collector may double those.
	buffers := blocksAhead*int64(s.block)*entrySize + 2*2*int64(s.chunk)*offsetSize
	return Needs{
		Memory:  uint64(int64(s.arenaLabels(farPages))*labelSize+buffers) + processMemory,
		Shared:  uint64(parents.Footprint(size, PlanFiles(size, passes)...)),
		Read:    (1 + (layers-1)*uint64(passes) + 1) * uint64(size),
		Written: (layers + 3) * uint64(size),
	}
}

// PlanFiles is what the engine adds to the parent cache. Zero passes stand for the
// library, and a size of zero for one that is not known: neither adds any.
func PlanFiles(size abi.SectorSize, passes int) []parents.Derived {
	if passes == 0 || size == 0 {
		return nil
	}
	s := shapeOf(uint64(size)/labelSize, passes)
	farPerNode, _ := s.farBounds()
	return []parents.Derived{{Suffix: s.planSuffix(), Size: s.askedAt(s.chunks()) + int64(farPerNode*float64(s.nodes))*offsetSize}}
}

// farBounds are upper bounds for a size's graphs: of the far parents for each node, and of
// the far queues at their peak, in layers. Both fall as the distances to parents spread out.
func (s shape) farBounds() (perNode, peak float64) {
	switch {
	case s.nodes >= 1<<30:
		return 0.89, 0.205
	case s.nodes >= 1<<24:
		return 1.1, 0.252
	default:
		return 2, 0.5
	}
}

// ReadRate is the bytes a second that one PC1 reads, if it hashes a node in nodeTime.
func ReadRate(passes int, nodeTime time.Duration) float64 {
	return float64(passes) * labelSize / nodeTime.Seconds()
}

// MostPasses is the highest number of passes that a disk keeps up with, if it gives each PC1 readRate.
// It leaves a fifth of that to spare. With one pass the hasher waits for the layer, but not for long.
func MostPasses(readRate float64, nodeTime time.Duration) int {
	for _, passes := range slices.Backward(Passes()) {
		if ReadRate(passes, nodeTime) <= 0.8*readRate {
			return passes
		}
	}
	return 1
}
