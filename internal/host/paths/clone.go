package paths

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/gorilla/mux"

	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// Hosts that name one path ID are taken to share a mount. Two boxes that were
// cloned from one image do too, each for a disk of its own. To tell the two apart,
// a host writes a file with a new name, and asks the path's other hosts whether
// they see it. No host can have cached the absence of a name that is new.

const (
	probePrefix = ".sealyard-probe-"
	// maxProbed is how many hosts are asked. One answer is enough.
	maxProbed = 8
)

// ErrClone refuses a directory whose path ID is that of another disk.
var ErrClone = errors.New("it is a clone")

// otherHosts lists the URLs of a path that were attached before this host's, newest first.
func (l *Local) otherHosts(ctx context.Context, p *localPath) []string {
	info, _ := l.peers.Index.StorageInfo(ctx, p.id) // a path that is not attached has none
	return info.URLs[slices.Index(info.URLs, l.url)+1:]
}

// checkNotClone passes in doubt: on a disk that is read-only, and beside hosts that are silent or stock.
func (l *Local) checkNotClone(ctx context.Context, p *localPath, hosts []string) error {
	if len(hosts) == 0 || p.checkMounted() != nil {
		return nil
	}
	nonce := uuid.NewString()
	probe := filepath.Join(p.dir, probePrefix+nonce)
	if os.WriteFile(probe, nil, 0o644) != nil {
		return nil
	}
	defer discard(probe)

	ctx, cancel := context.WithTimeout(ctx, transfer.ProbeLimit)
	defer cancel()
	type answer struct {
		host string
		seen bool
		err  error
	}
	hosts = hosts[:min(len(hosts), maxProbed)]
	answers := make(chan answer, len(hosts))
	for _, host := range hosts {
		go func() {
			seen, err := l.peers.SeesProbe(ctx, host, p.id, nonce)
			answers <- answer{host, seen, err}
		}()
	}
	for range hosts {
		switch a := <-answers; {
		case a.err != nil:
		case a.seen:
			return nil
		default:
			return fmt.Errorf("%s cannot be path %s: %w of the directory that %s has under that ID; give one of them another ID in its %s, and delete its */fetching/path.*",
				p.dir, p.id, ErrClone, strings.TrimSuffix(a.host, "/remote"), pathConfigName)
		}
	}
	return nil
}

func (l *Local) serveProbe(w http.ResponseWriter, r *http.Request) {
	p := l.path(storiface.PathID(mux.Vars(r)["id"]))
	if p == nil || p.checkMounted() != nil {
		http.Error(w, "this host has no such path mounted", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(!absent(filepath.Join(p.dir, probePrefix+mux.Vars(r)["nonce"]))) // fails only if the client has gone
}
