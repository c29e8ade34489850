package storiface

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/sealyard/sealyard/internal/units"
)

// Limits on overrides. They are far above any real box, and keep sums from overflowing.
const (
	maxMemoryOverride = 1 << 50
	maxCountOverride  = 1 << 16
	maxGPUOverride    = 1024
)

// A field is one column of the resource table, as a variable names it.
type field struct {
	name string
	get  func(Resources) string
	set  func(row *Resources, text string) error
}

const (
	minMemoryField = "MIN_MEMORY"
	maxMemoryField = "MAX_MEMORY"
	threadsField   = "MAX_PARALLELISM"
)

var fields = []field{
	memoryField(minMemoryField, func(r *Resources) *uint64 { return &r.MinMemory }),
	memoryField(maxMemoryField, func(r *Resources) *uint64 { return &r.MaxMemory }),
	memoryField("BASE_MIN_MEMORY", func(r *Resources) *uint64 { return &r.BaseMinMemory }),
	countField(threadsField, allThreads, func(r *Resources) *int { return &r.MaxParallelism }),
	countField("MAX_PARALLELISM_GPU", allThreads, func(r *Resources) *int { return &r.MaxParallelismGPU }),
	countField("MAX_CONCURRENT", 0, func(r *Resources) *int { return &r.MaxConcurrent }),
	{
		name: "GPU_UTILIZATION",
		get:  func(r Resources) string { return strconv.FormatFloat(r.GPUUtilization, 'f', -1, 64) },
		set: func(r *Resources, text string) error {
			share, err := strconv.ParseFloat(text, 64)
			if inRange := share >= 0 && share <= maxGPUOverride; err != nil || !inRange {
				return fmt.Errorf("not a number of GPUs from 0 to %d, such as 0.5", maxGPUOverride)
			}
			r.GPUUtilization = share
			return nil
		},
	},
	memoryField("GPU_MEMORY", func(r *Resources) *uint64 { return &r.GPUMemory }),
}

func memoryField(name string, cell func(*Resources) *uint64) field {
	return field{
		name: name,
		get:  func(r Resources) string { return strconv.FormatUint(*cell(&r), 10) },
		set: func(r *Resources, text string) error {
			size, err := units.ParseBytes(text)
			if err != nil {
				return err
			}
			if size > maxMemoryOverride {
				return errors.New("above the limit of " + units.Bytes(maxMemoryOverride))
			}
			*cell(r) = size
			return nil
		},
	}
}

func countField(name string, lowest int, cell func(*Resources) *int) field {
	return field{
		name: name,
		get:  func(r Resources) string { return strconv.Itoa(*cell(&r)) },
		set: func(r *Resources, text string) error {
			count, err := strconv.Atoi(text)
			if err != nil || count < lowest || count > maxCountOverride {
				return fmt.Errorf("not a whole number from %d to %d", lowest, maxCountOverride)
			}
			*cell(r) = count
			return nil
		},
	}
}
