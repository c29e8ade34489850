package flavour

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/internal/units"
)

// settingPrefix begins the library's own settings, whose names it reads in any case.
// It panics at the first task if one of them is malformed.
const settingPrefix = "FIL_PROOFS_"

// dependencyPrefixes begin the variables of the crates and drivers under the library.
var dependencyPrefixes = []string{"BELLMAN_", "BELLPERSON_", "EC_GPU_", "NEPTUNE_", "RAYON_", "RUST_", "CUDA_", "GPU_DEVICE_ORDINAL", "OCL_ICD_"}

// A valueCheck says what a value should have been, and is nil for a good one.
type valueCheck func(value string) error

// settings are those of storage-proofs-core, without their prefix.
var settings = map[string]valueCheck{
	"VERIFY_CACHE":                   checkSwitch,
	"VERIFY_PRODUCTION_PARAMS":       checkSwitch,
	"USE_GPU_COLUMN_BUILDER":         checkSwitch,
	"USE_GPU_TREE_BUILDER":           checkSwitch,
	"USE_MULTICORE_SDR":              checkSwitch,
	"ROWS_TO_DISCARD":                checkCountFrom(0),
	"MAX_GPU_COLUMN_BATCH_SIZE":      checkCountFrom(1),
	"MAX_GPU_TREE_BATCH_SIZE":        checkCountFrom(1),
	"COLUMN_WRITE_BATCH_SIZE":        checkCountFrom(1),
	"SDR_PARENTS_CACHE_SIZE":         checkCountFrom(1),
	"WINDOW_POST_SYNTHESIS_NUM_CPUS": checkCountFrom(0),
	"MULTICORE_SDR_PRODUCERS":        checkCountFrom(1),
	"MULTICORE_SDR_PRODUCER_STRIDE":  checkCountFrom(1),
	"MULTICORE_SDR_LOOKAHEAD":        checkCountFrom(1),
}

// options are the dependencies' variables. A malformed one is passed over in silence.
var options = map[string]valueCheck{
	"BELLMAN_CPU_UTILIZATION":  checkFraction,
	"BELLPERSON_GPUS_PER_LOCK": checkCountFrom(0),
	"EC_GPU_FRAMEWORK":         checkFramework,
	"EC_GPU_NUM_THREADS":       checkCountFrom(0),
	"RAYON_NUM_THREADS":        checkCountFrom(0),
}

// CleanVariables takes the spaces, quotes and carriage returns that an environment file leaves
// off the variables of the proofs library, which reads them literally. Children inherit the
// result. A directory that exists under its odd name keeps it, since it may hold the files.
func CleanVariables() error {
	var errs []error
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		_, isSetting := settingOf(name)
		switch clean := units.Trim(value); {
		case isSetting && clean == "": // Elsewhere an empty value has a meaning, such as no GPU.
			errs = append(errs, os.Unsetenv(name))
		case (isSetting || ofDependency(name)) && clean != value && !osfile.Exists(value):
			errs = append(errs, os.Setenv(name, clean))
		}
	}
	return oneline.Join(errs...)
}

// CheckVariables names each variable that the proofs library would fail on, and warns of those that it would ignore.
func CheckVariables() (warnings []string, err error) {
	var errs []error
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(variable, "=")
		setting, _ := settingOf(name)
		switch {
		case !utf8.ValidString(variable): // The library decodes the whole environment to find its settings.
			errs = append(errs, fmt.Errorf("the variable %q is not UTF-8, which the proofs library cannot read", name))
		case settings[setting] != nil:
			if err := settings[setting](value); err != nil {
				errs = append(errs, fmt.Errorf("%s=%q: %w", name, value, err))
			}
		case options[name] != nil:
			if err := options[name](value); err != nil {
				warnings = append(warnings, fmt.Sprintf("%s=%q has no effect: %v", name, value, err))
			}
		}
	}
	return warnings, oneline.Join(errs...)
}

func settingOf(name string) (setting string, ok bool) {
	if setting, ok = strings.CutPrefix(strings.ToUpper(name), settingPrefix); !ok {
		return "", false
	}
	return setting, true
}

func ofDependency(name string) bool {
	return slices.ContainsFunc(dependencyPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func checkSwitch(value string) error {
	if !slices.Contains([]string{"1", "true", "on", "yes", "0", "false", "off", "no"}, strings.ToLower(value)) {
		return errors.New("write 1 or 0")
	}
	return nil
}

func checkCountFrom(least uint64) valueCheck {
	return func(value string) error {
		if count, err := strconv.ParseUint(strings.TrimPrefix(value, "+"), 10, 32); err != nil || count < least {
			return fmt.Errorf("write a whole number from %d to %d", least, uint32(math.MaxUint32))
		}
		return nil
	}
}

func checkFraction(value string) error {
	if fraction, err := strconv.ParseFloat(value, 64); err != nil || math.IsNaN(fraction) || math.IsInf(fraction, 0) {
		return errors.New("write a number from 0 to 1, such as 0.25")
	}
	return nil
}

func checkFramework(value string) error {
	if value != "cuda" && value != "opencl" {
		return errors.New("write cuda or opencl")
	}
	return nil
}
