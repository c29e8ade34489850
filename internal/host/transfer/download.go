package transfer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

// OutsideTransport trusts the system's authorities rather than the cluster's, and heeds its proxy.
var OutsideTransport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true, DisableKeepAlives: true,
	TLSNextProto: map[string]func(string, *tls.Conn) http.RoundTripper{}, // HTTP/2 may send neither a length nor chunks
}

// Download writes a file from outside the cluster to target. The location gets its own headers, and never our token.
func (p Peers) Download(ctx context.Context, location storiface.SectorLocation, file sectorfile.ID, size abi.SectorSize, target string) error {
	outside := Peers{Header: http.Header{}, Transport: OutsideTransport, Received: p.Received}
	if parsed, err := url.Parse(location.URL); err == nil && parsed.User != nil {
		password, _ := parsed.User.Password()
		(&http.Request{Header: outside.Header}).SetBasicAuth(parsed.User.Username(), password)
	}
	for _, header := range location.Headers {
		outside.Header.Add(header.Key, header.Value)
	}
	body, err := outside.request(ctx, http.MethodGet, location.URL, "")
	if err != nil {
		return err
	}
	defer body.Close()
	if err := outside.save(ctx, body, file, downloadLimit(file.Type, size), target, sectorfile.IsCacheFile); err != nil {
		return err
	}
	return checkShape(file, size, target)
}

// checkShape refuses what cannot be that file of a sector of this size.
func checkShape(file sectorfile.ID, size abi.SectorSize, name string) error {
	switch file.Type {
	case storiface.FTUnsealed:
		_, err := piece.Holds(name, size, 0, 0)
		return err
	case storiface.FTSealed, storiface.FTUpdate:
		info, err := os.Stat(name)
		if err == nil && info.Size() != int64(size) {
			err = fmt.Errorf("it has %d bytes, and a sector of %s has %d", info.Size(), size.ShortString(), size)
		}
		return err
	}
	m, err := manifestOf(file, name)
	if err == nil && m.ownSize() == 0 {
		err = errors.New("it is empty")
	}
	return err
}
