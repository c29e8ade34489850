// Package piecelist reads the lists of pieces that data preparers hand out, as a spreadsheet may have saved them.
package piecelist

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/units"
)

const (
	// MaxRows is how many pieces a list may have.
	MaxRows = 1_000_000
	// maxRowSize is also how far into the file the header must be.
	maxRowSize = 1 << 20
	// maxTitleRows is how many rows that are not empty may come before the header.
	maxTitleRows = 20
)

// A Row is one piece. Its request has a URL, unless the row has a Path.
type Row struct {
	api.PieceRequest
	Path string
}

// A List has at least one row.
type List struct {
	Rows []Row
	// Ignored names the columns that mean nothing here.
	Ignored []string
}

// Read fails at the first row that is wrong. name begins each row's label, and each error.
func Read(name string, file io.Reader) (list List, err error) {
	budget := &rowBudget{from: &lineEnds{from: transform.NewReader(file, unicode.BOMOverride(transform.Nop))}, left: 2 * maxRowSize}
	text := bufio.NewReaderSize(budget, maxRowSize)
	start, _ := text.Peek(maxRowSize) // a short file is whole, and an error comes again
	head, err := findHeader(start)
	if err != nil {
		return list, fmt.Errorf("%s: %w", name, err)
	}
	list.Ignored = head.ignored
	_, _ = text.Discard(head.end) // it is in the buffer
	linesBefore := bytes.Count(start[:head.end], []byte("\n"))

	for rows := newReader(text, head.separator); ; budget.left = 2 * maxRowSize {
		cells, err := rows.Read()
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return list, fmt.Errorf("%s, row %d: %w", name, linesBefore+malformed.StartLine, malformed.Err)
		}
		switch {
		case errors.Is(err, io.EOF) && list.Rows == nil:
			return list, fmt.Errorf("%s has no rows below its header", name)
		case errors.Is(err, io.EOF):
			return list, nil
		case err != nil:
			return list, fmt.Errorf("%s, after %d pieces: %w", name, len(list.Rows), err)
		case isBlank(cells) || isCodeFence(cells) || head.isRepeatedIn(cells):
			continue
		case len(list.Rows) == MaxRows:
			return list, fmt.Errorf("%s has more than the limit of 1,000,000 rows: split it", name)
		}
		line, _ := rows.FieldPos(0)
		row, err := head.parse(cells)
		if row.Label = fmt.Sprintf("%s, row %d", name, linesBefore+line); err != nil {
			return list, fmt.Errorf("%s: %w", row.Label, err)
		}
		list.Rows = append(list.Rows, row)
	}
}

func newReader(text io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(text)
	rows.Comma, rows.FieldsPerRecord, rows.TrimLeadingSpace = separator, -1, separator != '\t'
	return rows
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// isCodeFence is true of the last line of a list that was copied from a chat or an issue.
func isCodeFence(cells []string) bool { return len(cells) == 1 && strings.TrimSpace(cells[0]) == "```" }

// A rowBudget keeps a file without line ends, or with a quote that is never closed, from filling the memory.
type rowBudget struct {
	from io.Reader
	left int
}

func (b *rowBudget) Read(buffer []byte) (int, error) {
	if b.left <= 0 {
		return 0, fmt.Errorf("a row is longer than the limit of %s: is a quote not closed?", units.Bytes(maxRowSize))
	}
	n, err := b.from.Read(buffer)
	b.left -= n
	return n, err
}

// lineEnds turns CR and CRLF into LF, since encoding/csv does not end a row at a bare CR.
type lineEnds struct {
	from    io.Reader
	afterCR bool
}

func (l *lineEnds) Read(buffer []byte) (int, error) {
	n, err := l.from.Read(buffer)
	kept := buffer[:0]
	for _, b := range buffer[:n] {
		switch {
		case b == '\r':
			kept = append(kept, '\n')
		case b != '\n' || !l.afterCR:
			kept = append(kept, b)
		}
		l.afterCR = b == '\r'
	}
	return len(kept), err
}
