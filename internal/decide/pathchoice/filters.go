package pathchoice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// A message names so many paths, and so many bytes of each list in their settings.
	maxReasons    = 4
	maxListLength = 200
)

// Refusal names the filter by which a path refuses one file of a miner's, or is empty if none does.
// The file comes from one of the sources, unless there are none.
func Refusal(to storiface.PathConfig, file storiface.SectorFileType, miner abi.ActorID, sources ...storiface.PathConfig) string {
	refuses := func(filter storiface.PathConfig) bool { return !filter.Allows(file, miner) }
	switch {
	case refuses(storiface.PathConfig{DenyTypes: to.DenyTypes}):
		return fmt.Sprintf("path %s has --deny-types %s", to.ID, listed(to.DenyTypes))
	case refuses(storiface.PathConfig{AllowTypes: to.AllowTypes}):
		return fmt.Sprintf("path %s has --allow-types %s", to.ID, listed(to.AllowTypes))
	case refuses(storiface.PathConfig{DenyMiners: to.DenyMiners}):
		return fmt.Sprintf("path %s has --deny-miners %s, and the sector is of miner f0%d", to.ID, listed(to.DenyMiners), miner)
	case refuses(storiface.PathConfig{AllowMiners: to.AllowMiners}):
		return fmt.Sprintf("path %s has --allow-miners %s, and the sector is of miner f0%d", to.ID, listed(to.AllowMiners), miner)
	case len(sources) == 0 || slices.ContainsFunc(sources, func(source storiface.PathConfig) bool { return source.SendsTo(to) }):
		return ""
	}
	groups := "is in no group"
	if len(to.Groups) > 0 {
		groups = "has --groups " + listed(to.Groups)
	}
	return fmt.Sprintf("path %s %s, and the file is on path %s, which sends only to the groups in its --allow-to %s",
		to.ID, groups, sources[0].ID, listed(sources[0].AllowTo))
}

func listed(names []string) string { return units.Clip(strings.Join(names, ","), maxListLength) }

// Explain adds to a statement the reasons of the first few paths.
func Explain(statement string, reasons []string) string {
	if len(reasons) == 0 {
		return statement
	}
	text := statement + ": " + strings.Join(reasons[:min(len(reasons), maxReasons)], "; ")
	if more := len(reasons) - maxReasons; more > 0 {
		text += fmt.Sprintf("; and %d more", more)
	}
	return text
}
