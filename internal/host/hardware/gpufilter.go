package hardware

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A gpuFilter is the operator's choice of GPUs.
type gpuFilter struct {
	ignore []string
	// visible holds the entries of CUDA_VISIBLE_DEVICES, if restricted is set.
	visible    []string
	restricted bool
	// pciOrder is whether CUDA was told to number the cards as NVML does.
	pciOrder bool
}

func newGPUFilter(ignore []string) gpuFilter {
	list, restricted := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	return gpuFilter{
		ignore:     slices.Clone(ignore),
		visible:    strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }),
		restricted: restricted,
		pciOrder:   os.Getenv("CUDA_DEVICE_ORDER") == "PCI_BUS_ID",
	}
}

// apply makes one report of the devices that the operator allows.
func (f gpuFilter) apply(viaNVML, viaOpenCL findings) GPUReport {
	visible, settingProblems := f.visibleDevices(viaNVML.cards)
	report := GPUReport{Problems: slices.Concat(viaNVML.problems, viaOpenCL.problems, settingProblems)}

	for _, c := range viaNVML.cards {
		report.add(c, func(uuid string) bool { return visible[uuid] && !f.ignores(c.uuid, uuid) })
	}
	for _, c := range viaOpenCL.cards {
		// NVML may have appeared since OpenCL was last asked.
		if len(viaNVML.cards) == 0 || !strings.HasPrefix(c.uuid, nvidiaUUIDPrefix) {
			report.add(c, func(uuid string) bool { return !f.ignores(uuid) })
		}
	}
	report.Problems = append(report.Problems, f.unknownIgnored(slices.Concat(viaNVML.cards, viaOpenCL.cards))...)

	// Every card of a machine tends to have the same problem.
	slices.Sort(report.Problems)
	report.Problems = slices.Compact(report.Problems)
	return report
}

// add includes a card's allowed devices. It leaves out the problems of a card
// that is wholly unwanted: they may be why the operator set it aside.
func (r *GPUReport) add(c card, allowed func(uuid string) bool) {
	wanted := allowed(c.uuid)
	for _, device := range c.devices {
		if allowed(device.UUID) {
			r.GPUs = append(r.GPUs, device)
			wanted = true
		}
	}
	if wanted {
		r.Problems = append(r.Problems, c.problems...)
	}
}

func (f gpuFilter) ignores(uuids ...string) bool {
	return slices.ContainsFunc(f.ignore, func(ignored string) bool { return containsFold(uuids, ignored) })
}

// unknownIgnored catches a mistyped UUID, which would leave its card in use.
func (f gpuFilter) unknownIgnored(cards []card) (problems []string) {
	if len(cards) == 0 {
		return nil
	}
	for _, ignored := range f.ignore {
		if !slices.ContainsFunc(cards, func(c card) bool { return containsFold(c.uuids(), ignored) }) {
			problems = append(problems, fmt.Sprintf("--ignore-gpu: no GPU has the UUID %q", ignored))
		}
	}
	return problems
}

// visibleDevices returns the UUIDs that CUDA_VISIBLE_DEVICES allows. As in CUDA,
// the list ends at an entry that is negative or malformed. Unlike in CUDA, it
// goes on after a card that is merely absent.
func (f gpuFilter) visibleDevices(cards []card) (visible map[string]bool, problems []string) {
	visible = map[string]bool{}
	allow := func(uuids []string) {
		for _, uuid := range uuids {
			visible[uuid] = true
		}
	}
	complain := func(format string, args ...any) {
		problems = append(problems, "CUDA_VISIBLE_DEVICES: "+fmt.Sprintf(format, args...))
	}

	if !f.restricted || len(cards) == 0 {
		for _, c := range cards {
			allow(c.uuids())
		}
		return visible, nil
	}
	for _, entry := range f.visible {
		var matches [][]string
		switch index, err := strconv.Atoi(entry); {
		case err == nil && index < 0:
			return visible, problems
		case err == nil:
			matches = matchIndex(cards, index)
			if !f.pciOrder && mixedModels(cards) {
				complain("numbers are read in nvidia-smi's order, which may not be CUDA's among unlike cards; name them by UUID")
			}
		case hasPrefixFold(entry, nvidiaUUIDPrefix), hasPrefixFold(entry, "MIG-"):
			matches = matchPrefix(cards, entry)
		default:
			complain("%q is neither a number nor a UUID, and ends the list", entry)
			return visible, problems
		}
		if len(matches) == 1 {
			allow(matches[0])
		} else {
			complain("%q matches %d GPUs, and is skipped", entry, len(matches))
		}
	}
	return visible, problems
}

// matchIndex prefers the card that had the index first.
func matchIndex(cards []card, index int) [][]string {
	for _, c := range cards {
		if c.index == index {
			return [][]string{c.uuids()}
		}
	}
	return nil
}

// matchPrefix returns the UUIDs covered by each card or slice that matches.
func matchPrefix(cards []card, prefix string) (matches [][]string) {
	for _, c := range cards {
		if hasPrefixFold(c.uuid, prefix) {
			matches = append(matches, c.uuids())
			continue
		}
		for _, slice := range c.devices {
			if hasPrefixFold(slice.UUID, prefix) {
				matches = append(matches, []string{slice.UUID})
			}
		}
	}
	return matches
}

// uuids returns those of the card and its devices.
func (c card) uuids() []string {
	uuids := []string{c.uuid}
	for _, device := range c.devices {
		uuids = append(uuids, device.UUID)
	}
	return uuids
}

func mixedModels(cards []card) bool {
	models := map[string]bool{}
	for _, c := range cards {
		for _, device := range c.devices {
			models[device.Model] = true
		}
	}
	return len(models) > 1
}

func containsFold(list []string, s string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, s) })
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}
