package paths

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/uuid"
	"github.com/gorilla/mux"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// Nothing on a disk tells a shared directory from a copy of it. A probe does: a host
// writes a file with a new name, and asks another whether it sees that file. No host
// can have cached the absence of a name that is new.

const (
	probePrefix = ".sealyard-probe-"
	// maxProbed is how many hosts are asked. One answer is enough.
	maxProbed = 8
)

// A probeAnswer is one host's word on whether it sees a probe.
type probeAnswer struct {
	host string
	seen bool
}

// probeDir is where a path's probes go: its root for FTNone, and otherwise beside a type's signatures.
func (p *localPath) probeDir(fileType storiface.SectorFileType) string {
	if fileType == storiface.FTNone {
		return p.dir
	}
	return filepath.Join(p.dir, fileType.String(), sectorfile.StagingDir)
}

// probe writes a file on p, and asks some hosts whether they see it in the same place on
// the path id. There is no answer on a read-only disk, or from hosts that are silent or stock.
func (l *Local) probe(ctx context.Context, p *localPath, fileType storiface.SectorFileType, id storiface.PathID, hosts []string) (_ probeAnswer, answered bool) {
	if len(hosts) == 0 || p.checkInReach() != nil {
		return probeAnswer{}, false
	}
	nonce := uuid.NewString()
	name := filepath.Join(p.probeDir(fileType), probePrefix+nonce)
	if err := os.WriteFile(name, nil, 0o644); err != nil {
		return probeAnswer{}, false
	}
	defer discard(name)
	if other := l.path(id); other != nil && other.id != p.id {
		seen, err := other.seesProbe(fileType, nonce)
		return probeAnswer{l.url, seen}, err == nil
	}

	ctx, cancel := context.WithTimeout(ctx, transfer.ProbeLimit)
	defer cancel()
	answers := make(chan probeAnswer, maxProbed)
	var asking sync.WaitGroup
	for _, host := range hosts[:min(len(hosts), maxProbed)] {
		asking.Go(func() {
			if seen, err := l.peers.SeesProbe(ctx, host, id, fileType, nonce); err == nil {
				answers <- probeAnswer{host, seen}
				cancel()
			}
		})
	}
	asking.Wait()
	close(answers)
	answer, answered := <-answers
	return answer, answered
}

// seesProbe fails unless the directory is the one that the path uses. A type's directory may be
// a mount of its own, and only the path's signature there tells it from an empty mount point.
func (p *localPath) seesProbe(fileType storiface.SectorFileType, nonce string) (bool, error) {
	if err := p.checkInReach(); err != nil {
		return false, err
	}
	if fileType != storiface.FTNone && !p.isSignedBy(fileType, p.id) {
		return false, fmt.Errorf("path %s has not signed its %s directory", p.id, fileType)
	}
	return !absent(filepath.Join(p.probeDir(fileType), probePrefix+nonce)), nil
}

func (l *Local) serveProbe(w http.ResponseWriter, r *http.Request) {
	seen, err := l.answerProbe(mux.Vars(r))
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(seen) // fails only if the client has gone
}

func (l *Local) answerProbe(route map[string]string) (seen bool, err error) {
	p := l.path(storiface.PathID(route["id"]))
	if p == nil {
		return false, errors.New("this daemon has no such path")
	}
	fileType := storiface.FTNone
	if route["type"] != "" {
		if fileType, err = storiface.ParseFileType(route["type"]); err != nil {
			return false, err
		}
	}
	return p.seesProbe(fileType, route["nonce"])
}
