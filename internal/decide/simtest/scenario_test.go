package simtest

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

var scenarioSeeds = flag.Uint64("scenario-seeds", 3, "under how many seeds each scenario must print the same")

// TestScenarios plays each file under several seeds, so that none records what holds only for one timing.
// testdata/README.md lists the lines that a scenario can have.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata/scenarios", func(t *testing.T, path string) {
		var plays []*scenario
		datadriven.RunTest(t, path, func(t *testing.T, block *datadriven.TestData) string {
			if block.Cmd == "start" {
				plays = nil
				for seed := range *scenarioSeeds {
					plays = append(plays, newScenario(t, seed+1, block.HasArg("chain")))
				}
			} else if block.Cmd != "then" || plays == nil {
				block.Fatalf(t, "a block opens with start, or after that with then")
			}
			first := plays[0].play(block)
			for i, other := range plays[1:] {
				if output := other.play(block); output != first {
					t.Errorf("%s: seed 1 prints\n%s\nand seed %d prints\n%s", block.Pos, first, i+2, output)
				}
			}
			return first
		})
	})
}

// A scenario is a world in which only the faults of a script happen.
type scenario struct {
	*world
	t *testing.T
	// line is the one that is being played, with its file and block.
	line   string
	output strings.Builder
	backup *tables
	// unanswered has the operator's commands that have not ended.
	unanswered []sentCommand
	// logged is how much of the trace the log line has been through.
	logged int
}

type sentCommand struct {
	text   string
	result *error
}

func newScenario(t *testing.T, seed uint64, withChain bool) *scenario {
	s := &scenario{world: newWorld(seed, true), t: t}
	t.Cleanup(s.close)
	if withChain {
		s.addLotus()
	}
	s.startMiner()
	return s
}

func (s *scenario) play(block *datadriven.TestData) string {
	s.output.Reset()
	for line := range strings.Lines(block.Input) {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(line, "#") {
			continue
		}
		s.line = block.Pos + ": " + strings.Join(words, " ")
		name, args := words[0], arguments{s, words[1:]}
		if !s.setUp(name, args) && !s.command(name, args) && !s.fault(name, args) && !s.byHand(name, args) && !s.advance(name, args) && !s.print(name, args) {
			s.fail("there is no such line")
		}
		if s.broken != nil {
			s.fail("%s", s.broken[0])
		}
		s.printAnswers()
	}
	return s.output.String()
}

func (s *scenario) fail(format string, args ...any) {
	s.t.Fatalf("%s\n\n%s: %s", strings.Join(s.trace, "\n"), s.line, fmt.Sprintf(format, args...))
}

func (s *scenario) printf(format string, args ...any) { fmt.Fprintf(&s.output, format+"\n", args...) }

func (s *scenario) printAnswers() {
	s.unanswered = slices.DeleteFunc(s.unanswered, func(c sentCommand) bool {
		switch err := *c.result; {
		case errors.Is(err, errUnanswered):
			return false
		case err == nil:
			s.printf("%s: ok", c.text)
		default:
			s.printf("%s: %v", c.text, err)
		}
		return true
	})
}

// arguments are the words of a line after the first. A bad one fails the test.
type arguments struct {
	scenario *scenario
	words    []string
}

func (a arguments) word(i int) string {
	if i >= len(a.words) {
		a.scenario.fail("it needs at least %d arguments", i+1)
	}
	return a.words[i]
}

func (a arguments) has(word string) bool { return slices.Contains(a.words, word) }

// list gives the items of NAME=ITEM,ITEM.
func (a arguments) list(name string) []string {
	for _, word := range a.words {
		if items, ok := strings.CutPrefix(word, name+"="); ok {
			return strings.Split(items, ",")
		}
	}
	return nil
}

func parse[T any](a arguments, text string, with func(string) (T, error)) T {
	value, err := with(text)
	if err != nil {
		a.scenario.fail("%v", err)
	}
	return value
}

func (a arguments) number(i int) abi.SectorNumber {
	return abi.SectorNumber(parse(a, a.word(i), strconv.Atoi))
}

func (a arguments) duration(i int) time.Duration { return parse(a, a.word(i), time.ParseDuration) }

func (a arguments) task(i int) storiface.TaskType {
	return parse(a, a.word(i), storiface.ParseTaskType)
}

func (a arguments) files(i int) (files storiface.SectorFileType) {
	for name := range strings.SplitSeq(a.word(i), "+") {
		files |= parse(a, name, storiface.ParseFileType)
	}
	return files
}

func (a arguments) box(i int) *box { return a.scenario.box(a.word(i)) }

func (a arguments) disk(i int) *disk { return a.scenario.disk(storiface.PathID(a.word(i))) }
