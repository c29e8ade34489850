package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"
)

// completeWord is the first argument by which a shell's script asks for candidates.
const completeWord = "__complete"

// Each script passes on the words up to the cursor, and falls back to file names.
var completionScripts = map[string]string{
	"bash": `_sealyard_%[1]s() {
	mapfile -t COMPREPLY < <("${COMP_WORDS[0]}" %[2]s "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _sealyard_%[1]s %[1]s
`,
	"zsh": `#compdef %[1]s
_sealyard_%[1]s() {
	local -a found=(${(f)"$($words[1] %[2]s "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if (($#found)); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _%[1]s ]]; then _sealyard_%[1]s; else compdef _sealyard_%[1]s %[1]s; fi
`,
	"fish": `function __sealyard_%[1]s
	set -l words (commandline -opc)
	set -l last (commandline -ct)
	$words[1] %[2]s $words[2..] "$last" 2>/dev/null
end
complete -c %[1]s -n 'count (__sealyard_%[1]s) >/dev/null' -f -a '(__sealyard_%[1]s)'
`,
}

// CompletionCommand prints the script that completes a program's commands and flags.
func CompletionCommand(program string) *urfave.Command {
	return &urfave.Command{
		Name:        "completion",
		Usage:       "Print the completion script for bash, zsh or fish",
		ArgsUsage:   "SHELL",
		Description: Examples("source <("+program+" completion bash)", program+" completion fish | source"),
		Action: func(c *urfave.Context) error {
			script, known := completionScripts[strings.ToLower(strings.TrimSpace(c.Args().First()))]
			if !known {
				return fmt.Errorf("there is no script for %q: use one of %s", c.Args().First(),
					strings.Join(slices.Sorted(maps.Keys(completionScripts)), ", "))
			}
			_, err := fmt.Fprintf(c.App.Writer, script, program, completeWord)
			return err
		},
	}
}

// complete prints what the last of the words may become.
func complete(app *urfave.App, words []string, out io.Writer) error {
	if len(words) == 0 {
		return nil
	}
	// bash makes a word of the = in --flag=value.
	before := slices.DeleteFunc(slices.Clone(words[:len(words)-1]), func(word string) bool { return word == "=" })
	begun := words[len(words)-1]
	line, err := sortOut(app, before)
	if err != nil {
		return nil // such as a flag that waits for its value, which the shell completes as a file
	}
	p := NewPrinter(out)
	for _, candidate := range line.candidates(strings.HasPrefix(begun, "-")) {
		if strings.HasPrefix(candidate, begun) {
			p.Linef("%s", candidate)
		}
	}
	return p.Err()
}

func (l *commandLine) candidates(flags bool) (names []string) {
	if !flags {
		for _, command := range l.command().VisibleCommands() {
			names = append(names, command.Name)
		}
		return names
	}
	for _, level := range slices.Backward(l.path) {
		for _, flag := range level.command.VisibleFlags() {
			names = append(names, "--"+flag.Names()[0])
		}
	}
	return append(names, "--help")
}
