package storage

import "github.com/sealyard/sealyard/storiface"

// Readable reports whether a path is attached, and was not failing when it last reported.
func (x *Index) Readable(id storiface.PathID) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	p := x.paths[id]
	return p != nil && p.health.Err == ""
}
