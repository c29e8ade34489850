package fleetfile

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/units"
)

// between reads a whole number within these limits.
func between[T int | uint64](least, most T) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := strconv.ParseUint(units.Trim(text), 10, 63)
		if err != nil || T(value) < least || T(value) > most {
			return least, fmt.Errorf("not a whole number from %d to %d", least, most)
		}
		return T(value), nil
	}
}

// parseSize refuses a bare 512, which was never meant as bytes.
func parseSize[T int64 | uint64](text string) (T, error) {
	size, err := units.ParseBytes(text)
	if _, bare := strconv.Atoi(units.Trim(text)); err == nil && (size == 0 || bare == nil && size < 1<<20) {
		err = errors.New(`write a size above zero with its unit, such as "512GiB"`)
	} else if size > maxBytes {
		err = fmt.Errorf("the most is %s", units.Bytes(uint64(maxBytes)))
	}
	return T(size), err
}

func parseSectorSize(text string) (abi.SectorSize, error) {
	size, err := units.ParseBytes(text)
	fleet := Fleet{SectorSize: abi.SectorSize(size)}
	if err != nil || fleet.Proof() < 0 {
		return 0, errors.New("the sector sizes are 2KiB, 8MiB, 512MiB, 32GiB and 64GiB")
	}
	return fleet.SectorSize, nil
}

func parseNetwork(text string) (float64, error) {
	rate, err := units.ParseRate(text)
	if err == nil && (rate < minRate || rate > maxRate) {
		err = fmt.Errorf("a link has from %s to %s", units.Rate(minRate), units.Rate(maxRate))
	}
	return rate, err
}

func parseDuration(text string) (time.Duration, error) {
	duration, err := units.ParseDuration(text)
	if err == nil && duration > maxDuration {
		err = errors.New("the most is a year")
	}
	return duration, err
}

func parseJitter(text string) (float64, error) {
	digits, percent := strings.CutSuffix(units.Trim(text), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if percent {
		value /= 100
	}
	if err == nil && value >= 0 && value < 1 {
		return value, nil
	}
	return 0, errors.New(`not a fraction under 1: write 0.2 or "20%"`)
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(units.Trim(text)) {
	case "true", "yes", "1":
		return true, nil
	case "false", "no", "0":
		return false, nil
	}
	return false, errors.New("neither true nor false")
}

var namePattern = regexp.MustCompile(`^\PC{1,64}$`)

func parseName(text string) (string, error) {
	name := strings.TrimSpace(text)
	if !namePattern.MatchString(name) {
		return "", errors.New("a name has 1 to 64 printable characters")
	}
	return name, nil
}

func parseChange(text string) (Change, error) {
	change := Change(strings.ToLower(units.Trim(text)))
	if change != Die && change != Join {
		return "", fmt.Errorf("a box can %q or %q", Die, Join)
	}
	return change, nil
}

var decimalUnit = regexp.MustCompile(`(?i)([mgtp])b$`)

// diskWarning is empty unless a disk's size has a unit such as TB, which is read as binary
// and printed on disks as decimal. Memory is sold in binary units, however they are spelt.
func diskWarning(text string, size int64) string {
	unit := decimalUnit.FindStringSubmatch(units.Trim(text))
	if unit == nil {
		return ""
	}
	excess := math.Pow(1.024, float64(2+strings.Index("mgtp", strings.ToLower(unit[1]))))
	sold := units.Bytes(int64(float64(size) / excess))
	return fmt.Sprintf("%q is read as %s, which is %.0f%% more than a disk of that label holds: if you mean the label, write %q",
		text, units.Bytes(size), 100*(excess-1), sold)
}
