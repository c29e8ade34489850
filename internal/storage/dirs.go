package storage

import "github.com/sealyard/sealyard/storiface"

// Dirs gives the directory of each of the host's paths.
func (l *Local) Dirs() map[storiface.PathID]string {
	dirs := map[storiface.PathID]string{}
	for _, path := range l.Paths() {
		dirs[path.ID] = path.LocalPath
	}
	return dirs
}

// DefaultWeight is that of a new repo's own path.
const DefaultWeight = 10
