package storiface

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/units"
)

// SourceDefault is the Source of a Setting that nothing overrides.
const SourceDefault = "default"

// A Setting is one cell of a resource table.
type Setting struct {
	// Name is the most specific variable that sets it, such as PC1_32G_MIN_MEMORY.
	Name string
	// Value is a plain number; memory is in bytes.
	Value string
	// Source is the variable that did set it, or SourceDefault.
	Source string `json:",omitempty"`
}

// Overrides is a worker's resource table, as its environment shapes it.
type Overrides struct {
	Table ResourceTable
	// Settings has every cell of Table, with its source.
	Settings []Setting
	// Warnings name variables that look like overrides and have no effect.
	Warnings []string
}

// ReadOverrides applies an environment, in the form of os.Environ, to the
// default table. For each cell PC1_32G_MIN_MEMORY beats PC1_MIN_MEMORY, which
// beats the multicore SDR rule. An empty variable counts as unset.
func ReadOverrides(environ []string) (Overrides, error) {
	env := environmentOf(environ)
	overrides := Overrides{Warnings: nearMisses(slices.Sorted(maps.Keys(env)))}
	rows := map[TaskType]rowsBySize{}
	for _, task := range tabledTasks() {
		var bySize rowsBySize
		var sources [sizeCount]map[string]string
		for size := range sizeCount {
			var err error
			if bySize[size], sources[size], err = env.row(task, size); err != nil {
				return Overrides{}, err
			}
			if size > 0 && task == TTDataCid {
				continue
			}
			for _, f := range fields {
				overrides.Settings = append(overrides.Settings, Setting{
					Name:   variableNames(task, size, f.name)[0],
					Value:  f.get(bySize[size]),
					Source: sources[size][f.name],
				})
			}
		}
		if err := checkMemory(task, bySize, sources); err != nil {
			return Overrides{}, err
		}
		rows[task] = bySize
	}
	overrides.Table = tableOf(rows)
	return overrides, nil
}

// Changed lists the cells of the table that differ from the defaults. A value
// that is set for every sector size appears once, under its name without a size.
func (t ResourceTable) Changed() []Setting {
	var changed []Setting
	for _, task := range tabledTasks() {
		for _, f := range fields {
			var cells []Setting
			values := map[string]bool{}
			for size, standard := range task.entry().rows {
				value := f.get(t.Need(task, abi.RegisteredSealProof_StackedDrg2KiBV1_1+abi.RegisteredSealProof(size)))
				values[value] = true
				if value != f.get(standard) {
					cells = append(cells, Setting{Name: variableNames(task, size, f.name)[0], Value: value})
				}
			}
			if len(cells) > 1 && len(values) == 1 {
				cells = []Setting{{Name: task.Short() + "_" + f.name, Value: cells[0].Value}}
			}
			changed = append(changed, cells...)
		}
	}
	return changed
}

func tabledTasks() []TaskType {
	return slices.DeleteFunc(TaskTypes(), func(task TaskType) bool { return task.entry().rows == nil })
}

// variableNames lists the variables that can set a cell, strongest first.
func variableNames(task TaskType, size int, field string) []string {
	general := task.Short() + "_" + field
	if task == TTDataCid {
		return []string{general}
	}
	return []string{task.Short() + "_" + sizeNames[size] + "_" + field, general}
}

// acceptedNames adds the names that Lotus reads for DC, which has no sector
// size: each of them sets the one value, and the largest size wins.
func acceptedNames(task TaskType, size int, field string) (names []string) {
	if task == TTDataCid {
		for _, spelling := range []string{"64GiB", "32GiB", "512MiB", "8MiB", "2KiB"} {
			names = append(names, task.Short()+"_"+spelling+"_"+field)
		}
	}
	return append(names, variableNames(task, size, field)...)
}

type environment map[string]string

func environmentOf(environ []string) environment {
	env := environment{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		value = units.Trim(value)
		if value != "" {
			env[name] = value
		}
	}
	return env
}

// row returns one effective row, and the source of each of its fields.
func (env environment) row(task TaskType, size int) (Resources, map[string]string, error) {
	row := defaultRow(task, size)
	sources := map[string]string{}
	if task.entry().RunsSDR && env.multicore() {
		threads, err := env.multicoreThreads()
		if err != nil {
			return row, nil, err
		}
		row.MaxParallelism, sources[threadsField] = threads, multicoreVariable
	}

	for _, f := range fields {
		// The weakest is applied too, so that a bad value is found even where it is shadowed.
		for _, name := range slices.Backward(acceptedNames(task, size, f.name)) {
			if text, ok := env[name]; ok {
				if err := f.set(&row, text); err != nil {
					return row, nil, fmt.Errorf("%s=%q: %w", name, text, err)
				}
				sources[f.name] = name
			}
		}
		if sources[f.name] == "" {
			sources[f.name] = SourceDefault
		}
	}
	return row, sources, nil
}

// checkMemory refuses a minimum above its maximum. A variable without a size
// is meant for the one size that the box seals, and cannot suit the defaults of
// all five. Against those it is refused only if it suits none.
func checkMemory(task TaskType, rows rowsBySize, sources [sizeCount]map[string]string) error {
	var conflict error
	suited := false
	for size, row := range rows {
		if row.MinMemory <= row.MaxMemory {
			suited = true
			continue
		}
		minSource, maxSource := sources[size][minMemoryField], sources[size][maxMemoryField]
		minName, maxName := variableNames(task, size, minMemoryField)[0], variableNames(task, size, maxMemoryField)[0]
		describe := func(source, name string, size uint64) string {
			if source == SourceDefault {
				source = "the default " + name
			}
			return fmt.Sprintf("%s (%s)", source, units.Bytes(size))
		}
		conflict = fmt.Errorf("%s is above %s: set both",
			describe(minSource, minName, row.MinMemory), describe(maxSource, maxName, row.MaxMemory))
		bothSet := minSource != SourceDefault && maxSource != SourceDefault
		if bothSet || minSource == minName || maxSource == maxName {
			return conflict
		}
	}
	if suited {
		return nil
	}
	return conflict
}
