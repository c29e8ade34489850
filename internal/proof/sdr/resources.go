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

// Settings are the cells of a resource table that the engine changes, where the operator has set nothing.
func Settings(passes int) []storiface.Setting {
	defaults, _ := storiface.ReadOverrides(nil) // only a variable can be wrong
	SetResources(defaults, passes)
	return defaults.Table.Changed()
}

// rowSettings are the settings of one task at one sector size.
type rowSettings struct {
	all        []storiface.Setting
	task, size string
}

func (s rowSettings) apply(row storiface.Resources, needs Needs) storiface.Resources {
	// Where the operator has set only one of the two bounds, the other gives way to it.
	least := needs.Memory
	if s.isOverridden("MAX_MEMORY") {
		least = min(least, row.MaxMemory)
	}
	row.MinMemory = s.choose("MIN_MEMORY", row.MinMemory, least)
	row.MaxMemory = s.choose("MAX_MEMORY", row.MaxMemory, max(needs.Memory, row.MinMemory))
	row.BaseMinMemory = s.choose("BASE_MIN_MEMORY", row.BaseMinMemory, needs.Shared)
	row.MaxParallelism = int(s.choose("MAX_PARALLELISM", uint64(row.MaxParallelism), 1))
	return row
}

// choose returns the present value if it is overridden. Otherwise it notes and returns the engine's.
func (s rowSettings) choose(field string, present, engines uint64) uint64 {
	if s.isOverridden(field) {
		return present
	}
	setting := s.find(field)
	setting.Value, setting.Source = strconv.FormatUint(engines, 10), source
	return engines
}

// isOverridden reports whether one of the task's own variables has set a field.
func (s rowSettings) isOverridden(field string) bool {
	return strings.HasPrefix(s.find(field).Source, s.task+"_")
}

func (s rowSettings) find(field string) *storiface.Setting {
	name := s.task + "_" + s.size + "_" + field
	return &s.all[slices.IndexFunc(s.all, func(setting storiface.Setting) bool { return setting.Name == name })]
}
