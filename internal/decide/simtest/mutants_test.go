package simtest

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var mutantSeeds = flag.Uint64("mutant-seeds", 0, "how many seeds TestMutants gives each mutant; with none it is skipped")

// A mutant is the sector machine without one of its rules on deleting.
type mutant struct {
	rule string
	// file is in the machine's package. Each key of edits occurs once there, and is replaced by its value.
	file  string
	edits map[string]string
}

func mutate(rule, file string, oldAndNew ...string) mutant {
	m := mutant{rule, file, map[string]string{}}
	for i := 0; i < len(oldAndNew); i += 2 {
		m.edits[oldAndNew[i]] = oldAndNew[i+1]
	}
	return m
}

var mutants = []mutant{
	mutate("look first: at all", "leftovers.go", "d.Survivor, err = s.checkSurvivors(q, survivors)", "_ = q"),
	mutate("look first: survivors are read", "survey.go", "q.checkCopy(c, false)", "q.checkCopy(c, true)"),
	mutate("look first: survivors are still there", "leftovers.go", "err = q.look(seen[file].path, file, Size).Err", "err = nil"),
	mutate("look first: the data is somewhere", "leftovers.go", "d.Survivor, err = c.leftover.findData(c.file)", ""),

	mutate("foreign files: only ours are leftovers", "files.go",
		"return slices.Contains(r.UsedPaths, id) && !r.isForeign(id, file) && (!updated.Has(file) || r.everUpdated())", "return true"),
	mutate("foreign files: unexpected leftovers", "leftovers.go", "case r.leftClean(c.path):", "case false:"),
	mutate("foreign files: unlisted in a flow", "copies.go", "return !r.InFlow() && !r.isOurs(id, file)", "return !r.isOurs(id, file)"),

	mutate("unknown is not absent: the fallback", "rest.go", "r.Custody.Fallback = r.Custody.Fallback.with(file, r.Locations[file])", ""),
	mutate("unknown is not absent: unscanned paths", "run.go", "!known && !s.m.path(id).isReadable()", "!known && false"),

	mutate("leftovers go before their path counts", "run.go", "err = errors.Join(err, s.dispose(c))", "", " || s.isLeftover(id, file)", ""),
	mutate("checkpoints keep their files", "leftovers.go", " && !r.isInCheckpoint(c.path, c.file)", ""),
	mutate("no second writer on a stock worker", "run.go", "return other == w }", "return other == w && !w.Stock }"),
	mutate("commands wait for a deletion", "command.go", "s.isDeleting() || ", ""),
	mutate("the upload outlives an unread replica", "files.go", `r.Checksums[stored] != ""`, "true"),

	mutate("old database: a flow may be done", "state.go", "record.Custody.MayBeDone = record.InFlow() && record.UsedPaths != nil", ""),
	mutate("old database: a sector may be finished", "foreign.go", "if s.record.everFinalized() {", "if true {"),

	mutate("effects wait for the database", "outbox.go", "b := &s.backlog; b.saved < b.changes {", "b := &s.backlog; false {"),
}

// source gives the name of the mutant's file, and its text with the edits.
func (m mutant) source(t *testing.T) (name, text string) {
	name, err := filepath.Abs(filepath.Join("..", "sector", m.file))
	must(t, err)
	original, err := os.ReadFile(name)
	must(t, err)
	text = string(original)
	for old, replacement := range m.edits {
		if count := strings.Count(text, old); count != 1 {
			t.Fatalf("%s has %q %d times: bring the mutant %q up to date", m.file, old, count, m.rule)
		}
		text = strings.Replace(text, old, replacement, 1)
	}
	return name, text
}

// build compiles this package's tests against the mutant, and returns the program.
func (m mutant) build(t *testing.T) string {
	dir := t.TempDir()
	changed, overlay, program := filepath.Join(dir, m.file), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "simtest")
	name, text := m.source(t)
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {name: changed}})
	must(t, err)
	must(t, os.WriteFile(changed, []byte(text), 0o600))
	must(t, os.WriteFile(overlay, replacements, 0o600))
	if output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", program).CombinedOutput(); err != nil {
		t.Fatalf("the mutant does not compile: %v\n%s", err, output)
	}
	return program
}

var (
	failedSeed     = regexp.MustCompile(`(?m)^\s*seed (\d+): (.*)$`)
	failedScenario = regexp.MustCompile(`--- FAIL: TestScenarios/(\S+)`)
	// unfinishedBusiness matches what the calm at the end of a run complains of.
	unfinishedBusiness = regexp.MustCompile(`is stranded|is left|reservation left`)
)

// runMutant returns the matches of a pattern in the output of a run that fails, and nil for one that passes.
func runMutant(t *testing.T, program string, failure *regexp.Regexp, args ...string) [][]string {
	// With one CPU, the seeds run in order.
	output, err := exec.CommandContext(t.Context(), program, append(args, "-test.cpu=1")...).CombinedOutput()
	matches := failure.FindAllStringSubmatch(string(output), -1)
	if err != nil && matches == nil {
		t.Fatalf("the mutant has crashed before a check noticed it: %v\n%s", err, output)
	}
	return matches
}

// A stormKind has the test that runs such storms, and its flag for how many.
type stormKind struct {
	name, test, countFlag string
	run                   func(seed uint64, tracing bool) *world
}

var stormKinds = []stormKind{{"plain", "TestSeeds", "-seeds=", runSeed}, {"aimed", "TestAimedStorms", "-aimed-seeds=", runAimedSeed}}

// firstToNotice returns zero if no seed does. A mutant takes a run another way, on which it may meet a fault
// that is not its own. So a seed counts only if it passes with the rule, and breaks a check on safety without.
func (k stormKind) firstToNotice(t *testing.T, program string) (seed uint64, complaint string) {
	for seed < *mutantSeeds {
		found := runMutant(t, program, failedSeed, "-test.run=^"+k.test+"$", fmt.Sprint("-first-seed=", seed+1), fmt.Sprint(k.countFlag, *mutantSeeds-seed))
		if found == nil {
			break
		}
		var err error
		seed, err = strconv.ParseUint(found[0][1], 10, 64)
		must(t, err)
		complaint = found[0][2]
		if !unfinishedBusiness.MatchString(complaint) && k.run(seed, false).broken == nil {
			return seed, complaint
		}
		t.Logf("seed %d does not count: %s", seed, complaint)
	}
	return 0, ""
}

func TestEveryMutantStillFitsTheCode(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.rule, func(t *testing.T) { m.source(t) })
	}
}

// TestMutants shows that the simulation has teeth. A mutant that the seeds miss must at least fail a scenario.
func TestMutants(t *testing.T) {
	if *mutantSeeds == 0 {
		t.Skip("`make mutants` runs it")
	}
	for _, m := range mutants {
		t.Run(m.rule, func(t *testing.T) {
			program := m.build(t)
			for _, kind := range stormKinds {
				if seed, complaint := kind.firstToNotice(t, program); seed > 0 {
					fmt.Printf("%-42s %s seed %-5d %.120s\n", m.rule, kind.name, seed, complaint)
					return
				}
			}
			var names []string
			for _, found := range runMutant(t, program, failedScenario, "-test.run=^TestScenarios$") {
				names = append(names, found[1])
			}
			if names == nil {
				t.Fatalf("neither %d seeds nor a scenario notice that the rule is gone", *mutantSeeds)
			}
			fmt.Printf("%-42s no seed, but the scenarios %s\n", m.rule, strings.Join(names, ", "))
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
