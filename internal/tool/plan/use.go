package plan

import (
	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/internal/tool/plan/sim"
)

// Use is the mean share of each resource that the boxes of one kind had in use.
type Use struct {
	Box   string
	Count int
	// Memory counts each task's maximum, as admission does.
	Threads, Memory, GPUs float64
	NetworkIn, NetworkOut float64
	// Scratch is zero if it has no limit. PeakScratchTiB is the most on any one box.
	Scratch, PeakScratchTiB float64
}

func useByKind(fleet *fleetfile.Fleet, result *sim.Result) (uses []Use) {
	boxes := result.Boxes
	for _, kind := range fleet.Kinds {
		if kind.Count > 0 {
			uses = append(uses, useOf(fleet, kind, boxes[:kind.Count]))
		}
		boxes = boxes[kind.Count:]
	}
	return uses
}

func useOf(fleet *fleetfile.Fleet, kind fleetfile.Kind, boxes []sim.Use) Use {
	// Each sum is an amount times seconds.
	var present, threads, memory, gpus, sent, fetched, scratch float64
	var peak int64
	proof := fleet.Proof()
	for _, box := range boxes {
		present += box.Present.Seconds()
		sent, fetched = sent+float64(box.Sent), fetched+float64(box.Fetched)
		scratch, peak = scratch+float64(box.MeanScratch)*box.Present.Seconds(), max(peak, box.PeakScratch)
		for _, span := range box.Spans {
			if span.Fetch {
				continue
			}
			row, seconds := kind.Resources.Need(span.Task, proof), (span.End - span.Start).Seconds()
			threads += float64(row.Threads(kind.Threads, kind.GPUs > 0)) * seconds
			memory += float64(row.MaxMemory) * seconds
			gpus += row.GPUUtilization * seconds
		}
	}
	share := func(sum, capacity float64) float64 {
		if capacity*present == 0 {
			return 0
		}
		return round(sum / capacity / present)
	}
	return Use{
		Box: kind.Name, Count: kind.Count,
		Threads: share(threads, float64(kind.Threads)), Memory: share(memory, float64(kind.Memory)), GPUs: share(gpus, float64(kind.GPUs)),
		NetworkIn: share(fetched, kind.Network), NetworkOut: share(sent, kind.Network),
		Scratch: share(scratch, float64(kind.Scratch)), PeakScratchTiB: round(float64(peak) / tib),
	}
}
