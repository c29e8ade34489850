package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

func checkOverrides(overrides storiface.Overrides, err error) []Finding {
	const check = "overrides"
	if err != nil {
		return []Finding{{check, Failure, err.Error(), "correct or unset it; the worker does not start otherwise"}}
	}
	var sources []string
	for _, setting := range overrides.Settings {
		if setting.Source != storiface.SourceDefault && !slices.Contains(sources, setting.Source) {
			sources = append(sources, setting.Source)
		}
	}
	findings := []Finding{{check, OK, cmp.Or(strings.Join(sources, ", "), "none"), ""}}
	for _, warning := range overrides.Warnings {
		findings = append(findings, Finding{check, Warning, warning, "`worker resources --all` lists the names"})
	}
	return findings
}

// checkMemory finds the tasks that would not fit even on the idle box.
func checkMemory(host hardware.Host, table storiface.ResourceTable, size abi.SectorSize) []Finding {
	var findings []Finding
	for _, task := range []storiface.TaskType{storiface.TTAddPiece, storiface.TTPreCommit1, storiface.TTPreCommit2, storiface.TTCommit2} {
		need := table.Need(task, proofOf(size))
		physical, virtual := need.MinMemory+need.BaseMinMemory, need.MaxMemory+need.BaseMinMemory
		if physical > host.MemPhysical || virtual > host.MemPhysical+host.MemSwap {
			findings = append(findings, Finding{"memory", Warning,
				fmt.Sprintf("%s of a %s sector never fits: it needs %s, and %s with swap", task.Short(), size.ShortString(), units.Bytes(physical), units.Bytes(virtual)),
				"add memory or swap, or leave that task to other boxes"})
		}
	}
	return findings
}

func proofOf(size abi.SectorSize) abi.RegisteredSealProof {
	proof := abi.RegisteredSealProof_StackedDrg2KiBV1_1
	for proof < abi.RegisteredSealProof_StackedDrg64GiBV1_1 && abi.SealProofInfos[proof].SectorSize != size {
		proof++
	}
	return proof
}
