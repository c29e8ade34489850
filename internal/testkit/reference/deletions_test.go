package reference

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// fileHandlers are the packages that are ever given the name of a sector's file, or can have one deleted.
var fileHandlers = []string{"internal/host/paths", "internal/host/transfer", "internal/proof/emptytree", "internal/proof/ffi", "internal/proof/piece", "internal/proof/sdr", "internal/decide/sector", "internal/miner/pipeline", "internal/miner", "worker"}

// destructive names the calls that delete, truncate or rename: the system's, and our wrappers of them.
var destructive = strings.Fields(`
	Remove RemoveAll Rename Renameat2 Create Truncate Fallocate WriteFile
	RemoveAt RemoveCopies RemoveListed dispose deleteTrashed discard renameExclusive
	emptyDir allocate overwrite trim punch removeAll setAside createAnew createReserved removeIfThere`)

// destructiveMethods share their names with a builtin and with local variables.
var destructiveMethods = []string{"clear", "remove"}

// destroyers lists the functions that make such a call, as "paths.fence.clear".
func destroyers(t *testing.T) []string {
	found := map[string]bool{}
	for _, file := range productSources(t) {
		if !slices.Contains(fileHandlers, path.Dir(file)) {
			continue
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), root+file, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		matters := destroys
		if parsed.Name.Name == "sector" {
			matters = ordersDeletion
		}
		for _, decl := range parsed.Decls {
			if function, ok := decl.(*ast.FuncDecl); ok && matters(function) {
				found[parsed.Name.Name+"."+nameOf(function)] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// ordersDeletion is for the sector machine, which deletes by making a request of one of these types.
func ordersDeletion(function *ast.FuncDecl) bool {
	for node := range ast.Preorder(function) {
		if literal, ok := node.(*ast.CompositeLit); ok && slices.Contains([]string{"Delete", "DropUpload"}, lastName(literal.Type)) {
			return true
		}
	}
	return false
}

func destroys(function *ast.FuncDecl) bool {
	for node := range ast.Preorder(function) {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			if node.Sel.Name == "O_TRUNC" {
				return true
			}
		case *ast.CallExpr:
			_, bare := node.Fun.(*ast.Ident)
			if name := lastName(node.Fun); slices.Contains(destructive, name) || (!bare && slices.Contains(destructiveMethods, name)) {
				return true
			}
		}
	}
	return false
}

func lastName(expression ast.Expr) string {
	switch expression := expression.(type) {
	case *ast.Ident:
		return expression.Name
	case *ast.SelectorExpr:
		return expression.Sel.Name
	case *ast.StarExpr:
		return lastName(expression.X)
	}
	return ""
}

func nameOf(function *ast.FuncDecl) string {
	if function.Recv == nil {
		return function.Name.Name
	}
	return lastName(function.Recv.List[0].Type) + "." + function.Name.Name
}

var functionSpan = regexp.MustCompile("`([a-z]+(?:\\.\\w+){1,2})`")

func TestEveryDeletionHasARule(t *testing.T) {
	page, err := os.ReadFile(root + "docs/safety.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Functions |")
	var listed []string
	for line := range strings.Lines(table) {
		cell, _, _ := strings.Cut(strings.TrimPrefix(line, "|"), "|")
		for _, match := range functionSpan.FindAllStringSubmatch(cell, -1) {
			listed = append(listed, match[1])
		}
	}
	found := destroyers(t)
	for _, function := range found {
		if !slices.Contains(listed, function) {
			t.Errorf("%s deletes, truncates or renames: say in docs/safety.md which rule allows that", function)
		}
	}
	for _, function := range listed {
		if !slices.Contains(found, function) {
			t.Errorf("docs/safety.md lists %s, which does none of that", function)
		}
	}
}
