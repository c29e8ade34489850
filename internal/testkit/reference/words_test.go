package reference

import (
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"strings"
	"testing"
)

var (
	otherWords = regexp.MustCompile(`\b(machine|host)s?\b`)
	// fixedNames are a file, a command, a value in JSON, and SQL.
	fixedNames = regexp.MustCompile(`machine-id|machines list|^"machine ID"$|(?s).*\bSELECT\b.*`)
)

func TestTheProgramsSentencesCallAComputerABox(t *testing.T) {
	for _, file := range productSources(t) {
		parsed, err := parser.ParseFile(token.NewFileSet(), root+file, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(parsed) {
			text, ok := node.(*ast.BasicLit)
			if ok && strings.Contains(text.Value, " ") && otherWords.MatchString(fixedNames.ReplaceAllString(text.Value, "")) {
				t.Errorf("%s: say box, or daemon for a miner or a worker: %s", file, text.Value)
			}
		}
	}
}
