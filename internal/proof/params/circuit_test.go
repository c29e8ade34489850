package params

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
)

func TestParseCircuits(t *testing.T) {
	for input, want := range map[string][]Circuit{
		"seal":                {Seal},
		" Update , WDP,":      {Update, WindowPoSt},
		"\ufeffpost snap\r\n": {WindowPoSt, WinningPoSt, Update},
		"winning,ALL":         {WinningPoSt, Seal, Update, WindowPoSt},
	} {
		if got, err := ParseCircuits(input); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v; want %v", input, got, err, want)
		}
	}
	_, err := ParseCircuits("seal", "windows")
	wantError(t, err, `"windows" is not a circuit`)
	_, err = ParseCircuits(" , ")
	wantError(t, err, "no circuit is named")
}

func TestEachCircuitHasOneKeyOfEachSize(t *testing.T) {
	for _, size := range []abi.SectorSize{2 << 10, 8 << 20, 512 << 20, 32 << 30, 64 << 30} {
		keys := map[Circuit]int{}
		for name, file := range upstream.manifest {
			if stem, isKey := strings.CutSuffix(name, ".vk"); isKey && file.SectorSize == size {
				keys[circuitOfFile(stem, size)]++
			}
		}
		for _, circuit := range Circuits() {
			if keys[circuit] != 1 {
				t.Errorf("%s has %d keys for %s", circuit, keys[circuit], size.ShortString())
			}
		}
	}
}

func TestCircuitsAreMadeAndFoundApart(t *testing.T) {
	f := newFixture(t)
	var generated []string
	f.generate = func(circuit string, size abi.SectorSize, keyPath, paramsPath string) error {
		generated = append(generated, circuit)
		if len(generated) == 2 {
			return errors.New("interrupted")
		}
		return writeInsecureSample(circuit, size, keyPath, paramsPath)
	}
	generate := func(circuit Circuit) error {
		_, err := f.generateSet(t.Context(), circuit, small, Proving, io.Discard)
		return err
	}
	must(t, generate(Update))
	wantError(t, generate(WindowPoSt), "Window PoSt proving parameters: interrupted")
	wantSet(t, f.find(Update, small, Proving), f.insecure, insecureSample)
	wantError(t, errors.New(f.find(WindowPoSt, small, Verifying).Problem), "`miner params generate --sector-size 2KiB --circuits window`")

	must(t, errors.Join(generate(Update), generate(WindowPoSt)))
	if want := []string{"update", "window", "window"}; !slices.Equal(generated, want) {
		t.Errorf("generated %q, want %q", generated, want)
	}
}
