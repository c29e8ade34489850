package cli

import (
	"testing"

	"github.com/sealyard/sealyard/storiface"
)

func TestParseSectorSize(t *testing.T) {
	for _, text := range []string{"32GiB", "32gb", " 32 G\r", "34359738368"} {
		if size, err := ParseSectorSize(text); size != 32<<30 || err != nil {
			t.Errorf("%q: got %d, %v", text, size, err)
		}
	}
	for _, text := range []string{"", "32", "4KiB", "-2KiB", "large"} {
		if size, err := ParseSectorSize(text); err == nil {
			t.Errorf("%q was read as %d", text, size)
		}
	}
}

func TestParseActor(t *testing.T) {
	for _, text := range []string{"f01234", "T01234 ", "1234"} {
		if actor, err := ParseActor(text); actor != 1234 || err != nil {
			t.Errorf("%q: got %d, %v", text, actor, err)
		}
	}
	for _, text := range []string{"", "f0", "f1abc", "f11234", "f0-1", "f09223372036854775808"} {
		if actor, err := ParseActor(text); err == nil {
			t.Errorf("%q was read as %d", text, actor)
		}
	}
}

func TestAssignmentUsesAUnitOnlyWhereItIsExact(t *testing.T) {
	for want, setting := range map[string]storiface.Setting{
		"PC1_MIN_MEMORY=1.5GiB":     {Name: "PC1_MIN_MEMORY", Value: "1610612736"},
		"PC1_MIN_MEMORY=1610612737": {Name: "PC1_MIN_MEMORY", Value: "1610612737"},
		"PC1_MAX_CONCURRENT=2048":   {Name: "PC1_MAX_CONCURRENT", Value: "2048"},
	} {
		if got := Assignment(setting); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
