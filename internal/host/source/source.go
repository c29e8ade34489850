// Package source fetches a piece's bytes from a web server outside the cluster.
//
// A URL or a header may hold a secret, so no error repeats more than the host.
// The cluster's own token is never sent.
package source

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

const (
	maxURLLength = 8 << 10
	maxHeaders   = 32
	maxRedirects = 10
)

var (
	headerName       = regexp.MustCompile(`^[\w!#$%&'*+.^|~-]+$`)
	controlCharacter = regexp.MustCompile(`[\x00-\x08\x0a-\x1f\x7f]`)
)

// A lastingError is a server's answer that asking again will not change.
type lastingError struct{ error }

// IsLasting reports whether a failure is the server's final word, and not an outage.
func IsLasting(err error) bool { return errors.As(err, new(lastingError)) }

// IsURL reports whether a source, as a user has typed it, is meant as a URL and not as a file's name.
func IsURL(text string) bool { return strings.Contains(text, "://") }

// Check refuses what cannot be sent as a request.
func Check(address string, headers []storiface.LocationHeader) error {
	parsed, err := url.Parse(address)
	if err != nil || len(address) > maxURLLength || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return fmt.Errorf("it needs an http or https URL of up to %d bytes", maxURLLength)
	}
	if len(headers) > maxHeaders {
		return fmt.Errorf("%d headers are more than the %d that a download takes", len(headers), maxHeaders)
	}
	for _, header := range headers {
		if !headerName.MatchString(header.Key) || controlCharacter.MatchString(header.Value) || len(header.Key)+len(header.Value) > maxURLLength {
			return fmt.Errorf("%.64q is not a header of up to %d bytes on one line", header.Key, maxURLLength)
		}
	}
	return nil
}

// Redact leaves out the parts of a URL that usually hold its secret.
func Redact(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}

// Length asks how long the file is. It requests one byte, since a presigned URL refuses HEAD.
func Length(ctx context.Context, from storiface.PieceSource) (int64, error) {
	response, err := get(ctx, from, http.Header{"Range": {"bytes=0-0"}})
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	switch length := lengthOf(response); {
	case length < 0:
		return 0, lastingError{fmt.Errorf("%s does not say how long the file is: give its size in a list", response.Request.URL.Host)}
	case length == 0:
		return 0, lastingError{errors.New("the file is empty")}
	default:
		return length, nil
	}
}

// lengthOf is that of the whole file, or -1 if the reply does not say.
func lengthOf(response *http.Response) int64 {
	if response.StatusCode == http.StatusOK {
		return response.ContentLength
	}
	_, total, _ := strings.Cut(response.Header.Get("Content-Range"), "/")
	length, err := strconv.ParseUint(total, 10, 63)
	if err != nil {
		return -1
	}
	return int64(length)
}

// get returns a reply with the file, or with a part of it.
func get(ctx context.Context, from storiface.PieceSource, extra http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.URL, http.NoBody)
	if err != nil {
		return nil, lastingError{errors.New("its URL is malformed")}
	}
	for _, header := range from.Headers {
		request.Header.Add(header.Key, header.Value)
	}
	for key, values := range extra {
		request.Header[key] = values
	}
	client := http.Client{Transport: transfer.OutsideTransport, CheckRedirect: keepSecretsFromOthers(from.Headers)}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%s: %w", request.URL.Host, failure.Err)
	}
	status := response.StatusCode
	if status == http.StatusOK || status == http.StatusPartialContent {
		return response, nil
	}
	_ = response.Body.Close() // the status is the failure
	err = fmt.Errorf("%s answered %d %s", response.Request.URL.Host, status, http.StatusText(status))
	if status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests {
		return nil, err
	}
	return nil, lastingError{err}
}

// keepSecretsFromOthers follows a redirect to another server without the piece's headers. net/http drops only those that it knows.
func keepSecretsFromOthers(headers []storiface.LocationHeader) func(*http.Request, []*http.Request) error {
	return func(next *http.Request, earlier []*http.Request) error {
		if len(earlier) >= maxRedirects {
			return lastingError{fmt.Errorf("more than %d redirects", maxRedirects)}
		}
		next.Header.Del("Referer")
		if first := earlier[0].URL; next.URL.Host != first.Host || (first.Scheme == "https" && next.URL.Scheme != "https") {
			for _, header := range headers {
				next.Header.Del(header.Key)
			}
		}
		return nil
	}
}
