package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// A key this many edits from a setting's is taken for a slip of it.
const maxKeySlips = 3

// lotusTables are those of a lotus-miner's config.toml, in this or an earlier release. A lotus-worker's has none.
var lotusTables = []string{
	"api", "backup", "logging", "libp2p", "pubsub", "subsystems", "dealmaking", "indexprovider",
	"proving", "sealing", "storage", "fees", "addresses", "dagstore", "harmonydb",
}

// A fileValue is what the file says of one setting.
type fileValue struct {
	values []string
	line   int
}

// match returns the file's values by the names of their settings.
func (f *configFile) match(program string, settings []setting) (map[string]fileValue, error) {
	if len(f.tables) > 0 && !f.isLotus() {
		return nil, f.errorAt(f.tables[0].line, "the settings have no tables: delete the line [%s], and keep the keys below it", f.tables[0].key)
	}
	found := map[string]fileValue{}
	for _, entry := range f.entries {
		at := slices.IndexFunc(settings, func(s setting) bool { return s.isCalled(entry.key) })
		if at < 0 {
			return nil, f.errorAt(entry.line, "unknown key %q: %s", entry.key, suggestSetting(entry.key, program, settings))
		}
		name := settings[at].Name
		if earlier, twice := found[name]; twice {
			return nil, f.errorAt(entry.line, "%s is set on line %d too", name, earlier.line)
		}
		values, err := settings[at].clean(f.values[entry.key], filepath.Dir(f.path))
		if err != nil {
			return nil, f.errorAt(entry.line, "%s: %w", name, err)
		}
		found[name] = fileValue{values, entry.line}
	}
	return found, nil
}

// isLotus reports whether lotus-miner wrote the file. All of its tables are then left to Lotus, which ignores those that it does not know.
func (f *configFile) isLotus() bool {
	return slices.ContainsFunc(f.tables, func(table configEntry) bool {
		outermost, _, _ := strings.Cut(table.key, ".")
		return slices.Contains(lotusTables, foldKey(outermost))
	})
}

func suggestSetting(key, program string, settings []setting) string {
	slips := func(s setting) int { return smetrics.WagnerFischer(foldKey(key), foldKey(s.Name), 1, 1, 1) }
	closest := slices.MinFunc(settings, func(a, b setting) int { return slips(a) - slips(b) })
	if slips(closest) <= min(maxKeySlips, len(closest.Name)/2) {
		return "did you mean " + closest.Name + "?"
	}
	return fmt.Sprintf("`%s config default` lists the keys", program)
}

// warnings names what has no effect, and secrets that lie open.
func (f *configFile) warnings(settings []setting, found map[string]fileValue) (warnings []string) {
	var ofLotus int
	for _, entry := range f.nested {
		// Only the exact name counts, since Lotus has a CollateralFromMinerBalance of its own.
		if slices.ContainsFunc(settings, func(s setting) bool { return s.Name == entry.key }) {
			warnings = append(warnings, f.errorAt(entry.line, "%s has no effect in a table of Lotus's: move it above line %d", entry.key, f.tables[0].line).Error())
		} else {
			ofLotus++
		}
	}
	if ofLotus > 0 {
		warnings = append(warnings, fmt.Sprintf("%s: the tables from line %d on are Lotus's, and have no effect here", f.path, f.tables[0].line))
	}
	hasSecret := slices.ContainsFunc(settings, func(s setting) bool { return s.Secret && len(found[s.Name].values) > 0 })
	if info, err := os.Stat(f.path); err == nil && hasSecret && info.Mode().Perm()&0o004 != 0 {
		warnings = append(warnings, fmt.Sprintf("every user can read the secrets in the settings: run `chmod 600 %s`", f.path))
	}
	return warnings
}
