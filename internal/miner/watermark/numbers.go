package watermark

import (
	"fmt"
	"strings"

	"github.com/filecoin-project/go-bitfield"
)

const maxRangesShown = 20

// Describe writes sector numbers as "1-3, 7", and none as "".
func Describe(numbers bitfield.BitField) string {
	runs, err := numbers.RunIterator()
	var ranges []string
	for first := uint64(0); err == nil && runs.HasNext(); {
		run, runErr := runs.NextRun()
		switch err = runErr; {
		case !run.Val:
		case len(ranges) == maxRangesShown:
			return strings.Join(ranges, ", ") + " and more"
		case run.Len == 1:
			ranges = append(ranges, fmt.Sprint(first))
		default:
			ranges = append(ranges, fmt.Sprintf("%d-%d", first, first+run.Len-1))
		}
		first += run.Len
	}
	return strings.Join(ranges, ", ")
}

func has(numbers bitfield.BitField, number uint64) bool {
	set, _ := numbers.IsSet(number) // it fails only for malformed runs, and those are refused where they are read
	return set
}
