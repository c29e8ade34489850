package fleetfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// String writes the fleet as a file that Parse reads. Sizes, rates and
// durations are rounded as for people.
func (f *Fleet) String() string {
	var text strings.Builder
	set := func(key string, value any) { fmt.Fprintln(&text, assignment(key, value)) }
	setIf := func(given bool, key string, value any) {
		if given {
			set(key, value)
		}
	}

	set("sector_size", units.Bytes(uint64(f.SectorSize)))
	set("sectors", f.Sectors)
	setIf(f.SeedWait > 0, "seed_wait", units.Duration(f.SeedWait))
	setIf(f.Jitter > 0, "jitter", f.Jitter)
	setIf(f.Seed > 0, "seed", f.Seed)
	for _, kind := range f.Kinds {
		text.WriteString("\n[[box]]\n")
		set("name", kind.Name)
		setIf(kind.Count != 1, "count", kind.Count)
		set("threads", kind.Threads)
		set("memory", units.Bytes(kind.Memory))
		setIf(kind.GPUs > 0, "gpus", kind.GPUs)
		set("network", units.Rate(kind.Network))
		setIf(kind.Scratch > 0, "scratch", units.Bytes(kind.Scratch))
		setIf(kind.ScratchRead > 0, "scratch_read", units.DiskRate(kind.ScratchRead))
		setIf(kind.ScratchWrite > 0, "scratch_write", units.DiskRate(kind.ScratchWrite))
		setIf(kind.Store, "store", true)
		setIf(kind.Passes > 0, "pc1_engine", "native")
		setIf(kind.Passes > 1, "pc1_passes", kind.Passes)

		var tasks, env []string
		for _, task := range slices.Backward(storiface.TaskTypes()) {
			if duration, ok := kind.Tasks[task]; ok {
				tasks = append(tasks, assignment(task.Short(), units.Duration(duration)))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(kind.Env)) {
			env = append(env, assignment(name, kind.Env[name]))
		}
		text.WriteString(inlineTable("tasks", tasks) + inlineTable("env", env))
	}
	for _, event := range f.Events {
		text.WriteString("\n[[event]]\n")
		set("at", units.Duration(event.At))
		set("box", event.Box)
		set("what", string(event.What))
	}
	return text.String()
}

func assignment(key string, value any) string {
	line, _ := toml.Marshal(map[string]any{key: value}) // plain values cannot fail
	return strings.TrimSpace(string(line))
}

func inlineTable(key string, assignments []string) string {
	if len(assignments) == 0 {
		return ""
	}
	return fmt.Sprintf("%s = { %s }\n", key, strings.Join(assignments, ", "))
}
