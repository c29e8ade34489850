package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	urfave "github.com/urfave/cli/v2"
)

// A SavedSwitch is a value for a flag that is on or off.
type SavedSwitch struct {
	Flag *urfave.BoolFlag
	On   bool
	// IfAbsent keeps a value that the file has already.
	IfAbsent bool
}

// SaveSwitches writes values to a repo's file of settings, all or none. Every other line and every comment stays as it is.
func SaveSwitches(repoDir string, switches []SavedSwitch) error {
	path := filepath.Join(repoDir, ConfigName)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // the link must not be replaced by a copy
	}
	file, err := readConfigFile(path)
	if err != nil {
		return err
	}
	for _, saved := range switches {
		if file, err = parseConfig(path, file.with(saved)); err != nil {
			return err
		}
	}
	return renameio.WriteFile(path, file.text, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// with returns the text with one value set.
func (f *configFile) with(saved SavedSwitch) []byte {
	assignment := fmt.Appendf(nil, "%s = %t", saved.Flag.Name, saved.On)
	isOfFlag := func(entry configEntry) bool { return flagSetting(saved.Flag).isCalled(entry.key) }
	if at := slices.IndexFunc(f.entries, isOfFlag); at >= 0 {
		if saved.IfAbsent {
			return f.text
		}
		return slices.Concat(f.text[:f.entries[at].start], assignment, f.text[f.entries[at].end:])
	}

	offset := len(f.text)
	if at := slices.IndexFunc(f.commented, isOfFlag); at >= 0 {
		rest := f.text[f.commented[at].start:]
		offset = f.commented[at].start + cmp.Or(bytes.IndexByte(rest, '\n')+1, len(rest))
	} else if len(f.tables) > 0 {
		offset = 0 // at the end it would belong to the last table
	}
	newline := []byte("\n")
	if bytes.Contains(f.text, []byte("\r\n")) {
		newline = []byte("\r\n")
	}
	if offset > 0 && f.text[offset-1] != '\n' {
		assignment = slices.Concat(newline, assignment)
	}
	return slices.Concat(f.text[:offset], assignment, newline, f.text[offset:])
}
