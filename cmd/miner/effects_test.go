package main

import (
	"testing"

	"github.com/sealyard/sealyard/internal/tool/cli"
)

func TestEveryCommandIsClassified(t *testing.T) {
	if err := cli.CheckEffects(newApp()); err != nil {
		t.Errorf("%v: see effects.go", err)
	}
}
