package main

import (
	"testing"

	"github.com/sealyard/sealyard/internal/reference"
)

func TestReference(t *testing.T) { reference.CheckCommands(t, newApp()) }
