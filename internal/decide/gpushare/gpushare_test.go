package gpushare

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPack(t *testing.T) {
	rooms := []Room{{"idle", Whole, 8}, {"busy", Of(0.5), 4}, {"spare", Whole, 24}}
	for name, c := range map[string]struct {
		share  float64
		memory uint64
		want   []Slice
	}{
		"a half joins the other half":  {0.5, 0, []Slice{{"busy", Of(0.5), 0}}},
		"two take two whole devices":   {2, 0, []Slice{{"idle", Whole, 0}, {"spare", Whole, 0}}},
		"one and a half":               {1.5, 0, []Slice{{"idle", Whole, 0}, {"busy", Of(0.5), 0}}},
		"memory is checked per device": {0.5, 10, []Slice{{"spare", Of(0.5), 10}}},
		"free parts do not add up":     {2.6, 0, nil},
		"free memory does not add up":  {1, 30, nil},
	} {
		got, ok := Pack(rooms, Of(c.share), c.memory)
		if diff := cmp.Diff(c.want, got); diff != "" || ok != (c.want != nil) {
			t.Errorf("%s: ok %v\n%s", name, ok, diff)
		}
	}
}
