package plan

import (
	"encoding/xml"
	"slices"
	"testing"
)

type picture struct {
	Width  float64  `xml:"width,attr"`
	Height float64  `xml:"height,attr"`
	Texts  []string `xml:"text"`
	Rects  []struct {
		X    float64 `xml:"x,attr"`
		Y    float64 `xml:"y,attr"`
		Fill string  `xml:"fill,attr"`
	} `xml:"rect"`
}

func draw(t *testing.T, edits ...string) (p picture) {
	t.Helper()
	if err := xml.Unmarshal(report(t, parse(t, edits...), false).SVG(), &p); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestTheTimelineHasABarForEachLongTask(t *testing.T) {
	p := draw(t, `"gpu"`, `"<R&D>"`)
	bars := map[string]int{}
	for _, rect := range p.Rects {
		if rect.X > p.Width || rect.Y > p.Height {
			t.Errorf("%+v is outside the picture", rect)
		}
		if rect.Y >= headerHeight {
			bars[rect.Fill]++
		}
	}
	for _, a := range activities {
		if slices.Contains([]string{"PC1", "PC2", "C2"}, a.name) && bars[a.colour] != 42 {
			t.Errorf("%s has %d bars, for 42 sectors", a.name, bars[a.colour])
		}
	}
	for _, label := range []string{"pc1-1", "pc1-2", "<R&D>-1", "4h"} {
		if !slices.Contains(p.Texts, label) {
			t.Errorf("no label %s among %q", label, p.Texts)
		}
	}
}

func TestALargeKindIsDrawnInPart(t *testing.T) {
	texts := draw(t, "count = 2", "count = 20").Texts
	if !slices.Contains(texts, "and 4 more like these") || slices.Contains(texts, "pc1-17") || !slices.Contains(texts, "gpu-1") {
		t.Errorf("got %q", texts)
	}
}
