// Package units reads values as people type them, and prints them for people:
// sizes, durations, rates and text. It does no I/O, so the pure packages may use it.
package units

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Trim removes the spaces, quotes, line ends and byte-order marks that shells
// and environment files leave around a value.
func Trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("\"'“”‘’\ufeff", r)
	})
}

const prefixes = "kmgtp"

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?|\.\d+)[\s\p{Zs}]*(?:([kmgtp])(?:i?b?)|b)?$`)

// ParseBytes reads a size such as 2048, 56GiB, "1.5 g" or 56GB. Every unit is
// binary, as in Lotus's flags. go-humanize would read 56G as decimal, and drop
// the comma of 1,5G.
func ParseBytes(text string) (uint64, error) {
	text = Trim(text)
	if strings.HasPrefix(text, "-") {
		return 0, errors.New("a size cannot be negative")
	}
	match := sizePattern.FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return 0, errors.New("not a size: write bytes, or a number with a unit such as 56GiB")
	}
	size, _ := new(big.Rat).SetString(match[1]) // the pattern admits only decimals
	if prefix := match[2]; prefix != "" {
		size.Mul(size, big.NewRat(1<<(10*(strings.Index(prefixes, prefix)+1)), 1))
	} else if !size.IsInt() {
		return 0, errors.New("not a whole number of bytes: add a unit, as in 1.5GiB")
	}
	bytes := new(big.Int).Quo(size.Num(), size.Denom())
	if !bytes.IsInt64() {
		return 0, errors.New("the size is too large")
	}
	return bytes.Uint64(), nil
}

// Bytes prints a size in binary units, to two decimals at most: "62.01 GiB".
func Bytes[T ~int | ~int64 | ~uint64](size T) string {
	value, unit := float64(size), "B"
	for _, prefix := range strings.ToUpper(prefixes) {
		if value < 1024 {
			break
		}
		value, unit = value/1024, string(prefix)+"iB"
	}
	digits := strings.TrimRight(strings.TrimRight(strconv.FormatFloat(value, 'f', 2, 64), "0"), ".")
	return fmt.Sprintf("%s %s", digits, unit)
}
