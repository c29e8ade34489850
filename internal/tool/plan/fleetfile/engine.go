package fleetfile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// engineKeys stand for a worker's variables.
var engineKeys = map[string]string{"SEALYARD_PC1_ENGINE": "pc1_engine", "SEALYARD_PC1_PASSES": "pc1_passes"}

// UseEngine gives a kind the native engine, and the resource table that its worker would then report.
func (k *Kind) UseEngine(passes int) error {
	var environ []string
	for name, value := range k.Env {
		environ = append(environ, name+"="+value)
	}
	overrides, err := storiface.ReadOverrides(environ)
	if err != nil {
		return err
	}
	sdr.SetResources(overrides, passes)
	k.Passes, k.Resources = passes, overrides.Table
	return nil
}

// readEngine comes after the kind's env.
func readEngine(t table, kind *Kind) {
	native, passes := false, 1
	read(t, "pc1_engine", &native, parseEngine)
	read(t, "pc1_passes", &passes, parsePasses)
	switch {
	case t.err != nil:
	case native:
		if err := kind.UseEngine(passes); err != nil {
			t.fail("", "%w", err)
		}
	case passes != 1:
		t.fail(t.find("pc1_passes"), `pc1_passes needs pc1_engine = "native"`)
	}
}

func parseEngine(text string) (native bool, err error) {
	name := strings.ToLower(units.Trim(text))
	if name != "native" && name != "library" {
		return false, errors.New("the engines are library and native")
	}
	return name == "native", nil
}

func parsePasses(text string) (int, error) {
	passes, err := between(0, 1<<20)(text)
	if err != nil {
		return 0, errors.New("the number of passes is 1, 16 or 32")
	}
	return passes, sdr.CheckPasses(passes)
}

// parseDiskRate wants bytes: "6G" would be read as bits, which nobody means of a disk.
func parseDiskRate(text string) (float64, error) {
	rate, err := units.ParseRate(text)
	switch {
	case err != nil || !strings.HasSuffix(units.Trim(text), "B/s"):
		return 0, errors.New("not a disk's speed: write 6GB/s, or 500MB/s")
	case rate < minDiskRate || rate > maxDiskRate:
		return 0, fmt.Errorf("a disk has from %s to %s", units.DiskRate(minDiskRate), units.DiskRate(maxDiskRate))
	}
	return rate, nil
}
