package fleetfile

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sealyard/sealyard/storiface"
)

// MaxSectors is the largest batch.
const MaxSectors = 100_000

// The other limits of a fleet file, far above any real fleet.
const (
	maxFileSize = 1 << 20
	maxBoxes    = 2_000
	maxThreads  = 4_096
	maxGPUs     = 64
	maxBytes    = 1 << 56
	maxDuration = 365 * 24 * time.Hour
	minRate     = 1e6 / 8
	maxRate     = 1e13 / 8
	minDiskRate = 1e6
	maxDiskRate = 1e12
)

// Read reads a fleet file. Its errors name the file and the line.
func Read(path string) (*Fleet, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	fleet, err := Parse(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return fleet, nil
}

// Parse reads the text of a fleet file, in UTF-8, or in UTF-16 with a byte-order mark.
func Parse(from io.Reader) (*Fleet, error) {
	decoded := transform.NewReader(from, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, errors.New("a fleet file has at most 1 MiB")
	}
	top, err := parseTOML(text)
	if err != nil {
		return nil, err
	}

	f := new(Fleet)
	top.expect([]string{"sector_size", "sectors", "box"}, []string{"seed_wait", "jitter", "seed", "event"})
	read(top, "sector_size", &f.SectorSize, parseSectorSize)
	read(top, "sectors", &f.Sectors, between(1, MaxSectors))
	read(top, "seed_wait", &f.SeedWait, parseDuration)
	read(top, "jitter", &f.Jitter, parseJitter)
	read(top, "seed", &f.Seed, between[uint64](0, math.MaxInt64))
	f.readKinds(top.children("box"))
	f.readEvents(top.children("event"))
	if top.err != nil {
		return nil, top.err
	}
	return f, nil
}

func (f *Fleet) readKinds(tables []table) {
	var boxes int
	for _, t := range tables {
		if t.err != nil {
			return
		}
		kind := readKind(t)
		if slices.ContainsFunc(f.Kinds, func(other Kind) bool { return strings.EqualFold(other.Name, kind.Name) }) {
			t.fail(t.find("name"), "there is a box called %q already: use count, or another name", kind.Name)
		}
		if key := t.find("scratch"); key != "" {
			if warning := diskWarning(t.text(key), kind.Scratch); warning != "" {
				f.Warnings = append(f.Warnings, fmt.Sprintf("line %d: %s = %s", t.line(key), key, warning))
			}
		}
		boxes += kind.Count
		if boxes > maxBoxes {
			t.fail(t.find("count"), "a fleet has at most %d boxes", maxBoxes)
		}
		f.Kinds = append(f.Kinds, kind)
	}
}

func readKind(t table) Kind {
	kind := Kind{Count: 1, Line: t.line("")}
	t.expect([]string{"name", "threads", "memory", "network"}, []string{
		"count", "gpus", "tasks", "scratch", "store", "env", "scratch_read", "scratch_write", "pc1_engine", "pc1_passes",
	})
	read(t, "name", &kind.Name, parseName)
	read(t, "count", &kind.Count, between(0, maxBoxes))
	read(t, "threads", &kind.Threads, between[uint64](1, maxThreads))
	read(t, "memory", &kind.Memory, parseSize)
	read(t, "gpus", &kind.GPUs, between(0, maxGPUs))
	read(t, "network", &kind.Network, parseNetwork)
	read(t, "scratch", &kind.Scratch, parseSize)
	read(t, "scratch_read", &kind.ScratchRead, parseDiskRate)
	read(t, "scratch_write", &kind.ScratchWrite, parseDiskRate)
	read(t, "store", &kind.Store, parseSwitch)
	kind.Tasks = readTasks(t.child("tasks"))
	kind.Env, kind.Resources = readEnv(t.child("env"))
	readEngine(t, &kind)
	return kind
}

func readTasks(t table) map[storiface.TaskType]time.Duration {
	tasks := map[storiface.TaskType]time.Duration{}
	for _, key := range t.keys() {
		task, err := storiface.ParseTaskType(key)
		if _, repeated := tasks[task]; err != nil {
			t.fail(key, "%w", err)
		} else if repeated {
			t.fail(key, "%s is given twice", task.Short())
		} else {
			tasks[task] = parseKey(t, key, parseDuration)
		}
	}
	return tasks
}

func readEnv(t table) (map[string]string, storiface.ResourceTable) {
	if len(t.values) == 0 {
		return nil, nil
	}
	env := map[string]string{}
	var environ []string
	for _, key := range t.keys() {
		name := strings.ToUpper(plainKey(key))
		if _, repeated := env[name]; repeated {
			t.fail(key, "%q is given twice", name)
		}
		if own, found := engineKeys[name]; found {
			t.fail(key, "a fleet file has a key of its own for that: write %s", own)
		}
		env[name] = t.text(key)
		environ = append(environ, name+"="+env[name])
	}
	overrides, err := storiface.ReadOverrides(environ)
	if err != nil {
		t.fail("", "%w", err)
	} else if len(overrides.Warnings) > 0 {
		t.fail("", "%s", overrides.Warnings[0])
	}
	return env, overrides.Table
}

func (f *Fleet) readEvents(tables []table) {
	// A kind's own name will do for its only box.
	names := map[string]string{}
	for _, box := range f.Boxes() {
		names[strings.ToLower(box.Name)] = box.Name
		if alias := strings.ToLower(box.Kind.Name); box.Count == 1 && names[alias] == "" {
			names[alias] = box.Name
		}
	}
	parseBox := func(text string) (string, error) {
		if name := names[strings.ToLower(strings.TrimSpace(text))]; name != "" {
			return name, nil
		}
		return "", errors.New("no such box: they are called NAME-1, NAME-2 and so on, up to their count")
	}

	for _, t := range tables {
		if t.err != nil {
			return
		}
		var event Event
		t.expect([]string{"at", "box", "what"}, nil)
		read(t, "at", &event.At, parseDuration)
		read(t, "box", &event.Box, parseBox)
		read(t, "what", &event.What, parseChange)
		if _, repeated := f.When(event.Box, event.What); repeated {
			t.fail("", "%s can %s only once", event.Box, event.What)
		}
		f.Events = append(f.Events, event)
		joins, late := f.When(event.Box, Join)
		if dies, mortal := f.When(event.Box, Die); late && mortal && dies <= joins {
			t.fail("", "%s must join before it dies: a dead box stays dead, so give its replacement a name of its own", event.Box)
		}
	}
}
