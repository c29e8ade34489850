package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/internal/tool/plan/sim"
)

// Bottleneck is the one that Make reports for a live cluster, found without simulating a batch.
func Bottleneck(size abi.SectorSize, profiles []api.WorkerProfile) api.Bottleneck {
	described, notes := FromCluster(size, profiles)
	if !slices.ContainsFunc(described.Kinds, func(kind fleetfile.Kind) bool { return len(kind.Tasks) > 0 }) {
		return api.Bottleneck{Notes: []string{"No worker that seals is attached."}}
	}
	// The command plans the file that it has written, whose figures are rounded and whose overrides are applied.
	fleet, err := fleetfile.Parse(strings.NewReader(described.String()))
	if err != nil {
		return api.Bottleneck{Notes: []string{"The workers cannot be described as a fleet: " + err.Error()}}
	}
	tightest := tightestFirst(fleet)[0]
	return api.Bottleneck{Resource: tightest.Resource, SectorsPerDay: tightest.SectorsPerDay, Detail: describeSlots(fleet, tightest.Resource), Notes: notes}
}

func tightestFirst(fleet *fleetfile.Fleet) []sim.Limit {
	limits := sim.Limits(fleet)
	for i := range limits {
		limits[i].SectorsPerDay = round(limits[i].SectorsPerDay)
	}
	slices.SortStableFunc(limits, func(a, b sim.Limit) int { return cmp.Compare(a.SectorsPerDay, b.SectorsPerDay) })
	return limits
}
