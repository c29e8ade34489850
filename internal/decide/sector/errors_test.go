package sector

import (
	"errors"
	"strings"
	"testing"
)

func TestAnErrorIsStoredUpTo8KiB(t *testing.T) {
	const limit = 8 << 10
	whole := strings.Repeat("x", limit)
	if got := Describe(errors.New(whole)); got != whole {
		t.Errorf("one of %d bytes was cut to %d", limit, len(got))
	}
	if got := Describe(errors.New(whole + whole)); len(got) > limit {
		t.Errorf("a longer one has kept %d bytes", len(got))
	}
}
