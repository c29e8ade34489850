package storiface

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// A name this many edits from an override's is taken for a slip of it.
const maxSlips = 2

var (
	// sizeSpelling matches 32G, 32GB and 32GIB between underscores.
	sizeSpelling = regexp.MustCompile(`_(\d+[KMG])I?B?_`)
	fieldSlang   = strings.NewReplacer("UTILISATION", "UTILIZATION", "CONCURRENCY", "CONCURRENT", "_MEM_", "_MEMORY_")
)

// nearMisses warns about each name that is almost that of an override.
func nearMisses(names []string) []string {
	var valid []string
	for _, task := range tabledTasks() {
		for size := range sizeCount {
			for _, f := range fields {
				valid = append(valid, acceptedNames(task, size, f.name)...)
			}
		}
	}

	var warnings []string
	for _, name := range names {
		if slices.Contains(valid, name) {
			continue
		}
		if meant := closest(respell(name), valid); meant != "" {
			warnings = append(warnings, fmt.Sprintf("%q has no effect: did you mean %s?", name, meant))
		}
	}
	return warnings
}

// respell undoes the slips that are more than a typing error away.
func respell(name string) string {
	name = strings.ToUpper(strings.Trim(name, " \t\ufeff"))
	name = strings.TrimSuffix(fieldSlang.Replace(name+"_"), "_")
	if strings.HasPrefix(name, TTDataCid.Short()+"_") {
		return sizeSpelling.ReplaceAllString(name, "_")
	}
	return sizeSpelling.ReplaceAllString(name, "_${1}_")
}

func closest(name string, valid []string) (meant string) {
	prefix, _, _ := strings.Cut(name, "_")
	if _, err := ParseTaskType(prefix); err != nil {
		return "" // DB_MAX_MEMORY is some other program's, not a slip of DC_MAX_MEMORY
	}
	fewest := maxSlips + 1
	for _, candidate := range valid {
		if len(name) > len(candidate)+maxSlips || len(candidate) > len(name)+maxSlips {
			continue
		}
		if slips := smetrics.WagnerFischer(name, candidate, 1, 1, 1); slips < fewest {
			meant, fewest = candidate, slips
		}
	}
	return meant
}
