package transfer

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// A pipedResponse writes its body to a connection that has no buffer.
type pipedResponse struct {
	http.ResponseWriter
	net.Conn
}

func (r pipedResponse) Write(data []byte) (int, error) { return r.Conn.Write(data) }

func TestAReaderMayBeSlowButNotStandStillFor15Minutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pause, reads = 14 * time.Minute, 3
		server, client := net.Pipe()
		go func() {
			for range reads {
				time.Sleep(pause)
				_, _ = io.CopyN(io.Discard, client, 1)
			}
		}()
		defer time.AfterFunc(24*time.Hour, func() { _ = client.Close() }).Stop()

		s, start := newPlainSender(pipedResponse{httptest.NewRecorder(), server}, "text/plain"), time.Now()
		var err error
		for err == nil {
			_, err = s.Write([]byte{1})
		}
		if took := time.Since(start); s.sent != reads || !errors.Is(err, os.ErrDeadlineExceeded) || took != reads*pause+15*time.Minute {
			t.Errorf("sent %d bytes, and got %v after %s", s.sent, err, took)
		}
	})
}
