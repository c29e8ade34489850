package paths

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sealyard/sealyard/storiface"
)

// Hosts that name one path ID are taken to share a mount. Two boxes that were
// cloned from one image do too, each for a disk of its own. A probe tells the two apart.

// ErrClone refuses a directory whose path ID is that of another disk.
var ErrClone = errors.New("it is a clone")

// otherHosts lists the URLs of a path that were attached before this host's, newest first.
func (l *Local) otherHosts(ctx context.Context, p *localPath) []string {
	info, _ := l.peers.Index.StorageInfo(ctx, p.id) // a path that is not attached has none
	return info.URLs[slices.Index(info.URLs, l.url)+1:]
}

// checkNotClone passes in doubt: on a disk that is read-only, and beside hosts that are silent or stock.
func (l *Local) checkNotClone(ctx context.Context, p *localPath, hosts []string) error {
	answer, answered := l.probe(ctx, p, storiface.FTNone, p.id, hosts)
	if !answered || answer.seen {
		return nil
	}
	return fmt.Errorf("%s cannot be path %s: %w of the directory that %s has under that ID; give one of them another ID in its %s",
		p.dir, p.id, ErrClone, strings.TrimSuffix(answer.host, "/remote"), pathConfigName)
}
