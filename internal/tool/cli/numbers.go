package cli

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/units"
)

// MaxSectorNumbers is the most sectors that one command line may name, so that a slip such as 1-9999999999 cannot fill the memory.
const MaxSectorNumbers = 100_000

// rangeDash also matches the dashes that a word processor puts in.
var rangeDash = regexp.MustCompile(`\s*[-–—]\s*`)

// ParseSectorNumbers reads arguments such as "3-7,12" and "15". The numbers come sorted and without
// repeats. No arguments give no numbers, but an argument that names none is an error, since to
// several commands no numbers mean all sectors.
func ParseSectorNumbers(args []string) ([]abi.SectorNumber, error) {
	numbers := map[abi.SectorNumber]bool{}
	for _, arg := range args {
		items := strings.Fields(strings.ReplaceAll(rangeDash.ReplaceAllString(units.Trim(arg), "-"), ",", " "))
		if len(items) == 0 {
			items = []string{arg}
		}
		for _, item := range items {
			first, last, err := parseRange(item)
			if err != nil {
				return nil, err
			}
			for number := first; number <= last; number++ {
				numbers[number] = true
				if len(numbers) > MaxSectorNumbers {
					return nil, Usagef("with %s, more than %d sectors are named: give them in several commands", item, MaxSectorNumbers)
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(numbers)), nil
}

// parseRange takes a single number for a range of one.
func parseRange(item string) (first, last abi.SectorNumber, err error) {
	from, to, isRange := strings.Cut(item, "-")
	if !isRange || from == "" {
		first, err = ParseSectorNumber(item)
		return first, first, err
	}
	first, firstErr := ParseSectorNumber(from)
	last, lastErr := ParseSectorNumber(to)
	switch {
	case firstErr != nil || lastErr != nil:
		return 0, 0, Usagef("%q is not a range of sector numbers such as 3-7", item)
	case first > last:
		return 0, 0, Usagef("the range %s runs backwards: write %d-%d", item, last, first)
	}
	return first, last, nil
}
