package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/storiface"
)

// An attribute is one that nvidia-smi can be asked for, with our value as it would print it.
type attribute struct {
	name string
	ours func(storiface.GPU) string
	// ofSlice is set if a MIG slice has a value of its own, which nvidia-smi does not list.
	ofSlice bool
}

// The first finds a card's row.
var attributes = []attribute{
	{"pci.bus_id", func(gpu storiface.GPU) string { return fmt.Sprintf("%016s", strings.ToUpper(gpu.PCIBusID)) }, false},
	{"uuid", func(gpu storiface.GPU) string { return gpu.UUID }, true},
	{"name", func(gpu storiface.GPU) string { return gpu.Model }, true},
	{"memory.total", func(gpu storiface.GPU) string { return scaled(gpu.Memory, 1<<20, "%.0f") }, true},
	{"driver_version", func(gpu storiface.GPU) string { return gpu.DriverVersion }, false},
	{"compute_cap", func(gpu storiface.GPU) string { return gpu.ComputeCapability }, false},
	{"power.limit", func(gpu storiface.GPU) string { return scaled(gpu.PowerLimitMilliwatts, 1000, "%.2f") }, false},
	{"clocks.max.sm", func(gpu storiface.GPU) string { return scaled(gpu.CoreClockMHz, 1, "%.0f") }, false},
	{"clocks.max.memory", func(gpu storiface.GPU) string { return scaled(gpu.MemoryClockMHz, 1, "%.0f") }, false},
}

func scaled[T uint32 | uint64](value *T, unit float64, format string) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(format, float64(*value)/unit)
}

func checkReport(ctx context.Context, report hardware.GPUReport) (string, error) {
	ours := slices.DeleteFunc(slices.Clone(report.GPUs), func(gpu storiface.GPU) bool { return gpu.API != storiface.GPUAPINVML })
	var names []string
	for _, a := range attributes {
		names = append(names, a.name)
	}
	smi := exec.CommandContext(ctx, "nvidia-smi", "--format=csv,noheader,nounits", "--query-gpu="+strings.Join(names, ","))
	smi.Stderr = os.Stderr
	listing, err := smi.Output()
	switch {
	case err != nil && len(ours) == 0:
		return "neither finds a card: this one was found through OpenCL", errSkipped
	case err != nil:
		return "", fmt.Errorf("nvidia-smi: %w: %s", err, bytes.TrimSpace(listing))
	case len(report.Problems) > 0:
		return "", errors.New(strings.Join(report.Problems, "; "))
	}
	_, narrowed := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	return fmt.Sprintf("%d attributes of %d GPUs agree", len(attributes), len(ours)), compare(ours, listing, narrowed)
}

// compare holds our cards to nvidia-smi's listing, which may have more only if ours were narrowed.
func compare(ours []storiface.GPU, listing []byte, narrowed bool) error {
	reader := csv.NewReader(bytes.NewReader(listing))
	reader.TrimLeadingSpace, reader.FieldsPerRecord = true, len(attributes)
	rows, err := reader.ReadAll()
	if err != nil {
		return fmt.Errorf("reading nvidia-smi's answer: %w", err)
	}
	var differences []string
	found := map[int]bool{}
	for _, gpu := range ours {
		at := slices.IndexFunc(rows, func(row []string) bool { return row[0] == attributes[0].ours(gpu) })
		if at < 0 {
			differences = append(differences, fmt.Sprintf("nvidia-smi has no card at %q", gpu.PCIBusID))
			continue
		}
		found[at] = true
		for i, a := range attributes {
			theirs := rows[at][i]
			if strings.HasPrefix(theirs, "[") { // as in [N/A]
				theirs = ""
			}
			if a.ours(gpu) != theirs && (!a.ofSlice || !strings.HasPrefix(gpu.UUID, "MIG-")) {
				differences = append(differences, fmt.Sprintf("%s has the %s %q, and in nvidia-smi %q", gpu.UUID, a.name, a.ours(gpu), theirs))
			}
		}
	}
	if len(found) < len(rows) && !narrowed {
		differences = append(differences, fmt.Sprintf("we found %d of nvidia-smi's %d cards", len(found), len(rows)))
	}
	if len(differences) > 0 {
		return errors.New(strings.Join(differences, "; "))
	}
	return nil
}
