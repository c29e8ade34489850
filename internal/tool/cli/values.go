package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/units"
)

// cleanValue turns a value as people type it into one that the flag reads rightly.
func cleanValue(flag urfave.Flag, value string) (string, error) {
	plain := strings.ToLower(units.Trim(value))
	switch flag.(type) {
	case *urfave.BoolFlag:
		return cleanSwitch(plain)
	case *urfave.IntFlag:
		number, err := strconv.Atoi(plain) // the flag would read 010 as octal
		if err != nil {
			return "", errors.New("not a whole number")
		}
		return strconv.Itoa(number), nil
	case *urfave.Uint64Flag:
		number, err := strconv.ParseUint(plain, 10, 63)
		if err != nil {
			return "", errors.New("not a whole number from 0 to 2^63-1")
		}
		return strconv.FormatUint(number, 10), nil
	case *urfave.DurationFlag:
		duration, err := time.ParseDuration(strings.ReplaceAll(plain, " ", ""))
		if err != nil || duration < 0 {
			return "", errors.New("not a duration such as 30s or 10m")
		}
		return duration.String(), nil
	case *urfave.StringFlag:
		return units.Trim(value), nil
	case *urfave.PathFlag:
		return Path(value)
	}
	return value, nil
}

func cleanSwitch(value string) (string, error) {
	switch value {
	case "true", "t", "1", "yes", "on":
		return "true", nil
	case "false", "f", "0", "no", "off":
		return "false", nil
	}
	return "", errors.New("neither true nor false")
}

// cleanVariables does the same for the flags' variables, and unsets the empty ones.
func cleanVariables(flags []urfave.Flag) error {
	for _, flag := range flags {
		documented, ok := flag.(urfave.DocGenerationFlag)
		if !ok {
			continue
		}
		for _, name := range documented.GetEnvVars() {
			if err := cleanVariable(flag, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func cleanVariable(flag urfave.Flag, name string) error {
	value := units.Trim(os.Getenv(name))
	if value == "" {
		return os.Unsetenv(name)
	}
	clean, err := cleanValue(flag, value)
	if err != nil {
		return fmt.Errorf("%s=%q: %w", name, value, err)
	}
	return os.Setenv(name, clean)
}

// Path makes a path absolute, and expands a ~ that no shell has seen.
func Path(path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty")
	}
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("expanding %s: %w", path, err)
		}
		path = home + path[1:]
	}
	return filepath.Abs(path)
}

// ParseSectorSize reads one of Filecoin's five sector sizes.
func ParseSectorSize(text string) (abi.SectorSize, error) {
	if size, err := units.ParseBytes(text); err == nil {
		for _, proof := range abi.SealProofInfos {
			if proof.SectorSize == abi.SectorSize(size) {
				return proof.SectorSize, nil
			}
		}
	}
	return 0, Usagef("%q is not a sector size: use 2KiB, 8MiB, 512MiB, 32GiB or 64GiB", text)
}

// ParseSectorNumber reads a sector's number.
func ParseSectorNumber(text string) (abi.SectorNumber, error) {
	number, err := strconv.ParseUint(units.Trim(text), 10, 63)
	if err != nil {
		return 0, Usagef("%q is not a sector number: give one from `miner sectors list`", text)
	}
	return abi.SectorNumber(number), nil
}

// ParseActor reads a miner's ID address, with or without its f0 or t0.
func ParseActor(text string) (abi.ActorID, error) {
	digits := strings.ToLower(units.Trim(text))
	if strings.HasPrefix(digits, "f0") || strings.HasPrefix(digits, "t0") {
		digits = digits[2:]
	}
	id, err := strconv.ParseUint(digits, 10, 63)
	if err != nil {
		return 0, Usagef("%q is not a miner's ID address such as f01000", text)
	}
	return abi.ActorID(id), nil
}

// List returns the items of a flag that may be repeated or hold commas.
func List(c *urfave.Context, flag string) []string {
	var items []string
	for item := range strings.SplitSeq(strings.Join(c.StringSlice(flag), ","), ",") {
		item = units.Trim(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// RequirePositive refuses a zero or negative value in any of the named duration or integer flags.
func RequirePositive(c *urfave.Context, flags ...string) error {
	for _, flag := range flags {
		if c.Duration(flag) <= 0 && c.Int(flag) <= 0 {
			return Usagef("--%s must be above zero", flag)
		}
	}
	return nil
}
