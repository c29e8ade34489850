//go:build ffi

package test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The boxes of the two guides. A guide with one box does not name it.
var (
	oneBox   = []string{""}
	lanBoxes = []string{"miner-1", "cpu-1", "gpu-1"}
)

// A guideStep is one block of commands in a guide.
type guideStep struct {
	line     int
	box      string
	commands string
	// shown is the output that the guide shows next, if it shows any.
	shown string
}

var boxComment = regexp.MustCompile(`^# On (\S+)\n`)

// parseGuide reads a page's blocks: ```sh has commands, and ```text the output of the commands before it.
// Any other block is an error, since it would be neither run nor compared.
func parseGuide(page string, boxes []string) (steps []guideStep, err error) {
	lines := strings.SplitAfter(page, "\n")
	for i := 0; i < len(lines); i++ {
		opening, line := lines[i], i+1
		text := strings.TrimLeft(opening, " \t>")
		indented := strings.HasPrefix(opening, "    ") || strings.HasPrefix(opening, "\t")
		if !indented && !strings.HasPrefix(text, "```") && !strings.HasPrefix(text, "~~~") {
			continue
		}
		length := slices.Index(lines[i+1:], "```\n")
		if length < 1 {
			return nil, fmt.Errorf("line %d: the block is empty, indented or never closed", line)
		}
		body := strings.Join(lines[i+1:i+1+length], "")
		i += length + 1

		switch {
		case opening == "```sh\n":
			step := guideStep{line: line, commands: body}
			if comment := boxComment.FindStringSubmatch(body); comment != nil {
				step.box = comment[1]
			}
			if !slices.Contains(boxes, step.box) {
				return nil, fmt.Errorf("line %d: the block is for the box %q, and the test has %q", line, step.box, boxes)
			}
			steps = append(steps, step)
		case opening == "```text\n" && len(steps) > 0 && steps[len(steps)-1].shown == "":
			steps[len(steps)-1].shown = body
		default:
			return nil, fmt.Errorf("line %d: the block is neither commands nor the output of those before it", line)
		}
	}
	if len(steps) == 0 {
		return nil, fmt.Errorf("there is no block of commands for %q", boxes)
	}
	return steps, nil
}

// missingLine returns the first line of shown that does not appear, in its order, among the lines of output.
// "..." stands for any text, and the width of columns does not count.
func missingLine(shown, output string) (line string, missing bool) {
	squeeze := func(line string) string { return strings.Join(strings.Fields(line), " ") }
	rest := strings.Split(output, "\n")
	for line := range strings.Lines(shown) {
		if line = squeeze(line); line == "" || line == "..." {
			continue
		}
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*") + "$")
		at := slices.IndexFunc(rest, func(got string) bool { return pattern.MatchString(squeeze(got)) })
		if at < 0 {
			return line, true
		}
		rest = rest[at+1:]
	}
	return "", false
}

func readGuide(t *testing.T, name string, boxes []string) []guideStep {
	t.Helper()
	steps, err := parseGuide(string(readFile(t, "../docs/"+name)), boxes)
	if err != nil {
		t.Fatalf("docs/%s: %v", name, err)
	}
	return steps
}

// A guide has the reader paste a line that the miner has printed in place of tokenGap.
const tokenGap = "MINER_API_INFO=..."

var tokenLine = regexp.MustCompile(`(?m)^MINER_API_INFO=\S+$`)

// followGuide types each block of a guide on its box, and compares the output with what the guide shows.
func followGuide(t *testing.T, name string, boxes []string, terminals map[string]*terminal) {
	copied := tokenGap
	for _, step := range readGuide(t, name, boxes) {
		output, err := terminals[step.box].run(strings.ReplaceAll(step.commands, tokenGap, copied))
		t.Logf("docs/%s:%d\n%s-- printed:\n%s", name, step.line, step.commands, output)
		if err != nil {
			t.Fatalf("docs/%s:%d: %v", name, step.line, err)
		}
		if line, missing := missingLine(step.shown, output); missing {
			t.Errorf("docs/%s:%d: the page shows %q, which the commands did not print there", name, step.line, line)
		}
		if line := tokenLine.FindString(output); line != "" {
			copied = line
		}
	}
}

