package cli

import (
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/go-cmp/cmp"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/sealyard/sealyard/storiface"
)

const unprintable = "bö\x1b[2J\r\u009b\u202ex\ny"

func TestMain(m *testing.M) {
	text.DisableColors()
	os.Exit(m.Run())
}

func TestEveryKindOfValueIsEscaped(t *testing.T) {
	const escaped = `bö\x1b[2J\r\u009b\u202ex; y`
	for _, value := range []any{unprintable, errors.New(unprintable), storiface.PathID(unprintable), []string{unprintable}, Bad(unprintable)} {
		var out strings.Builder
		p := NewPrinter(&out)
		p.Linef("%v", value)
		p.Table(nil, [][]any{{value}})
		if strings.Count(out.String(), escaped) != 2 {
			t.Errorf("a %T was printed as %q", value, out.String())
		}
	}
}

func TestVerbsKeepTheirMeaning(t *testing.T) {
	if got := Sprintf("%d|%-4s|%.2s|%s", abi.SectorNumber(7), "a", "abc", time.Second); got != "7|a   |ab|1s" {
		t.Errorf("got %s", got)
	}
}

func TestJSONIsPrintableAndLosesNothing(t *testing.T) {
	var out strings.Builder
	if err := writeJSON(&out, unprintable); err != nil {
		t.Fatal(err)
	}
	var read string
	if err := json.Unmarshal([]byte(out.String()), &read); err != nil || read != unprintable {
		t.Errorf("read back %q, %v", read, err)
	}
	if strings.ContainsAny(out.String(), "\x1b\r\u009b\u202e") {
		t.Errorf("printed %q", out.String())
	}
}

func TestListsAreNeverNull(t *testing.T) {
	type inner struct{ List []int }
	value := struct {
		Proof  []byte
		Absent *inner
		Deep   []map[string]inner
		Map    map[string]int
	}{Deep: []map[string]inner{{"a": {}}}}
	fillEmpty(reflect.ValueOf(&value))
	got, err := json.Marshal(value)
	if want := `{"Proof":null,"Absent":null,"Deep":[{"a":{"List":[]}}],"Map":{}}`; string(got) != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}

func TestBarsKeepTheirWidth(t *testing.T) {
	for _, test := range []struct {
		others, tasks, total  float64
		otherCells, taskCells int
	}{
		{1, 2, 4, 8, 16},
		{0, 1, 1e12, 0, 1},
		{9, 9, 4, 0, 32},
		{1, 1, 0, 0, 0},
	} {
		bar := string(Bar(test.others, test.tasks, test.total))
		if len(bar) != barWidth+2 || strings.Count(bar, "=") != test.otherCells || strings.Count(bar, "|") != test.taskCells {
			t.Errorf("%+v: got %s", test, bar)
		}
	}
}

func TestGPUsAreGroupedByModelAndKeepTheirOwnFacts(t *testing.T) {
	gpus := []storiface.GPU{
		{UUID: "GPU-a", Model: "A40", Memory: new(uint64(48 << 30)), Live: storiface.GPUReadings{MemoryUsed: new(uint64(1 << 30))}},
		{UUID: "GPU-b"},
		{UUID: "GPU-c", Model: "A40", Memory: new(uint64(45 << 30)), Fault: "Xid 79"},
	}
	call := storiface.LiveCall{Task: storiface.TTCommit2, GPUs: []string{"GPU-a"}}
	call.ID.Sector.Number = 7

	var out strings.Builder
	PrintGPUs(NewPrinter(&out), "", gpus, []storiface.LiveCall{call})
	want := `2 x A40
  GPU-a  healthy, 1 GiB of 48 GiB used, C2 of sector 7
  GPU-c  out of service: Xid 79, 45 GiB
1 x unknown model
  GPU-b  healthy, memory unknown
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}
