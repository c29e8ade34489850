package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/storiface"
)

func TestOurCardsAreHeldToTheListing(t *testing.T) {
	const row = "00000000:3B:00.0, GPU-a, NVIDIA H100 80GB HBM3, 81559, 570.86.15, 9.0, 700.00, 1980, [N/A]\n"
	other := strings.ReplaceAll(row, "3B", "5E")
	card := storiface.GPU{
		PCIBusID: "0000:3b:00.0", UUID: "GPU-a", Model: "NVIDIA H100 80GB HBM3", Memory: new(uint64(81559 << 20)),
		DriverVersion: "570.86.15", ComputeCapability: "9.0", PowerLimitMilliwatts: new(uint32(700_000)), CoreClockMHz: new(uint32(1980)),
	}
	slice := card
	slice.UUID, slice.Memory = "MIG-b", new(uint64(10<<30))
	for _, test := range []struct {
		gpu      storiface.GPU
		listing  string
		narrowed bool
		want     string
	}{
		{card, row, false, "<nil>"},
		{slice, row, false, "<nil>"},
		{card, row + other, true, "<nil>"},
		{card, row + other, false, "1 of nvidia-smi's 2 cards"},
		{card, other, true, "no card at"},
		{card, strings.Replace(row, "81559", "40960", 1), false, `memory.total "81559"`},
		{card, strings.Replace(row, "[N/A]", "2619", 1), false, `clocks.max.memory ""`},
		{card, "No devices were found\n", false, "reading nvidia-smi's answer"},
	} {
		if got := fmt.Sprint(compare([]storiface.GPU{test.gpu}, []byte(test.listing), test.narrowed)); !strings.Contains(got, test.want) {
			t.Errorf("%q: got %s, want %s", test.listing, got, test.want)
		}
	}
}
