package paths

import (
	"path/filepath"
	"reflect"

	"github.com/sealyard/sealyard/storiface"
)

// knownPathsName, in a repo, has each path's settings as they were last read. A path that is
// away at the next start can then be attached as failing, so that the miner knows what it is missing.
const knownPathsName = "storage.known.json"

// KnownPaths gives the settings that a repo's paths last had, by directory.
func KnownPaths(repo string) map[string]storiface.PathConfig {
	known := map[string]storiface.PathConfig{}
	if err := readJSON(filepath.Join(repo, knownPathsName), &known); err != nil {
		clear(known) // the paths themselves have the same
	}
	return known
}

// rememberPaths only logs a failure, since a full disk must not stop a start.
func (l *Local) rememberPaths() {
	l.editing.Lock()
	defer l.editing.Unlock()
	known := map[string]storiface.PathConfig{}
	for _, p := range l.attachedPaths() {
		known[p.dir] = p.config()
	}
	if reflect.DeepEqual(known, KnownPaths(l.repo)) {
		return
	}
	if err := writeJSON(filepath.Join(l.repo, knownPathsName), known); err != nil {
		log.Warnw("cannot note the paths' settings", "error", err)
	}
}
