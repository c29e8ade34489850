package transfer

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

const (
	// probeRoute, under /remote, asks whether a host sees a file that another has just made on a path.
	ProbeRoute = "/probe/"
	// ProbeLimit is how long a silent host delays the attaching or detaching of a path.
	ProbeLimit = 3 * time.Second
)

func (p Peers) SeesProbe(ctx context.Context, host string, id storiface.PathID, nonce string) (seen bool, err error) {
	body, err := p.request(ctx, http.MethodGet, strings.TrimSuffix(host, "/")+ProbeRoute+string(id)+"/"+nonce, "")
	if err != nil {
		return false, err
	}
	defer body.Close()
	text, err := ReadAtMost(body, maxErrorText)
	if err == nil {
		err = json.Unmarshal(text, &seen)
	}
	return seen, err
}

// Serves reports whether a host answers for a path just now.
func (p Peers) Serves(ctx context.Context, host string, id storiface.PathID) bool {
	ctx, cancel := context.WithTimeout(ctx, ProbeLimit)
	defer cancel()
	body, err := p.request(ctx, http.MethodGet, strings.TrimSuffix(host, "/")+"/stat/"+string(id), "")
	return err == nil && body.Close() == nil
}
