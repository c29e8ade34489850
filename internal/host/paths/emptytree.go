package paths

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/proof/emptytree"
	"github.com/sealyard/sealyard/storiface"
)

// EmptyTree is the name of the tree-d that empty sectors share on the path of the task's cache, or empty without a cache.
func (f *Files) EmptyTree() string {
	p := f.paths[storiface.FTCache]
	size, err := f.ref.ProofType.SectorSize()
	if p == nil || err != nil {
		return ""
	}
	return sectorfile.EmptyTreeIn(p.dir, size)
}

// unusedTrees names the shared trees that no cache links to.
func (p *localPath) unusedTrees() (names []string) {
	dir := filepath.Join(p.dir, storiface.FTCache.String(), sectorfile.StagingDir)
	entries, _ := os.ReadDir(dir) // what cannot be listed cannot be deleted
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), sectorfile.EmptyTreePrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && emptytree.Links(info) == 1 {
			names = append(names, filepath.Join(dir, entry.Name()))
		}
	}
	return names
}

// dropUnusedTrees returns the bytes that it has freed. A task that links to
// a tree at this very moment keeps its link, or else writes the tree anew.
func (l *Local) dropUnusedTrees(p *localPath) (bytes int64) {
	for _, name := range p.unusedTrees() {
		if l.permit() == nil {
			bytes += diskUsage(name)
			discard(name)
		}
	}
	return bytes
}
