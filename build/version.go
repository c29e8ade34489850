// Package build holds the version numbers of Sealyard and of the APIs it speaks.
package build

import (
	"fmt"
	"strings"
)

// Version is Sealyard's release.
const Version = "0.1.0"

// Agent is how a Sealyard miner names its software to peers.
const Agent = "sealyard"

// Set by make, through the linker.
var (
	commit   = "unknown"
	features = "none"
)

// UserVersion is the release, its commit and the proofs library's features.
func UserVersion() string {
	return fmt.Sprintf("%s (commit %s, proofs %s)", Version, commit, features)
}

// Features lists those of the proofs library, such as cuda and multicore-sdr.
// It is empty unless the program was built by make.
func Features() []string {
	if features == "none" {
		return nil
	}
	return strings.Split(features, ",")
}

// UsesGPU reports whether the proofs library was built to use GPUs.
func UsesGPU() bool {
	return strings.Contains(features, "cuda") || strings.Contains(features, "opencl")
}

// An APIVersion is major<<16 | minor<<8 | patch.
type APIVersion uint32

// The API versions are those of Lotus v1.36.1, whose programs check them.
const (
	MinerAPIVersion  APIVersion = 1<<16 | 5<<8
	WorkerAPIVersion APIVersion = 1<<16 | 7<<8
)

// CompatibleWith reports whether the two versions differ at most in their patch.
func (v APIVersion) CompatibleWith(other APIVersion) bool { return v>>8 == other>>8 }

func (v APIVersion) String() string {
	return fmt.Sprintf("%d.%d.%d", uint32(v>>16), uint32(v>>8&0xff), uint32(v&0xff))
}
