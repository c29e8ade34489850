package workers

import (
	"strings"
	"testing"

	"github.com/sealyard/sealyard/storiface"
)

func TestAReportHasLimits(t *testing.T) {
	long := strings.Repeat("x", maxTextLength+1)
	for want, report := range map[string]storiface.WorkerReport{
		"more hardware":     {MemUsed: maxMemory + 1},
		"4097 paths":        {Paths: make([]storiface.PathID, maxPaths+1)},
		"calls, and the":    {Calls: make([]storiface.LiveCall, maxCalls+1)},
		"a call's status":   {Calls: []storiface.LiveCall{{Waiting: long}}},
		"a warning":         {Warnings: []string{long}},
		`the GPU "a" twice`: {GPUs: []storiface.GPU{{UUID: "a"}, {UUID: "a"}}},
	} {
		if err := checkReport(report); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	full := storiface.WorkerReport{Paths: make([]storiface.PathID, maxPaths), Calls: make([]storiface.LiveCall, maxCalls), Warnings: []string{long[1:]}}
	if err := checkReport(full); err != nil {
		t.Errorf("at the limits: %v", err)
	}
}
