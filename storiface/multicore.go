package storiface

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	multicoreVariable = "FIL_PROOFS_USE_MULTICORE_SDR"
	producersVariable = "FIL_PROOFS_MULTICORE_SDR_PRODUCERS"
	defaultProducers  = 3
)

// SwitchedOff reports whether the proofs library reads a setting's value as false.
func SwitchedOff(value string) bool {
	return slices.Contains([]string{"0", "false", "off", "no"}, strings.ToLower(value))
}

// multicore reads the switch as the proofs library does.
func (env environment) multicore() bool {
	return slices.Contains([]string{"1", "true", "on", "yes"}, strings.ToLower(env[multicoreVariable]))
}

// multicoreThreads is one consumer and its producers.
func (env environment) multicoreThreads() (int, error) {
	text, ok := env[producersVariable]
	if !ok {
		return 1 + defaultProducers, nil
	}
	producers, err := strconv.Atoi(text)
	if err != nil || producers < 1 || producers > maxCountOverride {
		return 0, fmt.Errorf("%s=%q: not a whole number from 1 to %d", producersVariable, text, maxCountOverride)
	}
	return 1 + producers, nil
}

// LabellingThreads is how many threads an environment asks of PC1. ReadOverrides reports a count that is malformed.
func LabellingThreads(environ []string) int {
	env := environmentOf(environ)
	if threads, err := env.multicoreThreads(); err == nil && env.multicore() {
		return threads
	}
	return 1
}
