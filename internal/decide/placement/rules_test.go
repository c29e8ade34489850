package placement

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// Only the first task of a class is ever checked. If a filter could tell two of
// them apart, one that fits nowhere would hold up the other.
func TestEveryFieldOfATaskIsInItsClassKeyOrItsQueueOrder(t *testing.T) {
	sameClass := map[string]bool{".ID": true, ".Priority": true, ".Sector.ID.Number": true}
	c := New(epoch, workerTimeout)
	keyOf := func(task Task) classKey {
		return c.classKeyOf(&entry{Task: task, kind: c.kindOf(task.Type, task.Sector.ProofType)})
	}
	var task Task
	original := keyOf(task)
	eachField(reflect.ValueOf(&task).Elem(), "", func(field reflect.Value, name string) {
		makeNonzero(t, field)
		if same := keyOf(task) == original; same != sameClass[name] {
			t.Errorf("two tasks that differ in Task%s share a class: %v, want %v. See the keys in rules.go", name, same, sameClass[name])
		}
		field.SetZero()
	})
}

func eachField(value reflect.Value, name string, visit func(reflect.Value, string)) {
	if value.Kind() != reflect.Struct {
		visit(value, name)
		return
	}
	for i := range value.NumField() {
		eachField(value.Field(i), name+"."+value.Type().Field(i).Name, visit)
	}
}

func makeNonzero(t *testing.T, value reflect.Value) {
	switch kind := value.Kind(); {
	case value.CanInt():
		value.SetInt(1)
	case value.CanUint():
		value.SetUint(1)
	case kind == reflect.Bool:
		value.SetBool(true)
	case kind == reflect.String:
		value.SetString("other")
	case kind == reflect.Array:
		makeNonzero(t, value.Index(0))
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
	default:
		t.Fatalf("this test cannot change a %v yet", value.Type())
	}
}

func TestTheTableHasEveryRuleAndTheManualExplainsIt(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	inTable := map[Rule]bool{}
	for _, phase := range filters {
		for _, f := range phase {
			for _, use := range f.rules {
				inTable[use.rule] = true
			}
		}
	}
	declared := regexp.MustCompile(`(Rule\w+) +Rule = "(.+)"`).FindAllStringSubmatch(read("refusal.go"), -1)
	if len(declared) != len(inTable) {
		t.Errorf("refusal.go names %d rules, and the table has %d", len(declared), len(inTable))
	}
	manual, exports := read("../../../docs/scheduling.md"), read("../../../scheduler/types.go")
	for _, match := range declared {
		constant, name := match[1], match[2]
		if !inTable[Rule(name)] {
			t.Errorf("no filter refuses by %s", constant)
		}
		if !strings.Contains(manual, "\n| "+name+" |") {
			t.Errorf("docs/scheduling.md has no row for the rule %q", name)
		}
		if !strings.Contains(exports, "= placement."+constant+"\n") {
			t.Errorf("package scheduler does not export %s", constant)
		}
	}
}

func TestARefusalThatItsRowDoesNotListIsLoud(t *testing.T) {
	row := &filters[workerPhase][0]
	original := *row
	defer func() {
		*row = original
		if problem := fmt.Sprint(recover()); !strings.Contains(problem, `"unlisted"`) {
			t.Errorf("the decision ended with %s", problem)
		}
	}()
	row.check = func(_ *Core, b *bid) bool { return b.record(verdict{rule: "unlisted"}) }

	s := newScenario()
	s.T = t
	s.play([]string{"worker", "a"})
	s.core.Submit(Task{ID: uuid.UUID{1}, Type: storiface.TTAddPiece, Sector: storiface.SectorRef{ProofType: proof32G}}, nil)
	s.core.Decide()
}
