package main

import (
	"testing"

	"github.com/sealyard/sealyard/internal/testkit/reference"
)

func TestReference(t *testing.T) { reference.CheckCommands(t, newApp()) }
