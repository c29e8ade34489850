package fleetfile

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/sealyard/sealyard/storiface"
)

const clean = `sector_size = "32GiB"
sectors = 300
seed_wait = "1h15m"
jitter = 0.2

[[box]]
name = "all"
count = 2
threads = 64
memory = "512GiB"
gpus = 2
network = "10Gbit"
scratch = "8TiB"
tasks = { AP = "5m", PC1 = "3h30m" }
env = { PC1_MAX_CONCURRENT = "3" }

[[box]]
name = "store"
threads = 8
memory = "64GiB"
network = "1Gbit"
store = true

[[event]]
at = "5h"
box = "store-1"
what = "join"
`

func mustParse(t *testing.T, text string) *Fleet {
	t.Helper()
	fleet, err := Parse(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	for i := range fleet.Kinds {
		fleet.Kinds[i].Line = 0
	}
	return fleet
}

func TestEveryKeyIsRead(t *testing.T) {
	got := mustParse(t, clean)
	if row := got.Kinds[0].Resources.Need(storiface.TTPreCommit1, got.Proof()); row.MaxConcurrent != 3 {
		t.Errorf("env was not applied: %+v", row)
	}
	got.Kinds[0].Resources = nil
	want := &Fleet{
		SectorSize: 32 << 30, Sectors: 300, SeedWait: 75 * time.Minute, Jitter: 0.2,
		Kinds: []Kind{{
			Name: "all", Count: 2, Threads: 64, Memory: 512 << 30, GPUs: 2, Network: 1.25e9, Scratch: 8 << 40,
			Tasks: map[storiface.TaskType]time.Duration{storiface.TTAddPiece: 5 * time.Minute, storiface.TTPreCommit1: 210 * time.Minute},
			Env:   map[string]string{"PC1_MAX_CONCURRENT": "3"},
		}, {
			Name: "store", Count: 1, Threads: 8, Memory: 64 << 30, Network: 1.25e8, Store: true,
			Tasks: map[storiface.TaskType]time.Duration{},
		}},
		Events: []Event{{5 * time.Hour, "store-1", Join}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	want := mustParse(t, clean)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":       utf16,
		"our own":      want.String(),
		"units": strings.NewReplacer("512GiB", "512 GiB", "32GiB", "32 gb", "10Gbit", "10Gbps", "1Gbit", "125 MB/s",
			"3h30m", "3.5h", "1h15m", "75 min", "0.2", `"20 %"`, "64\n", "\"64\"\n", "300", "300.0").Replace(clean),
		"case":      strings.NewReplacer("PC1", "pc1", "sector_size", "Sector-Size", "[box]", "[Box]", "store-1", "Store", "join", "JOIN").Replace(clean),
		"subtables": strings.NewReplacer(`tasks = { AP = "5m", PC1 = "3h30m" }`, "tasks.AP = '5m'\ntasks.PC1 = '3h30m'", `env = { PC1_MAX_CONCURRENT = "3" }`, "[box.env]\nPC1_MAX_CONCURRENT = 3").Replace(clean),
	} {
		if diff := cmp.Diff(want, mustParse(t, text)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for _, test := range []struct{ from, to, want string }{
		{"sectors = 300", "", "sectors is missing"},
		{"sectors = 300", "sectors = 0", `line 2: sectors = "0": not a whole number from 1 to 100000`},
		{"sectors = 300", "sectors = 300\nSectors = 3", "line 3: sectors is given twice"},
		{"32GiB", "16GiB", "line 1: sector_size"},
		{"0.2", "20", `line 4: jitter = "20": not a fraction`},
		{"0.2", "nan", "line 4: jitter"},
		{"gpus", "gpu", `line 11: unknown key "gpu"`},
		{`"512GiB"`, "512", `line 10: memory = "512": write a size above zero with its unit`},
		{`"512GiB"`, "512GiB", "line 10: "},
		{`"512GiB"`, "[1]", `line 10: "memory" must be a single value`},
		{"10Gbit", "10GB", "line 12: network = \"10GB\": this could mean bits or bytes"},
		{`"3h30m"`, "210", `line 14: PC1 = "210": not a duration`},
		{"AP =", "PC3 =", `line 14: "PC3" is not a task`},
		{"AP =", "pc1 =", "line 14: PC1 is given twice"},
		{"PC1_MAX_CONCURRENT", "PC1_MAX_CONCURENT", "line 15: "},
		{`"3" }`, `"many" }`, "line 15: PC1_MAX_CONCURRENT"},
		{"threads = 8\n", "", "line 17: threads is missing"},
		{`"store"`, `"ALL"`, `line 18: there is a box called "ALL" already`},
		{"store = true", "[box.tasks]\nAP = '1m'\nC2 = 'soon'", `line 24: C2 = "soon"`},
		{"store-1", "store-2", `line 26: box = "store-2": no such box`},
		{"join", "leave", "line 27: what"},
		{`"join"`, "'join'\n[[event]]\nat = '1h'\nbox = 'store'\nwhat = 'die'", "line 28: store-1 must join before it dies"},
		{"count = 2", "count = 2000", "line 17: a fleet has at most 2000 boxes"},
		{"\n\n", strings.Repeat("\n", maxFileSize), "a fleet file has at most 1 MiB"},
	} {
		_, err := Parse(strings.NewReader(strings.Replace(clean, test.from, test.to, 1)))
		if err == nil || !strings.HasPrefix(err.Error(), test.want) {
			t.Errorf("%.30q: got %v, want %s", test.to, err, test.want)
		}
	}
}

func TestJitterIsEvenAndRepeats(t *testing.T) {
	fleet := mustParse(t, clean)
	boxes := fleet.Boxes()
	var fifths [5]int
	one, another := fleet.NewRun(), fleet.NewRun()
	for range 1000 {
		took := one.Start(boxes[0], storiface.TTPreCommit1)
		if took != another.Start(boxes[1], storiface.TTPreCommit1) {
			t.Fatal("the jitter depends on the box")
		}
		fifths[int((took.Hours()/3.5-0.8)/0.08)]++
	}
	for _, count := range fifths {
		if count < 160 || count > 240 {
			t.Fatalf("the fifths from -20%% to +20%% have %v", fifths)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add("box = [{name = 'a'}]\n[event]\n[event.at.x]\n")
	f.Fuzz(func(t *testing.T, text string) {
		fleet, err := Parse(strings.NewReader(text))
		if err == nil && (fleet.Proof() < 0 || fleet.Sectors < 1 || len(fleet.Boxes()) > maxBoxes) {
			t.Errorf("accepted %+v", fleet)
		}
	})
}

func TestADisksDecimalUnitIsReadAsBinaryWithAWarning(t *testing.T) {
	for size, want := range map[string]string{
		"7.68TB":  `line 13: scratch = "7.68TB" is read as 7.68 TiB, which is 10% more than a disk of that label holds: if you mean the label, write "6.98 TiB"`,
		"960 gb":  `960 GiB, which is 7% more`,
		"1PB":     `1 PiB, which is 13% more`,
		"7.68TiB": "",
		"7.68T":   "",
	} {
		text := strings.NewReplacer("8TiB", size, "512GiB", "512GB").Replace(clean)
		got := strings.Join(mustParse(t, text).Warnings, "\n")
		if !strings.Contains(got, want) || (got == "") != (want == "") || strings.Contains(got, "512") {
			t.Errorf("%q: got %q, want %q", size, got, want)
		}
	}
}
