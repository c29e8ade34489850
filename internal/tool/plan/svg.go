package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"slices"
	"time"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/internal/tool/plan/sim"
	"github.com/sealyard/sealyard/internal/units"
)

// The timeline's geometry, in pixels.
const (
	labelWidth, plotWidth, margin = 130, 1040, 20
	headerHeight, axisHeight      = 64, 30
	laneHeight, leastRow, rowGap  = 5, 16, 8

	// Of a large kind only the first boxes are drawn.
	boxesPerKind = 16
)

// An activity has a colour, and shares the lanes of a band with others. The
// colours are Okabe and Ito's, which colour-blind readers can tell apart.
type activity struct {
	name, colour string
	band         int
}

// mostLanes bounds each band of a crowded box. APs come in short bursts, which
// would leave many lanes all but empty.
var mostLanes = [...]int{1, 32, 16, 5}

var activities = []activity{
	{"AP", "#56b4e9", 0}, {"PC1", "#0072b2", 1},
	{"PC2", "#009e73", 2}, {"C1", "#cc79a7", 2}, {"C2", "#e69f00", 2}, {"FIN", "#d55e00", 2},
	{"fetch", "#8c8c8c", 3},
}

// A bar is a span in pixels.
type bar struct {
	activity
	from, to float64
}

// SVG draws what each box did, over the time of the batch.
func (r *Report) SVG() []byte {
	var body bytes.Buffer
	y, drawn := headerHeight, 0
	boxes := r.fleet.Boxes()
	for i, box := range boxes {
		if i > 0 && box.Kind != boxes[i-1].Kind {
			drawn = 0
		}
		drawn++
		switch {
		case drawn <= boxesPerKind:
			y += r.drawBox(&body, box, r.result.Boxes[i], y) + rowGap
		case drawn == box.Count:
			drawText(&body, labelWidth, y+12, "", fmt.Sprintf("and %d more like these", box.Count-boxesPerKind))
			y += leastRow + rowGap
		}
	}

	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#222">`+"\n",
		labelWidth+plotWidth+margin, y+axisHeight)
	svg.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	drawText(&svg, margin, 24, `font-size="16" font-weight="bold"`,
		fmt.Sprintf("%d sectors in %s, simulated. Bottleneck: %s", r.Sealed, units.Duration(r.result.Makespan), r.Bottleneck))
	for i, a := range activities {
		fmt.Fprintf(&svg, `<rect x="%d" y="38" width="12" height="12" fill="%s"/>`, margin+70*i, a.colour)
		drawText(&svg, margin+70*i+16, 48, "", a.name)
	}
	svg.Write(body.Bytes())
	r.drawAxis(&svg, y)
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

func drawText(to *bytes.Buffer, x, y int, attributes, text string) {
	fmt.Fprintf(to, `<text x="%d" y="%d" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
}

func (r *Report) x(at time.Duration) float64 {
	return labelWidth + plotWidth*float64(at)/float64(r.result.Makespan)
}

func (r *Report) drawBox(to *bytes.Buffer, box fleetfile.Box, use sim.Use, y int) (height int) {
	name, lanes := box.Name, r.lanes(use.Spans)
	height = max(leastRow, len(lanes)*laneHeight)
	if letters := []rune(name); len(letters) > 16 {
		name = "…" + string(letters[len(letters)-15:])
	}
	drawText(to, labelWidth-8, y+height/2+4, `text-anchor="end"`, name)
	// The row is shaded while the box is there.
	joins, _ := r.fleet.When(box.Name, fleetfile.Join)
	fmt.Fprintf(to, `<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="#eee"/>`+"\n", r.x(joins), y-1, r.x(use.Present)-labelWidth, height+1)
	for i, lane := range lanes {
		for _, b := range lane {
			fmt.Fprintf(to, `<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`,
				b.from, y+i*laneHeight, max(0.5, b.to-b.from-0.7), laneHeight-1, b.colour)
		}
		to.WriteByte('\n')
	}
	return height
}

// lanes puts each span into the first lane of its band that is free. One that
// begins within a pixel of the last is merged with it, which bounds the picture's size.
func (r *Report) lanes(spans []sim.Span) [][]bar {
	var bands [len(mostLanes)][][]bar
	for _, span := range slices.SortedStableFunc(slices.Values(spans), func(a, b sim.Span) int { return cmp.Compare(a.Start, b.Start) }) {
		at := slices.IndexFunc(activities, func(a activity) bool {
			return span.Fetch && a.name == "fetch" || !span.Fetch && a.name == span.Task.Short()
		})
		if at < 0 {
			continue
		}
		next := bar{activities[at], r.x(span.Start), r.x(span.End)}
		band := &bands[next.band]
		free := slices.IndexFunc(*band, func(lane []bar) bool { return lane[len(lane)-1].to <= next.from })
		if free < 0 {
			if len(*band) < mostLanes[next.band] {
				*band = append(*band, []bar{next})
			}
			continue
		}
		lane := &(*band)[free]
		if last := &(*lane)[len(*lane)-1]; next.to-last.from < 1 {
			last.to = next.to
		} else {
			*lane = append(*lane, next)
		}
	}
	return slices.Concat(bands[:]...)
}

func (r *Report) drawAxis(to *bytes.Buffer, y int) {
	const mostTicks = 14
	step := time.Second
	for _, factor := range []time.Duration{5, 2, 3, 2, 5, 2, 3, 2, 2, 3, 2, 2} { // up to a day
		if r.result.Makespan/step > mostTicks {
			step *= factor
		}
	}
	for r.result.Makespan/step > mostTicks {
		step *= 2
	}
	for at := time.Duration(0); at <= r.result.Makespan; at += step {
		x := int(r.x(at))
		fmt.Fprintf(to, `<path d="M%d %dV%d" stroke="#000" stroke-opacity="0.15"/>`, x, headerHeight-4, y)
		drawText(to, x, y+14, `text-anchor="middle"`, units.Duration(at))
	}
}
