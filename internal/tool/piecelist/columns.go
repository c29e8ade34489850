package piecelist

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/source"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// A column is known by any of its names, which have letters only.
type column struct {
	names  []string
	isSize bool
	// read is given no empty cell.
	read func(row *Row, cell string) error
}

var (
	urlColumn     = &column{names: []string{"url", "source", "sourceurl", "downloadurl", "carurl", "pieceurl", "link", "location"}, read: readSource}
	pathColumn    = &column{names: []string{"path", "file", "filepath", "carfile", "carpath", "storagepath"}, read: readSource}
	pieceCID      = &column{names: []string{"piececid", "commp"}, read: readCID}
	bareCID       = &column{names: []string{"cid"}, read: readCID}
	headersColumn = &column{names: []string{"headers", "header", "requestheaders", "httpheaders"}, read: readHeaders}
	sizeInUnits   = &column{read: func(*Row, string) error { return errors.New("a size must be in bytes, or have its unit in the cell") }}

	columns = []*column{
		urlColumn, pathColumn, pieceCID, bareCID, headersColumn,
		{names: []string{"name", "filename"}, read: func(row *Row, cell string) error { row.Name = cell; return nil }},
		{names: []string{"size", "filesize", "carsize", "rawsize", "payloadsize", "length"}, isSize: true, read: readFileSize},
		{names: []string{"piecesize", "paddedsize", "paddedpiecesize"}, isSize: true, read: readPieceSize},
		{names: []string{"client", "clientaddress", "clientid"}, read: func(row *Row, cell string) error { row.Client = units.Trim(cell); return nil }},
		{names: []string{"allocation", "allocationid", "allocid"}, read: func(row *Row, cell string) error { return readWhole(&row.Allocation, cell) }},
		{names: []string{"deal", "dealid"}, read: func(row *Row, cell string) error { return readWhole(&row.Deal, cell) }},
		{names: []string{"start", "startepoch"}, read: func(row *Row, cell string) error { return readWhole(&row.StartEpoch, cell) }},
		{names: []string{"end", "endepoch"}, read: func(row *Row, cell string) error { return readWhole(&row.EndEpoch, cell) }},
	}
)

func readSource(row *Row, cell string) error {
	if !source.IsURL(cell) {
		row.Path = cell
		return nil
	}
	if row.URL != "" && row.URL != cell {
		return errors.New("the row has two URLs")
	}
	row.URL = cell
	return source.Check(cell, nil)
}

func readCID(row *Row, cell string) error {
	parsed, err := piece.ParseCID(cell)
	row.PieceCID = parsed.String()
	return err
}

func readHeaders(row *Row, cell string) error {
	headers, err := ParseHeaders(cell)
	row.Headers = append(row.Headers, headers...)
	return err
}

// ParseHeaders reads "Name: value" on each line, or a JSON object. Its errors do not repeat the text, which may be a secret.
func ParseHeaders(text string) (headers []storiface.LocationHeader, _ error) {
	if strings.HasPrefix(text, "{") {
		var object map[string]string
		if json.Unmarshal([]byte(text), &object) != nil {
			return nil, errors.New("it is not a JSON object of texts")
		}
		for _, key := range slices.Sorted(maps.Keys(object)) {
			headers = append(headers, storiface.LocationHeader{Key: key, Value: object[key]})
		}
		return headers, nil
	}
	for line := range strings.Lines(text) {
		key, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, errors.New(`write a header as "Name: value"`)
		}
		headers = append(headers, storiface.LocationHeader{Key: strings.TrimSpace(key), Value: strings.TrimSpace(value)})
	}
	return headers, nil
}

func readFileSize(row *Row, cell string) error {
	if strings.ContainsAny(cell, ".,") && hasUnit(cell) {
		return fmt.Errorf("%.40q is rounded, and a file's size must be exact: give it in bytes, or leave it out", cell)
	}
	size, err := readSize(cell)
	row.Size = int64(size)
	return err
}

// readPieceSize also takes the unpadded size, which is 127/128 of the padded one.
func readPieceSize(row *Row, cell string) error {
	size, err := readSize(cell)
	if row.PaddedSize = abi.PaddedPieceSize(size); abi.UnpaddedPieceSize(size).Validate() == nil {
		row.PaddedSize = abi.UnpaddedPieceSize(size).Padded()
	}
	if err == nil && row.PaddedSize.Validate() != nil {
		return fmt.Errorf("%.40q is not a power of two from 128", cell)
	}
	return err
}

func hasUnit(cell string) bool { return unicode.IsLetter(rune(cell[len(cell)-1])) }

func readSize(cell string) (size uint64, err error) {
	if hasUnit(cell) {
		size, err = units.ParseBytes(cell)
	} else {
		err = readWhole(&size, cell)
	}
	if size == 0 {
		return 0, cmp.Or(err, errors.New("it is zero: leave it out if it is not known"))
	}
	return size, err
}

var (
	// wholeNumber has digits, plain or in groups of three, and perhaps a decimal part of zeros.
	wholeNumber = regexp.MustCompile(`^\+?(\d+|[1-9]\d{0,2}(?:[,.'’_\s\p{Zs}]\d{3})+)(?:[.,]0{1,2})?$`)
	// oneOrAThousand could be either.
	oneOrAThousand      = regexp.MustCompile(`^\d{1,3}[.,]000$`)
	scientific          = regexp.MustCompile(`(?i)^[\d.,]+e\+?\d+$`)
	mantissaAndExponent = regexp.MustCompile(`(?i)^([1-9])[.,](\d+)e\+?0*(\d+)$`)
	notADigit           = regexp.MustCompile(`\D`)
)

func readWhole[T ~uint64 | ~int64](into *T, cell string) error {
	cell = units.Trim(cell)
	// 1.234E+3 has every digit down to the units, so nothing was rounded away.
	if parts := mantissaAndExponent.FindStringSubmatch(cell); parts != nil && parts[3] == strconv.Itoa(len(parts[2])) {
		cell = parts[1] + parts[2]
	}
	match := wholeNumber.FindStringSubmatch(cell)
	switch {
	case scientific.MatchString(cell):
		return fmt.Errorf("%.40q may have been rounded by a spreadsheet: format the column as whole numbers, and save it again", cell)
	case oneOrAThousand.MatchString(cell):
		return fmt.Errorf("%q can be read in two ways: write it without the separator", cell)
	case match == nil:
		return fmt.Errorf("%.40q is not a whole number", cell)
	}
	number, err := strconv.ParseUint(notADigit.ReplaceAllString(match[1], ""), 10, 63)
	if err != nil {
		return fmt.Errorf("%.40q is too large", cell)
	}
	*into = T(number)
	return nil
}
