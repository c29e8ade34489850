package plan

import (
	"math"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/internal/tool/plan/sim"
	"github.com/sealyard/sealyard/storiface"
)

const sixteenPasses = "count = 2\npc1_engine = 'native'\npc1_passes = 16\n"

func TestTheEnginesGainIsThatOfTheFleetThatUsesIt(t *testing.T) {
	gains := report(t, parse(t), true).WithEngine
	native := report(t, parse(t, "count = 2", sixteenPasses), true)
	if len(gains) != 3 || len(native.WithEngine) != 0 {
		t.Fatalf("got %+v with the library, and %+v with the engine", gains, native.WithEngine)
	}
	if got := gains[1]; got.Passes != 16 || got.MakespanHours != native.MakespanHours || got.Limit.Resource != "GPUs" || got.LimitGain != 120-84 {
		t.Errorf("got %+v, and the fleet with the engine takes %g h", got, native.MakespanHours)
	}
}

func TestASlowDiskIsTheBottleneckAndSlowsTheBatch(t *testing.T) {
	const disks = "scratch_read = '2GB/s'\nscratch_write = '1GB/s'"
	r := report(t, parse(t, "count = 2", sixteenPasses+disks), false)
	// A sector reads its data, ten layers 16 times, the last layer, and 15.1 sectors for the GPU box. It writes 14.
	const sector = 32 << 30
	seconds := (1+160+1+15.1)*sector/2e9 + 14*sector/1e9
	if want := 2 * 86400 / seconds; r.Bottleneck != "scratch disks for PC1" || math.Abs(r.Limits[0].SectorsPerDay-want) > want/1000 {
		t.Errorf("the tightest limit is %+v, want the disks at %g", r.Limits[0], want)
	}
	if onDisk := 21 * seconds / 3600; r.LowerBoundHours < onDisk || r.MakespanHours < r.LowerBoundHours || r.MakespanHours > 1.6*onDisk {
		t.Errorf("the disks need %g h; the bound is %g h, and the batch takes %g h", onDisk, r.LowerBoundHours, r.MakespanHours)
	}

	fast := report(t, parse(t, "count = 2", sixteenPasses+"scratch_read = '90GB/s'"), false)
	if unlimited := report(t, parse(t, "count = 2", sixteenPasses), false); fast.MakespanHours != unlimited.MakespanHours || fast.Bottleneck != unlimited.Bottleneck {
		t.Errorf("disks with time to spare changed the plan from %+v to %+v", unlimited, fast)
	}
}

func TestTheGraphCountsAsMemoryOrAsReads(t *testing.T) {
	measure := func(env string) (slots int, read float64) {
		fleet := parse(t, "count = 2", sixteenPasses+env)
		slots, _ = sim.Slots(fleet, &fleet.Kinds[0], storiface.TTPreCommit1)
		read, _ = sim.Traffic(fleet, &fleet.Kinds[0], storiface.TTPreCommit1)
		return slots, read
	}
	slots, read := measure("")
	moreSlots, moreRead := measure("env = { PC1_BASE_MIN_MEMORY = 0 }")
	if moreSlots-slots < 4 || moreRead-read < 11*(56+32)<<30 {
		t.Errorf("in memory it leaves %d slots that read %g bytes, and on the disk %d that read %g", slots, read, moreSlots, moreRead)
	}
}

func TestTheEnginesKeysAreCheckedAndWrittenBack(t *testing.T) {
	for keys, want := range map[string]string{
		"pc1_engine = 'fast'":                    "library and native",
		"pc1_passes = 16":                        "needs pc1_engine",
		"pc1_engine = 'native'\npc1_passes = 8":  "1, 16 or 32",
		"env = {sealyard_pc1_engine = 'native'}": "write pc1_engine",
		"env = {SEALYARD_PC1_PASSES = 16}":       "write pc1_passes",
		"scratch_read = '6G'":                    "write 6GB/s",
		"scratch_write = '0GB/s'":                "a disk has from",
	} {
		_, err := fleetfile.Parse(strings.NewReader(strings.Replace(twoKinds, "count = 2", keys, 1)))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "line ") {
			t.Errorf("%s: got %v", keys, err)
		}
	}
	example, err := fleetfile.Read("../../../examples/fleets/native.toml")
	if err != nil {
		t.Fatal(err)
	}
	again, err := fleetfile.Parse(strings.NewReader(example.String()))
	if err != nil {
		t.Fatal(err)
	}
	if box := again.Kinds[0]; box.Passes != 16 || box.ScratchRead != 36e9 || box.ScratchWrite != 18e9 {
		t.Errorf("got %+v", box)
	}
}
