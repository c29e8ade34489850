package transfer

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

const (
	// ProbeRoute is where, under /remote, a host asks another whether it sees a file that has just been made on a path.
	ProbeRoute = "/probe/"
	// ProbeLimit is how long a silent host delays the attaching or detaching of a path.
	ProbeLimit = 3 * time.Second
)

// SeesProbe asks a host for a probe on one of its paths: in a type's directory, or with FTNone in the root.
// The type is part of the route, so that a host which knows only probes of the root cannot answer for the wrong place.
func (p Peers) SeesProbe(ctx context.Context, host string, id storiface.PathID, fileType storiface.SectorFileType, nonce string) (seen bool, err error) {
	address := strings.TrimSuffix(host, "/") + ProbeRoute + url.PathEscape(string(id)) + "/" + nonce
	if fileType != storiface.FTNone {
		address += "/" + fileType.String()
	}
	body, err := p.request(ctx, http.MethodGet, address, "")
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
	body, err := p.request(ctx, http.MethodGet, strings.TrimSuffix(host, "/")+"/stat/"+url.PathEscape(string(id)), "")
	return err == nil && body.Close() == nil
}
