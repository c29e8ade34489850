package cli

import (
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
	urfave "github.com/urfave/cli/v2"
	"golang.org/x/term"
)

// Styled is text that is safe for a terminal, and may have colour.
type Styled string

// A Printer writes for people. It escapes every value but a Styled one, so that
// no name or message from a peer can steer the terminal.
type Printer struct {
	out io.Writer
	err error
}

// NewPrinter returns a printer to out.
func NewPrinter(out io.Writer) *Printer { return &Printer{out: out} }

// Linef prints one line.
func (p *Printer) Linef(format string, values ...any) {
	if p.err == nil {
		_, p.err = fmt.Fprintln(p.out, Sprintf(format, values...))
	}
}

// Table prints rows in columns, under a header unless that is nil.
func (p *Printer) Table(header []any, rows [][]any) {
	columns := table.NewWriter()
	style := table.StyleDefault
	style.Options = table.OptionsNoBordersAndSeparators
	style.Box.PaddingLeft, style.Box.PaddingRight = "", "  "
	style.Color.Header = text.Colors{text.Bold}
	columns.SetStyle(style)
	if header != nil {
		columns.AppendHeader(header)
	}
	for _, row := range rows {
		cells := make(table.Row, len(row))
		for i, value := range row {
			cells[i] = string(Sprintf("%v", value))
		}
		columns.AppendRow(cells)
	}
	for line := range strings.Lines(columns.Render()) {
		p.Linef("%s", Styled(strings.TrimRight(line, " \n")))
	}
}

// Err returns the first error in writing.
func (p *Printer) Err() error { return p.err }

// Sprintf formats as a Printer does.
func Sprintf(format string, values ...any) Styled {
	safe := make([]any, len(values))
	for i, value := range values {
		safe[i] = escaped{value}
		if _, styled := value.(Styled); styled {
			safe[i] = value
		}
	}
	return Styled(fmt.Sprintf(format, safe...))
}

// An escaped value is formatted as usual, and then made safe.
type escaped struct{ value any }

func (e escaped) Format(state fmt.State, verb rune) {
	_, _ = io.WriteString(state, escape(fmt.Sprintf(fmt.FormatString(state, verb), e.value)))
}

// escape puts text on one line, and spells out what is not printable.
func escape(raw string) string {
	var safe strings.Builder
	for _, r := range strings.ReplaceAll(strings.TrimRight(raw, "\n"), "\n", "; ") {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}

// Good marks what is in order.
func Good(value any) Styled { return paint(text.FgGreen, value) }

// Notice marks what deserves a look.
func Notice(value any) Styled { return paint(text.FgYellow, value) }

// Bad marks what is broken.
func Bad(value any) Styled { return paint(text.FgRed, value) }

// Bold marks a heading.
func Bold(value any) Styled { return paint(text.Bold, value) }

func paint(colour text.Color, value any) Styled {
	return Styled(colour.Sprint(Sprintf("%v", value)))
}

const barWidth = 32

// Bar draws a total, of which other programs take one part (=) and tasks another (|).
// Any use at all takes a cell.
func Bar(others, tasks, total float64) Styled {
	cells := func(part float64, room int) int {
		if part <= 0 || total <= 0 {
			return 0
		}
		return int(min(math.Ceil(part/total*barWidth), float64(room)))
	}
	taskCells := cells(tasks, barWidth)
	otherCells := cells(others, barWidth-taskCells)
	return Sprintf("[%s%s%s]", Notice(strings.Repeat("=", otherCells)), Good(strings.Repeat("|", taskCells)),
		strings.Repeat(" ", barWidth-otherCells-taskCells))
}

// Notef tells the user something on standard error.
func Notef(c *urfave.Context, format string, values ...any) {
	NewPrinter(c.App.ErrWriter).Linef(format, values...)
}

// Warnf warns on standard error.
func Warnf(c *urfave.Context, format string, values ...any) {
	Notef(c, "warning: "+format, values...)
}

// IsTerminal reports whether a person is watching out.
func IsTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
