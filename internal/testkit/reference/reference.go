// Package reference writes the manual's references from the code. Its tests, and
// those of the two programs, fail while a page is stale; `make reference` rewrites them.
package reference

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	urfave "github.com/urfave/cli/v2"
)

var rewrite = flag.Bool("rewrite", false, "write the reference pages instead of checking them")

const notice = "<!-- Written by `make reference`. Change the code, not this page. -->\n"

var (
	root = moduleRoot()
	dir  = root + "docs/reference/"
)

// moduleRoot is found from this file, since the tests that use it run at different depths.
func moduleRoot() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..") + "/"
}

func check(t *testing.T, name, page string) {
	t.Helper()
	page = notice + page
	if *rewrite {
		if err := os.WriteFile(dir+name+".md", []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stored, _ := os.ReadFile(dir + name + ".md") // a missing page is a stale one
	if diff := cmp.Diff(string(stored), page); diff != "" {
		t.Errorf("docs/reference/%s.md is stale: run `make reference`\n%s", name, diff)
	}
}

// CheckCommands compares a program's page with its commands, each of which must have an example.
func CheckCommands(t *testing.T, app *urfave.App) {
	t.Helper()
	var page strings.Builder
	fmt.Fprintf(&page, "# %[1]s\n\nThis page lists every command of `%[1]s`, with the same text as its `--help`.\n"+
		"The [glossary](../glossary.md) spells out task names such as PC1 and FUS.\n", app.Name)
	describe(&page, &urfave.Command{Usage: app.Usage, Description: app.Description, Flags: app.Flags})

	var walk func(parent string, commands []*urfave.Command)
	walk = func(parent string, commands []*urfave.Command) {
		for _, command := range commands {
			name := parent + " " + command.Name
			if command.Hidden || command.Action == nil {
				walk(name, command.VisibleCommands())
				continue
			}
			if !strings.Contains(command.Description, examplesHeading) {
				t.Errorf("the help of `%s` has no example", name)
			}
			fmt.Fprintf(&page, "\n## %s\n", strings.TrimSpace(name+" "+command.ArgsUsage))
			describe(&page, command)
			walk(name, command.VisibleCommands())
		}
	}
	walk(app.Name, app.Commands)
	check(t, app.Name, page.String())
}

const examplesHeading = "Examples:\n"

func describe(page *strings.Builder, command *urfave.Command) {
	prose, examples, _ := strings.Cut(command.Description, examplesHeading)
	fmt.Fprintf(page, "\n%s\n", strings.TrimSpace(command.Usage+". "+prose))
	if examples != "" {
		fmt.Fprintf(page, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+examples, "\n  ", "\n"))
	}
	if len(command.VisibleFlags()) > 0 {
		page.WriteString("\n| Flag | Variable | Meaning |\n| --- | --- | --- |\n")
	}
	for _, f := range command.VisibleFlags() {
		names, meaning, _ := strings.Cut(f.String(), "\t")
		meaning, _, _ = strings.Cut(meaning, " [$")
		names, _, _ = strings.Cut(names, " [ ") // a repeatable flag is spelled twice
		var variables []string
		if documented, ok := f.(urfave.DocGenerationFlag); ok {
			variables = documented.GetEnvVars()
		}
		row(page, code(names), code(variables...), meaning)
	}
}

func code(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func row(page *strings.Builder, cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(page, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
	}
	page.WriteString("|\n")
}
