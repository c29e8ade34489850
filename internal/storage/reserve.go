package storage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// ErrNoSpace means that no path may take a file, or that none has room for it.
var ErrNoSpace = errors.New("no space")

// A reservation keeps room for a file while it is written.
type reservation struct {
	path *localPath
	// target is where the file grows.
	target string
	size   int64
}

// A spaceRequest asks for room for one file.
type spaceRequest struct {
	file       sectorFile
	sectorSize abi.SectorSize
	kind       storiface.PathType
	// A download is staged, and must go where one of its sources may send it.
	download bool
	accepts  func(storiface.PathConfig) bool
}

func (q spaceRequest) size() int64 { return q.file.fileType.Space(q.sectorSize, q.kind) }

func (q spaceRequest) allows(config storiface.PathConfig) bool {
	return config.Serves(q.kind) && config.Allows(q.file.fileType, q.file.sector.Miner) && (q.accepts == nil || q.accepts(config))
}

// reserve takes room on the best path, and makes the directory for the file.
func (l *Local) reserve(request spaceRequest) (*reservation, error) {
	l.allocating.Lock()
	defer l.allocating.Unlock()
	p, err := l.choosePath(request)
	if err != nil {
		return nil, err
	}
	r := &reservation{path: p, target: request.file.in(p.dir), size: request.size()}
	if request.download {
		r.target = request.file.stagedIn(p.dir, l.owner)
	}
	if err := os.MkdirAll(filepath.Dir(r.target), 0o755); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reservations[r] = struct{}{}
	return r, nil
}

func (l *Local) choosePath(request spaceRequest) (*localPath, error) {
	var best *localPath
	var bestScore float64
	var mostFree int64 = -1
	reason := fmt.Sprintf("no %s path of this host may take it", request.kind)
	for _, p := range l.mounted() {
		config := p.config()
		if !request.allows(config) {
			continue
		}
		stat, err := p.stat()
		switch {
		case err != nil:
			if mostFree < 0 {
				reason = err.Error()
			}
		case stat.Available < request.size():
			mostFree = max(mostFree, stat.Available)
			reason = fmt.Sprintf("it needs %s, and the emptiest %s path has %s", units.Bytes(request.size()), request.kind, units.Bytes(mostFree))
		case best == nil || score(stat, config.Weight) > bestScore:
			best, bestScore = p, score(stat, config.Weight)
		}
	}
	if best == nil {
		return nil, fmt.Errorf("%w for %s: %s", ErrNoSpace, request.file, reason)
	}
	return best, nil
}

// free may be called more than once.
func (r *reservation) free() {
	r.path.mu.Lock()
	defer r.path.mu.Unlock()
	delete(r.path.reservations, r)
}
