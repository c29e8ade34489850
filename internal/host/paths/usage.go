package paths

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// usage has a tally for each directory of a path that can grow without bound.
type usage struct {
	// files has the types' directories and that of the uploads.
	files, trash []*tally
}

func newUsage(p *localPath) (u usage) {
	u.files = append(u.files, newTally(filepath.Join(p.dir, uploadDir), measureFile))
	for _, fileType := range storiface.FTAll.Each() {
		u.files = append(u.files, newTally(filepath.Join(p.dir, fileType.String()), measureFile))
		u.trash = append(u.trash, newTally(p.trashOf(fileType), func(name string) (int64, time.Time) {
			if t, ours := p.parseTrashed(fileType, filepath.Base(name)); ours && !absent(name) {
				return t.Bytes, t.Deleted
			}
			return 0, time.Time{}
		}))
	}
	return u
}

// measureFile leaves out the staging directory, whose files are still growing.
func measureFile(name string) (int64, time.Time) {
	if filepath.Base(name) == sectorfile.StagingDir {
		return 0, time.Time{}
	}
	info, err := os.Lstat(name)
	if err != nil {
		return 0, time.Time{}
	}
	return diskUsage(name), info.ModTime()
}

// noteChanged tells the tallies of files that this host has made, changed or deleted.
func (p *localPath) noteChanged(names ...string) {
	tallies := p.usage.trash
	if p.config().MaxStorage > 0 {
		tallies = slices.Concat(tallies, p.usage.files)
	}
	for _, name := range names {
		if at := slices.IndexFunc(tallies, func(t *tally) bool { return t.dir == filepath.Dir(name) }); at >= 0 {
			tallies[at].update(filepath.Base(name))
		}
	}
}

// usedBytes is what counts towards MaxStorage, apart from the trash.
func (p *localPath) usedBytes() (bytes int64, complete bool) {
	for _, r := range p.reserved() {
		p.noteChanged(r.target)
	}
	// The staged files come first, so that one which gets Lotus's name meanwhile counts twice rather than not at all.
	for _, fileType := range storiface.FTAll.Each() {
		dir := filepath.Join(p.dir, fileType.String(), sectorfile.StagingDir)
		names, _ := listNames(dir, -1) // what cannot be listed cannot be counted
		for _, name := range names {
			if name != trashDir {
				bytes += diskUsage(filepath.Join(dir, name))
			}
		}
	}
	named, complete := sumOf(p.usage.files)
	return bytes + named, complete
}

func (p *localPath) trashBytes() int64 {
	bytes, _ := sumOf(p.usage.trash) // too little only understates the free space
	return bytes
}

func sumOf(tallies []*tally) (total int64, complete bool) {
	complete = true
	for _, t := range tallies {
		bytes, counted := t.bytes()
		total, complete = total+bytes, complete && counted
	}
	return total, complete
}

func (u usage) distrust() {
	for _, t := range slices.Concat(u.files, u.trash) {
		t.distrust()
	}
}
