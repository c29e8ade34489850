//go:build !ffi

package ffi

import (
	"strings"
	"testing"
)

func TestCheckSaysHowToBuild(t *testing.T) {
	if err := Check(); err == nil || !strings.Contains(err.Error(), "`make`") {
		t.Errorf("got %v", err)
	}
}
