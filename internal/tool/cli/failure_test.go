package cli

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealyard/sealyard/api"
)

func TestTheManualListsExactlyTheCodes(t *testing.T) {
	find := func(file, pattern string) (codes []string) {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			codes = append(codes, string(match[1]))
		}
		return codes
	}
	inCode, inManual := find("failure.go", `Code = "(\w+)"`), find("../../../docs/scripting.md", "(?m)^\\| `([a-z_]+)` \\|")
	if len(inCode) == 0 || !slices.Equal(inCode, inManual) {
		t.Errorf("the code has %q, and the manual %q", inCode, inManual)
	}
}

func TestJSONIsAskedForEvenOnABadCommandLine(t *testing.T) {
	for line, want := range map[string]bool{
		"nonsense --json": true, "-json=YES x": true,
		"list": false, "list --json=false": false, "seal -- --json": false, "--json --json=0": false,
	} {
		if got := asksForJSON(strings.Fields(line)); got != want {
			t.Errorf("%s: got %t", line, got)
		}
	}
}

func TestTheWaitForADaemonEndsAtItsTimeoutUnlessThatIsZero(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		upAfterAnHour := func(context.Context) error {
			if time.Since(start) < time.Hour {
				return api.ErrUnreachable
			}
			return nil
		}
		if err := awaitAnswer(t.Context(), time.Minute, upAfterAnHour); !errors.Is(err, api.ErrUnreachable) || time.Since(start) != time.Minute {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
		if err := awaitAnswer(t.Context(), 0, upAfterAnHour); err != nil {
			t.Error(err)
		}
	})
}
