package units

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var ratePattern = regexp.MustCompile(`(?i)^` + number + `([kmgt])(i?)(.*)$`)

// ParseRate reads a link's speed, and returns bytes per second. It takes bits, as
// in 10Gbit, 10Gbps, 10 Gb/s, 10GbE or 10G, and bytes, as in 1.25 GB/s or 600 MiB/s.
// As on every data sheet, the prefixes are decimal unless they have an i.
func ParseRate(text string) (float64, error) {
	unreadable := errors.New("not a link speed: write 10Gbit, or 1.25GB/s")
	match := ratePattern.FindStringSubmatch(withoutSpaces(Trim(text)))
	if match == nil || spacedDigits.MatchString(text) {
		return 0, unreadable
	}
	rate, _ := strconv.ParseFloat(match[1], 64) // too large a number is infinite
	base := 1000.0
	if match[3] != "" {
		base = 1024
	}
	rate *= math.Pow(base, float64(1+strings.Index(prefixes, strings.ToLower(match[2]))))

	unit := match[4]
	switch strings.ToLower(unit) {
	case "byte/s", "bytes/s":
		return rate, nil
	case "", "bit", "bits", "bit/s", "bits/s", "be":
		return rate / 8, nil
	case "b", "b/s", "bps":
		if unit[0] == 'b' {
			return rate / 8, nil
		} else if unit == "B/s" {
			return rate, nil
		}
		return 0, errors.New("this could mean bits or bytes: write 10Gbit, or 1.25GB/s")
	}
	return 0, unreadable
}

// Rate prints bytes per second as a link's speed, to three digits: "10Gbit".
func Rate(bytesPerSecond float64) string {
	value, unit := bytesPerSecond*8/1e6, "Mbit"
	if value >= 999.5 {
		value, unit = value/1000, "Gbit"
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + unit
}

// DiskRate prints bytes per second as a disk's speed, to three digits: "1.25GB/s".
func DiskRate(bytesPerSecond float64) string {
	return strings.Replace(Rate(bytesPerSecond/8), "bit", "B/s", 1)
}
