package demo

import (
	"strings"
	"testing"

	"github.com/sealyard/sealyard/api"
)

func TestTheDemoFailsUnlessTheFilesCrossed(t *testing.T) {
	var attempts []api.Attempt
	for _, worker := range workers {
		for _, task := range worker.tasks {
			attempts = append(attempts, api.Attempt{Task: task, Worker: worker.name, Outcome: api.OutcomeDone})
		}
	}
	if err := checkCrossing(attempts); err != nil {
		t.Fatal(err)
	}
	attempts[2].Worker = "box-a"
	if err := checkCrossing(attempts); err == nil || !strings.Contains(err.Error(), "PC2") {
		t.Errorf("got %v, want PC2 named", err)
	}
}
