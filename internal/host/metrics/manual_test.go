package metrics

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// labelsByName finds the metrics in some files, by a pattern whose groups are a name and its labels.
func labelsByName(t *testing.T, glob, pattern string) map[string]string {
	t.Helper()
	found := map[string]string{}
	files, _ := filepath.Glob(glob) // the pattern is valid
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
			found[match[1]] = strings.Trim(strings.ReplaceAll(match[2], `"`, ""), ", ")
		}
	}
	return found
}

func TestTheManualListsExactlyTheMetricsAndTheirLabels(t *testing.T) {
	inCode := labelsByName(t, "*.go", `(?:gauge|counter|histogram)\("(\w+)", "[^"]*"([^)]*)\)`)
	inManual := labelsByName(t, "../../../docs/monitoring.md", "(?m)^\\| `(\\w+)` \\|([^|]*)\\|")
	if len(inCode) == 0 || !maps.Equal(inCode, inManual) {
		t.Errorf("the code has\n%v\nand docs/monitoring.md\n%v", inCode, inManual)
	}
}
