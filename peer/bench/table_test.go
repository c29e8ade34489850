package bench

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// A verdict is empty for a row that has no target.
type verdict string

const (
	holds   verdict = "holds"
	missed  verdict = "MISSED"
	unknown verdict = "unknown"
)

func verdictOf(met bool) verdict {
	if met {
		return holds
	}
	return missed
}

type row struct {
	measure, ours, against string
	// ratio is our figure over the other one, and zero if there is none.
	ratio   float64
	target  string
	verdict verdict
}

// A table is what one section found.
type table struct {
	rows  []row
	notes []string
}

func (t *table) add(r row) { t.rows = append(t.rows, r) }

func (t *table) notef(format string, values ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, values...))
}

func (t *table) noteRounds(ran, wanted int) {
	if ran < wanted {
		t.notef("Medians of %d rounds instead of %d: the time cap was reached.", ran, wanted)
	} else {
		t.notef("Medians of %d rounds.", ran)
	}
}

func (t *table) String() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "  MEASURE\tSEALYARD\tAGAINST\tRATIO\tTARGET\t")
	for _, r := range t.rows {
		ratio := ""
		if r.ratio != 0 {
			ratio = fmt.Sprintf("%.3f", r.ratio)
		}
		fmt.Fprintf(columns, "  %s\t%s\t%s\t%s\t%s\t%s\n", r.measure, r.ours, r.against, ratio, r.target, r.verdict)
	}
	_ = columns.Flush() // a Builder cannot fail
	return text.String() + "\n  " + strings.Join(t.notes, "\n  ") + "\n"
}
