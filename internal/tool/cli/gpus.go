package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// PrintGPUs lists devices under their models, each with its health, its readings
// and those of the calls that use it.
func PrintGPUs(p *Printer, indent string, gpus []storiface.GPU, calls []storiface.LiveCall) {
	for _, group := range groupByModel(gpus) {
		p.Linef("%s%d x %s", indent, len(group), cmp.Or(group[0].Model, "unknown model"))
		for _, gpu := range group {
			health := Good("healthy")
			if gpu.Fault != "" {
				health = Bad("out of service: " + gpu.Fault)
			}
			facts := append(readings(gpu), tasksOn(gpu, calls)...)
			p.Linef("%s  %s  %s, %s", indent, gpu.UUID, health, strings.Join(facts, ", "))
		}
	}
}

// groupByModel keeps the order of discovery.
func groupByModel(gpus []storiface.GPU) [][]storiface.GPU {
	var groups [][]storiface.GPU
	for _, gpu := range gpus {
		i := slices.IndexFunc(groups, func(group []storiface.GPU) bool { return group[0].Model == gpu.Model })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], gpu)
	}
	return groups
}

// readings leaves out what the device does not report.
func readings(gpu storiface.GPU) []string {
	live := gpu.Live
	facts := []string{"memory unknown"}
	if gpu.Memory != nil {
		facts[0] = units.Bytes(*gpu.Memory)
		if live.MemoryUsed != nil {
			facts[0] = units.Bytes(*live.MemoryUsed) + " of " + facts[0] + " used"
		}
	}
	if live.UtilizationPercent != nil {
		facts = append(facts, fmt.Sprintf("%d%% busy", *live.UtilizationPercent))
	}
	if live.TemperatureCelsius != nil {
		facts = append(facts, fmt.Sprintf("%d°C", *live.TemperatureCelsius))
	}
	if live.PowerMilliwatts != nil {
		facts = append(facts, fmt.Sprintf("%d W", *live.PowerMilliwatts/1000))
	}
	if live.ECCUncorrected != nil && *live.ECCUncorrected > 0 {
		facts = append(facts, fmt.Sprintf("%d uncorrected ECC errors", *live.ECCUncorrected))
	}
	return facts
}

func tasksOn(gpu storiface.GPU, calls []storiface.LiveCall) []string {
	var tasks []string
	for _, call := range calls {
		if slices.Contains(call.GPUs, gpu.UUID) {
			tasks = append(tasks, fmt.Sprintf("%s of sector %d", call.Task.Short(), call.ID.Sector.Number))
		}
	}
	return tasks
}
