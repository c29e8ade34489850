package dashboard

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/units"
)

// A button is one action on a page.
type button struct {
	Action, Target, Back string
}

var formats = map[string]any{
	"count":      func(n int) string { return humanize.Comma(int64(n)) },
	"bytes":      units.Bytes[uint64],
	"size":       units.Bytes[int64],
	"since":      func(then time.Time) string { return span(time.Since(then)) },
	"until":      func(then time.Time) string { return span(time.Until(then)) },
	"took":       func(a api.Attempt) string { return span(cmp.Or(a.Ended, time.Now()).Sub(a.Started)) },
	"clock":      func(t time.Time) string { return t.Format("Jan 2 15:04:05 MST") },
	"isNil":      func(id uuid.UUID) bool { return id == uuid.Nil },
	"isSoonFull": isSoonFull,
	"pathGauge":  pathGauge,
	"rate":       func(perDay float64) string { return humanize.CommafWithDigits(math.Round(perDay*10)/10, 1) },
	"within": func(f frame, data any) frame {
		f.Data = data
		return f
	},
	"button": func(f frame, action string, target any) *button {
		if !f.Admin {
			return nil
		}
		return &button{action, fmt.Sprint(target), f.Here}
	},
}

// span gives a duration in its two largest units.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	d = max(d, 0)
	switch {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 10*time.Minute:
		return strings.TrimSuffix(fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second), " 0 s")
	case d < time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < day:
		return strings.TrimSuffix(fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute), " 0 min")
	}
	return strings.TrimSuffix(fmt.Sprintf("%d d %d h", d/day, d%day/time.Hour), " 0 h")
}

// soonFull is when a path's days until full are shown as a warning.
const soonFull = 14

func isSoonFull(f api.Filling) bool { return f.DaysUntilFull != nil && *f.DaysUntilFull < soonFull }

// A gauge is a part of a whole, drawn as a bar.
type gauge struct {
	Label       string
	Used, Total float64
	Text        string
}

func bytesGauge[T int64 | uint64](label string, used, total T) gauge {
	return gauge{label, float64(used), float64(total), units.Bytes(used) + " of " + units.Bytes(total)}
}

func countGauge(label string, used, total float64) gauge {
	return gauge{label, used, total, humanize.Commaf(math.Round(used*100)/100) + " of " + humanize.Commaf(total)}
}

func (g gauge) Percent() float64 {
	if g.Total <= 0 {
		return 0
	}
	return min(100, 100*g.Used/g.Total)
}