// generatedParams returns the directory of the development parameters, which the guides would take minutes to make.
func generatedParams(t *testing.T) string {
	if os.Getenv("SEALYARD_TEST_PROOFS") != "1" {
		t.Skip("needs Groth parameters: run `make test-proofs`")
	}
	if strings.Contains(ownSetting("-tags", ""), "prebuilt") {
		t.Skip("the guides generate parameters, which a FETCH=1 build cannot")
	}
	cache, err := os.UserCacheDir()
	must(t, err)
	return cmp.Or(os.Getenv("SEALYARD_INSECURE_PARAMS"), filepath.Join(cache, "sealyard", "insecure-params"))
}

func TestRealProofByFollowingGettingStarted(t *testing.T) {
	insecure := generatedParams(t)
	c, lan := newCluster(t), newNetwork(t)
	// The guide runs make, so it gets this user's HOME, toolchains and caches. The default repos are still the test's.
	env := slices.Concat(os.Environ(), c.miner.env, []string{
		"HOME=" + os.Getenv("HOME"), "TMPDIR=" + c.dir, "SEALYARD_INSECURE_PARAMS=" + insecure,
		"SEALYARD_WORKER_PATH=" + c.path("default", "worker"),
		// The guide says that it keeps a Lotus operator's variables out of the trial.
		"MINER_API_INFO=nonsense", "WORKER_API_INFO=nonsense",
	})
	followGuide(t, "getting-started.md", oneBox, map[string]*terminal{"": lan.openTerminal("miner", "..", c.dir, env)})
}

func TestRealProofByFollowingTheClusterGuide(t *testing.T) {
	insecure := generatedParams(t)
	c, lan := newCluster(t), newNetwork(t)
	terminals := map[string]*terminal{}
	for i, box := range lanBoxes {
		namespace := "miner"
		if i > 0 {
			namespace = box
			lan.join(box, fmt.Sprintf("10.0.0.%d", i+1))
		}
		home := c.path(box)
		for _, disk := range []string{"nvme0", "pool"} {
			must(t, os.MkdirAll(c.path(box, "mnt", disk), 0o700))
		}
		env := slices.Concat(c.miner.env, []string{
			"HOME=" + home, "PATH=" + binary("") + ":" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0",
			"SEALYARD_MINER_PATH=" + c.path(box, ".sealyard", "miner"), "SEALYARD_LOCK_DIR=" + c.path(box, "locks"),
			"SEALYARD_INSECURE_PARAMS=" + insecure, fmt.Sprintf("SEALYARD_MACHINE_ID=00000000-0000-4000-8000-%012d", i+1),
		})
		terminals[box] = lan.openTerminal(namespace, home, home, env)
		if output, err := terminals[box].run("hostname " + box + "\nmount --bind ~/mnt /mnt\n"); err != nil {
			t.Fatalf("making the box %s: %v\n%s", box, err, output)
		}
	}
	followGuide(t, "cluster.md", lanBoxes, terminals)
}

// This needs no parameters, so that `make test` already refuses a block that the tests above could not run.
func TestEveryBlockOfTheGuidesIsRunOrCompared(t *testing.T) {
	readGuide(t, "getting-started.md", oneBox)
	readGuide(t, "cluster.md", lanBoxes)

	const good = "```sh\n# On cpu-1\ntrue\n```\n"
	for name, page := range map[string]string{
		"no commands":      "Words.\n",
		"another language": good + "```console\n$ true\n```\n",
		"no language":      good + "```\ntrue\n```\n",
		"no box":           good + "```sh\ntrue\n```\n",
		"an unknown box":   good + "```sh\n# On cpu-9\ntrue\n```\n",
		"in a list":        good + "1. Step\n\n   ```sh\n   true\n   ```\n" + good,
		"indented":         good + "\n    true\n\n" + good,
		"never closed":     good + "```sh\n# On cpu-1\ntrue\n",
		"output first":     "```text\nok\n```\n" + good,
		"output twice":     good + "```text\nok\n```\n```text\nok\n```\n",
	} {
		if _, err := parseGuide(page, lanBoxes); err == nil {
			t.Errorf("%s: the page was accepted", name)
		}
	}
}

func TestAGuidesOutputIsComparedLineByLine(t *testing.T) {
	const output = "1\nPC1   cpu-1  d4cf  done\nPC2   gpu-1  0ce3  failed\n"
	for shown, want := range map[string]string{
		"1\n...\nPC2 gpu-1 ... failed\n": "",
		"PC2 gpu-1 ... done\n":           "PC2 gpu-1 ... done",
		"PC2 ...\nPC1 ...\n":             "PC1 ...",
		"PC1\n":                          "PC1",
	} {
		if got, _ := missingLine(shown, output); got != want {
			t.Errorf("for %q: got the missing line %q, want %q", shown, got, want)
		}
	}
}
