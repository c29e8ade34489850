package units

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const number = `(\d+(?:\.\d+)?|\.\d+)`

var (
	durationPart = regexp.MustCompile(`^` + number + `([a-zµ]+)`)
	timeUnits    = map[time.Duration]string{
		time.Microsecond: " us µs ",
		time.Millisecond: " ms ",
		time.Second:      " s sec secs second seconds ",
		time.Minute:      " m min mins minute minutes ",
		time.Hour:        " h hr hrs hour hours ",
		24 * time.Hour:   " d day days ",
	}
	// spacedDigits would turn "1 30m" into 130 minutes once spaces are dropped.
	spacedDigits = regexp.MustCompile(`[\d.][\s\p{Zs}]+[\d.]`)
)

const maxDuration = 10 * 365 * 24 * time.Hour

// ParseDuration reads a time such as 3h30m, "3.5 H" or "1 day 6 hours".
func ParseDuration(text string) (time.Duration, error) {
	unreadable := errors.New("not a duration: write a number with a unit, such as 12m or 3.5h")
	rest := strings.ToLower(withoutSpaces(Trim(text)))
	switch {
	case rest == "0":
		return 0, nil
	case rest == "" || spacedDigits.MatchString(text):
		return 0, unreadable
	}
	var total float64
	for rest != "" {
		match := durationPart.FindStringSubmatch(rest)
		if match == nil || timeUnit(match[2]) == 0 {
			return 0, unreadable
		}
		count, _ := strconv.ParseFloat(match[1], 64) // too large a number is infinite
		total += count * float64(timeUnit(match[2]))
		rest = rest[len(match[0]):]
	}
	if total > float64(maxDuration) {
		return 0, errors.New("the duration is over ten years")
	}
	return time.Duration(total + 0.5), nil
}

func timeUnit(name string) time.Duration {
	for unit, names := range timeUnits {
		if strings.Contains(names, " "+name+" ") {
			return unit
		}
	}
	return 0
}

// Duration prints a time to the precision that its length deserves: "3h30m", "45s".
func Duration(d time.Duration) string {
	switch {
	case d >= time.Hour:
		d = d.Round(time.Minute)
	case d >= 10*time.Second:
		d = d.Round(time.Second)
	case d >= time.Millisecond:
		d = d.Round(time.Millisecond)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func withoutSpaces(text string) string { return strings.Join(strings.Fields(text), "") }
