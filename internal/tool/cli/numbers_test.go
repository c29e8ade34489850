package cli

import (
	"fmt"
	"strings"
	"testing"
)

func TestSectorNumbersAreSortedAndHaveNoRepeats(t *testing.T) {
	for line, want := range map[string]string{
		"12":          "[12]",
		"3-7,12":      "[3 4 5 6 7 12]",
		"9|1-3|2":     "[1 2 3 9]",
		"1-3, 7\r":    "[1 2 3 7]",
		"1-3,|7":      "[1 2 3 7]",
		"4 – 5\n0\n4": "[0 4 5]",
	} {
		if got, err := ParseSectorNumbers(strings.Split(line, "|")); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q: got %v, %v, want %s", line, got, err, want)
		}
	}
	if got, err := ParseSectorNumbers([]string{"1-100000", "5"}); err != nil || len(got) != MaxSectorNumbers {
		t.Errorf("at the limit, got %d numbers, %v", len(got), err)
	}
}

func TestBadSectorNumbersAreNamed(t *testing.T) {
	for arg, want := range map[string]string{
		"":                      "not a sector number",
		",":                     "not a sector number",
		"-1":                    "not a sector number",
		"1,x":                   `"x" is not a sector number`,
		"3-":                    "not a range",
		"1-2-3":                 "not a range",
		"7-3":                   "write 3-7",
		"0-100000":              "more than 100000",
		"0-9223372036854775807": "more than 100000",
	} {
		if _, err := ParseSectorNumbers([]string{arg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", arg, err, want)
		}
	}
}
