package reference

import (
	"go/ast"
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
		}
	}
}

// The linter checks the rest of import rule 1, but it sees only names, and not syntax.
func TestDecisionsUseNoGoroutineOrChannel(t *testing.T) {
	for _, file := range productSources(t) {
		if !strings.HasPrefix(file, "internal/decide/") {
			continue
		}
		positions := token.NewFileSet()
		parsed, err := parser.ParseFile(positions, root+file, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(parsed) {
			switch node.(type) {
			case *ast.GoStmt, *ast.ChanType, *ast.SelectStmt:
				t.Errorf("%s:%d has a goroutine or a channel: return an effect", file, positions.Position(node.Pos()).Line)
			}
		}
	}
}
