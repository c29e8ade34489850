package sdr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// source stands in a Setting that the engine has set.
const source = "--pc1-engine native"

var sizeNames = map[abi.SectorSize]string{2 << 10: "2K", 8 << 20: "8M", 512 << 20: "512M", 32 << 30: "32G", 64 << 30: "64G"}

// SetResources puts the engine's needs in the place of the library's, for each task that labels
// and each proof type that it covers. Whatever the operator has overridden stays.
func SetResources(overrides storiface.Overrides, passes int) {
	for task, rows := range overrides.Table {
		for proof, row := range rows {
			if task.Traits().RunsSDR && Covers(proof) {
				size, _ := proof.SectorSize() // each that is covered has one
				settings := rowSettings{overrides.Settings, task.Short(), sizeNames[size]}
				rows[proof] = settings.apply(row, NeedsOf(size, passes))
			}
		}
	}
}

// rowSettings are the settings of one task at one sector size.
type rowSettings struct {
	all        []storiface.Setting
	task, size string
}

func (s rowSettings) apply(row storiface.Resources, needs Needs) storiface.Resources {
	// Where the operator has set only one of the two bounds, the other gives way to it.
	row.MinMemory = s.choose("MIN_MEMORY", row.MinMemory, needs.Memory)
	row.MaxMemory = s.choose("MAX_MEMORY", row.MaxMemory, max(needs.Memory, row.MinMemory))
	row.MinMemory = min(row.MinMemory, row.MaxMemory)
	row.BaseMinMemory = s.choose("BASE_MIN_MEMORY", row.BaseMinMemory, needs.Shared)
	row.MaxParallelism = int(s.choose("MAX_PARALLELISM", uint64(row.MaxParallelism), 1))
	return row
}

// choose returns the present value if one of the task's own variables has set it. Otherwise it notes and returns the engine's.
func (s rowSettings) choose(field string, present, engines uint64) uint64 {
	name := s.task + "_" + s.size + "_" + field
	setting := &s.all[slices.IndexFunc(s.all, func(setting storiface.Setting) bool { return setting.Name == name })]
	if strings.HasPrefix(setting.Source, s.task+"_") {
		return present
	}
	setting.Value, setting.Source = strconv.FormatUint(engines, 10), source
	return engines
}
