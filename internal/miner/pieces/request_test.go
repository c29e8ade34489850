package pieces

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/packing"
	"github.com/sealyard/sealyard/storiface"
)

// unaskedChain is enough for the checks that need no answer from the chain.
type unaskedChain struct{ Chain }

func TestARequestIsHeldToItsLimits(t *testing.T) {
	const site = "https://example.org/"
	urlOf := func(length int) string {
		return site + strings.Repeat("a", 100) + "?" + strings.Repeat("q", length-len(site)-101)
	}
	headers := func(count int) []storiface.LocationHeader {
		return slices.Repeat([]storiface.LocationHeader{{Key: "X-Key", Value: "value"}}, count)
	}
	small, large := &Shelf{SectorSize: 8 << 20}, &Shelf{SectorSize: 512 << 20}
	onChain := &Shelf{SectorSize: 32 << 30, Chain: unaskedChain{}}
	for name, c := range map[string]struct {
		shelf   *Shelf
		request api.PieceRequest
		refusal string
	}{
		"8MiB without a chain":        {small, api.PieceRequest{}, ""},
		"512MiB without a chain":      {large, api.PieceRequest{}, "--without-chain"},
		"512MiB with --without-chain": {large, api.PieceRequest{WithoutChain: true}, ""},
		"a duration without a chain":  {small, api.PieceRequest{Duration: 400 * packing.Day}, "need the chain"},
		"under 180 days":              {onChain, api.PieceRequest{Duration: 180*packing.Day - 1}, "its duration"},
		"180 days":                    {onChain, api.PieceRequest{Duration: 180 * packing.Day}, ""},
		"1,278 days":                  {onChain, api.PieceRequest{Duration: 1278 * packing.Day}, ""},
		"over 1,278 days":             {onChain, api.PieceRequest{Duration: 1278*packing.Day + 1}, "its duration"},
		"a URL of 8 KiB":              {small, api.PieceRequest{URL: urlOf(8 << 10)}, ""},
		"a longer URL":                {small, api.PieceRequest{URL: urlOf(8<<10 + 1)}, "up to 8192 bytes"},
		"32 headers":                  {small, api.PieceRequest{URL: site, Headers: headers(32)}, ""},
		"33 headers":                  {small, api.PieceRequest{URL: site, Headers: headers(33)}, "33 headers"},
	} {
		_, err := c.shelf.draftOf(c.request)
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: got %v, want the refusal %q", name, err, c.refusal)
		}
	}
}

func TestADirectPieceLasts540DaysByDefault(t *testing.T) {
	shelf := &Shelf{SectorSize: 32 << 30, Chain: unaskedChain{}}
	draft, err := shelf.draftOf(api.PieceRequest{})
	if err == nil {
		err = shelf.consultChain(t.Context(), &draft, "")
	}
	if err != nil || draft.Deal.Duration != 540*packing.Day {
		t.Errorf("got %d epochs and the error %v", draft.Deal.Duration, err)
	}
}
