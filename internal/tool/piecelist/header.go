package piecelist

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/sealyard/sealyard/internal/units"
)

// A header says what each cell of a row means.
type header struct {
	separator rune
	// end is the offset of the first row below it.
	end int
	// titles are as they were written. columns has nil for each that is ignored.
	titles  []string
	columns []*column
	ignored []string
}

// findHeader takes the first row that names a URL or a path, under the separator with which it names the most columns.
func findHeader(start []byte) (best header, err error) {
	var most int
	for _, separator := range ",;\t|" {
		rows := newReader(bytes.NewReader(start), separator)
		for titleRows := 0; titleRows <= maxTitleRows; {
			titles, err := rows.Read()
			if _, malformed := errors.AsType[*csv.ParseError](err); err != nil && !malformed {
				break
			}
			if !isBlank(titles) {
				titleRows++
			}
			h := headerOf(titles)
			if known := len(titles) - len(h.ignored); err == nil && h.hasSource() && known > most {
				best, most = h, known
				best.separator, best.end = separator, int(rows.InputOffset())
			}
		}
	}
	switch {
	case most > 0:
		return best, best.checkUnambiguous()
	case bytes.HasPrefix(start, []byte("PK\x03\x04")):
		return best, errors.New("it is a workbook or an archive: save it as CSV")
	}
	return best, errors.New("it has no header with a column named url or path")
}

func headerOf(titles []string) header {
	h := header{titles: titles}
	for _, title := range titles {
		c := columnNamed(title)
		if h.columns = append(h.columns, c); c == nil {
			h.ignored = append(h.ignored, units.Trim(title))
		}
	}
	// Beside a piece CID, a bare CID is the payload's.
	if bare := slices.Index(h.columns, bareCID); bare >= 0 && slices.Contains(h.columns, pieceCID) {
		h.columns[bare], h.ignored = nil, append(h.ignored, titles[bare])
	}
	return h
}

// columnNamed ignores case, spaces, punctuation, a number at the end, and a remark in brackets unless that may be a unit.
func columnNamed(title string) *column {
	name, remark, _ := strings.Cut(strings.ToLower(title), "(")
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return r
		}
		return -1
	}, name)
	for _, c := range columns {
		if slices.Contains(c.names, name) {
			if _, err := units.ParseBytes("1" + strings.Trim(remark, " )")); c.isSize && err == nil && !slices.Contains([]string{"", "b)"}, remark) {
				return sizeInUnits
			}
			return c
		}
	}
	return nil
}

func (h header) hasSource() bool {
	return slices.ContainsFunc(h.columns, func(c *column) bool { return c == urlColumn || c == pathColumn })
}

func (h *header) checkUnambiguous() error {
	h.ignored = slices.DeleteFunc(h.ignored, func(title string) bool { return title == "" })
	for i, c := range h.columns {
		if first := slices.Index(h.columns, c); c != nil && c != headersColumn && first < i {
			return fmt.Errorf("its columns %q and %q mean the same: keep one", h.titles[first], h.titles[i])
		}
	}
	return nil
}

// isRepeatedIn is true of a row where two lists were joined.
func (h header) isRepeatedIn(cells []string) bool {
	return slices.EqualFunc(h.titles, cells, func(a, b string) bool { return units.Trim(a) == units.Trim(b) })
}

func (h header) parse(cells []string) (row Row, err error) {
	if len(cells) > len(h.titles) && !isBlank(cells[len(h.titles):]) {
		return row, fmt.Errorf("it has %d cells, and the header %d: put quotes around a value that contains %q", len(cells), len(h.titles), h.separator)
	}
	for i, c := range h.columns[:min(len(cells), len(h.columns))] {
		if cell := strings.TrimSpace(cells[i]); c != nil && cell != "" {
			if err := c.read(&row, cell); err != nil {
				return row, fmt.Errorf("%s: %w", units.Trim(h.titles[i]), err)
			}
		}
	}
	if cmp.Or(row.URL, row.Path) == "" {
		return row, errors.New("it has neither a URL nor a path")
	}
	if row.URL != "" {
		row.Path = "" // which is where the preparer had the file
	}
	return row, nil
}
