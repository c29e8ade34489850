package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

var content = bytes.Repeat([]byte("0123456789"), 100)

// A cutter ends its reply after some bytes.
type cutter struct {
	http.ResponseWriter
	left int
}

func (c *cutter) Write(data []byte) (int, error) {
	n, _ := c.ResponseWriter.Write(data[:min(len(data), c.left)])
	if c.left -= n; n < len(data) {
		c.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, nil
}

func send(w http.ResponseWriter, r *http.Request, data []byte) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

// fetch gives the handler the number of each request, from 1.
func fetch(t *testing.T, from storiface.PieceSource, handle func(http.ResponseWriter, *http.Request, int)) (*Reader, []byte, error) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, int(requests.Add(1))) }))
	t.Cleanup(server.Close)
	from.URL, from.Length = server.URL+"/file?signature=secret", int64(len(content))
	if from.Patience == 0 {
		from.Patience = time.Minute
	}
	reader, err := Open(from, 1016)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	got, err := io.ReadAll(reader)
	return reader, got, err
}

func TestACutFetchGoesOnWhereItWas(t *testing.T) {
	for name, test := range map[string]struct {
		checked, ignoresRanges bool
		etag, wantRanges       string
	}{
		"by the ETag":                        {etag: `"1"`, wantRanges: "[ bytes=400- bytes=800-]"},
		"by the CID that will be checked":    {checked: true, wantRanges: "[ bytes=400- bytes=800-]"},
		"from the start if nothing can tell": {wantRanges: "[  ]"},
		"from a server without ranges":       {checked: true, ignoresRanges: true, wantRanges: "[ bytes=400- bytes=400-]"},
	} {
		ranges := make(chan string, 10)
		_, got, err := fetch(t, storiface.PieceSource{Checked: test.checked}, func(w http.ResponseWriter, r *http.Request, request int) {
			ranges <- r.Header.Get("Range")
			if w.Header().Set("ETag", test.etag); test.ignoresRanges {
				r.Header.Del("Range")
			}
			if request < 3 {
				w = &cutter{w, 400}
			}
			send(w, r, content)
		})
		if asked := fmt.Sprint([]string{<-ranges, <-ranges, <-ranges}); err != nil || !bytes.Equal(got, append(content, make([]byte, 16)...)) || asked != test.wantRanges {
			t.Errorf("%s: got %d bytes and %v, after asking for %s", name, len(got), err, asked)
		}
	}
}

func TestAnOutageIsWaitedOut(t *testing.T) {
	_, got, err := fetch(t, storiface.PieceSource{}, func(w http.ResponseWriter, r *http.Request, request int) {
		if request < 3 {
			w.WriteHeader([]int{http.StatusServiceUnavailable, http.StatusTooManyRequests}[request-1])
			return
		}
		send(w, r, content)
	})
	if err != nil || !bytes.HasPrefix(got, content) {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
}

func TestAWrongSourceIsNamedWithoutItsSecret(t *testing.T) {
	changing := func(etag bool) func(http.ResponseWriter, *http.Request, int) {
		return func(w http.ResponseWriter, r *http.Request, request int) {
			if etag {
				w.Header().Set("ETag", fmt.Sprintf(`"%d"`, min(request, 2)))
			}
			if request == 1 {
				send(&cutter{w, 400}, r, content)
			}
			send(w, r, bytes.Repeat([]byte("x"), len(content)))
		}
	}
	unannounced := func(length int) func(http.ResponseWriter, *http.Request, int) {
		return func(w http.ResponseWriter, _ *http.Request, _ int) {
			w.(http.Flusher).Flush()
			_, _ = w.Write(make([]byte, length))
		}
	}
	for _, test := range []struct {
		want     string
		patience time.Duration
		handle   func(http.ResponseWriter, *http.Request, int)
	}{
		{"answered 404", 0, func(w http.ResponseWriter, r *http.Request, _ int) { http.NotFound(w, r) }},
		{"has 10 bytes, not the stated 1000", 0, func(w http.ResponseWriter, r *http.Request, _ int) { send(w, r, content[:10]) }},
		{"has 10 bytes, not the stated 1000", 0, unannounced(10)},
		{"more than the stated 1000", 0, unannounced(1001)},
		{"changed while it was fetched", 0, changing(true)},
		{"changed while it was fetched", 0, changing(false)},
		{"no progress for", time.Millisecond, func(_ http.ResponseWriter, r *http.Request, _ int) { <-r.Context().Done() }},
		{"state the piece's CID", 200 * time.Millisecond, func(w http.ResponseWriter, r *http.Request, _ int) { send(&cutter{w, 400}, r, content) }},
		{"ignores Range", 200 * time.Millisecond, func(w http.ResponseWriter, r *http.Request, _ int) {
			w.Header().Set("ETag", `"1"`)
			r.Header.Del("Range")
			send(&cutter{w, 400}, r, content)
		}},
		{"redirects", 0, func(w http.ResponseWriter, r *http.Request, _ int) {
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
		}},
	} {
		reader, _, err := fetch(t, storiface.PieceSource{Patience: test.patience}, test.handle)
		failure, _ := errors.AsType[*storiface.CallError](reader.Failure())
		if err == nil || failure == nil || !failure.BadSource || !strings.Contains(failure.Message, test.want) || strings.Contains(failure.Message, "secret") {
			t.Errorf("want %q, got %v and the failure %+v", test.want, err, failure)
		}
	}
}

func TestHeadersDoNotFollowARedirectToAnotherServer(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if shown := fmt.Sprint(r.Header); strings.Contains(shown, "secret") {
			t.Errorf("the other server was shown %s", shown)
		}
		send(w, r, content)
	}))
	defer other.Close()
	from := storiface.PieceSource{Headers: []storiface.LocationHeader{{Key: "X-Api-Key", Value: "secret"}}}
	_, _, err := fetch(t, from, func(w http.ResponseWriter, r *http.Request, _ int) {
		if r.Header.Get("X-Api-Key") != "secret" {
			t.Error("the first server was not shown the header")
		}
		http.Redirect(w, r, other.URL, http.StatusFound)
	})
	if err != nil {
		t.Error(err)
	}
}
