package cli

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sealyard/sealyard/internal/units"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

var (
	lifetimePart  = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*([a-zA-Z]+)\s*`)
	lifetimeUnits = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": day, "day": day, "w": 7 * day, "week": 7 * day, "y": year, "year": year,
	}
)

// ParseLifetime reads a span such as 30d, "2 weeks" or 1d12h. "never" gives zero.
func ParseLifetime(text string) (time.Duration, error) {
	rest := units.Trim(text)
	if strings.EqualFold(rest, "never") {
		return 0, nil
	}
	var total float64
	for part := lifetimePart.FindStringSubmatch(rest); part != nil; part = lifetimePart.FindStringSubmatch(rest) {
		if part[2] == "M" {
			return 0, Usagef("%q could be minutes or months: write min, or a number of days", text)
		}
		name := strings.ToLower(part[2])
		if len(name) > 2 {
			name = strings.TrimSuffix(name, "s")
		}
		unit, known := lifetimeUnits[name]
		if !known {
			break
		}
		count, _ := strconv.ParseFloat(part[1], 64) // too many digits give infinity, which is refused below
		total, rest = total+count*float64(unit), rest[len(part[0]):]
	}
	if rest != "" || total < float64(time.Second) || total > float64(100*year) {
		return 0, Usagef("%q is not a time from 1s to 100y: write one such as 12h or 30d, or never", text)
	}
	return time.Duration(total), nil
}
