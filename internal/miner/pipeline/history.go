package pipeline

import (
	"iter"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

const (
	historyHours = 24
	historyDays  = 30

	day = 24 * time.Hour
	// The pace of filling is taken over fillingPeriod, or over the time since the first sector was sealed if that is
	// shorter. It is taken over an hour at least, since sectors that were sealed together would give an absurd pace.
	fillingPeriod      = 7 * day
	leastFillingPeriod = time.Hour
)

// SealedHistory counts the sectors that were sealed in each of the last hours and days.
func (p *Pipeline) SealedHistory() api.SealedHistory { return sealedHistory(p.Views(0), time.Now()) }

func sealedHistory(views iter.Seq[*sector.View], now time.Time) api.SealedHistory {
	history := api.SealedHistory{Hours: make([]int, historyHours)}
	var midnights []time.Time
	for daysAgo := historyDays - 1; daysAgo >= 0; daysAgo-- {
		year, month, today := now.Date()
		midnights = append(midnights, time.Date(year, month, today-daysAgo, 0, 0, 0, 0, now.Location()))
		// Where the clocks go forward at midnight, that hour does not exist. Noon always does.
		noon := time.Date(year, month, today-daysAgo, 12, 0, 0, 0, now.Location())
		history.Days = append(history.Days, api.SealedDay{Date: noon.Format(time.DateOnly)})
	}
	for view := range views {
		if view.SealedAt.Before(midnights[0]) {
			continue
		}
		at, atMidnight := slices.BinarySearchFunc(midnights, view.SealedAt, time.Time.Compare)
		if !atMidnight {
			at--
		}
		history.Days[at].Sectors++
		history.Last30Days++
		if hoursAgo := max(0, now.Sub(view.SealedAt)/time.Hour); hoursAgo < historyHours {
			history.Hours[historyHours-1-hoursAgo]++
			history.Last24Hours++
		}
	}
	return history
}

// Filling gives the bytes a day that newly sealed sectors have brought to each path.
func (p *Pipeline) Filling() map[storiface.PathID]int64 {
	return filling(p.Views(0), p.SectorSize, time.Now())
}

func filling(views iter.Seq[*sector.View], size abi.SectorSize, now time.Time) map[storiface.PathID]int64 {
	bytes, period := map[storiface.PathID]int64{}, leastFillingPeriod
	for view := range views {
		if view.SealedAt.IsZero() {
			continue
		}
		age := now.Sub(view.SealedAt)
		if period = max(period, min(age, fillingPeriod)); age > fillingPeriod {
			continue
		}
		for file, paths := range view.Locations {
			for _, id := range paths {
				bytes[id] += (file & view.Stored).Space(size, storiface.PathStorage)
			}
		}
	}
	for id := range bytes {
		bytes[id] = int64(float64(bytes[id]) * float64(day) / float64(period))
	}
	return bytes
}
