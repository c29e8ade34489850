package reference

import (
	"go/parser"
	"go/token"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var codeSpan = regexp.MustCompile("`([a-z0-9/]+)`")

// listedPackages reads the first column of the architecture's table, in order.
func listedPackages(t *testing.T) (packages []string) {
	page, err := os.ReadFile(root + "docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Package | Job |")
	table, _, _ = strings.Cut(table, "\n\n")
	for line := range strings.Lines(table) {
		cell, _, _ := strings.Cut(strings.TrimPrefix(line, "|"), "|")
		for _, match := range codeSpan.FindAllStringSubmatch(cell, -1) {
			packages = append(packages, match[1])
		}
	}
	return packages
}

func TestImportsRunAsTheArchitectureSays(t *testing.T) {
	listed := listedPackages(t)
	place := func(dir string) int { return slices.Index(listed, strings.TrimPrefix(dir, "internal/")) }
	for _, file := range productSources(t) {
		own := place(path.Dir(file))
		if own < 0 {
			t.Errorf("docs/architecture.md does not list the package of %s", file)
			continue
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), root+file, nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range parsed.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if dir, ours := strings.CutPrefix(imported, "github.com/sealyard/sealyard/"); ours && place(dir) <= own {
				t.Errorf("%s imports %s, which is not listed after it", file, dir)
			}
			if strings.Contains(imported, "filecoin-ffi") && path.Dir(file) != "internal/proof/ffi" {
				t.Errorf("%s imports the FFI", file)
			}
		}
	}
}
