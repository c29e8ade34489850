package transfer

import (
	"bytes"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

type instantPeer int

func (size instantPeer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(make([]byte, size)))}, nil
}

func TestAPacedTransferKeepsItsRateAndNeverLooksStalled(t *testing.T) {
	for _, rate := range []float64{1000, 1e6} {
		synctest.Test(t, func(t *testing.T) {
			const size = 4e6
			began := time.Now()
			body, err := Peers{Transport: instantPeer(size)}.AtMost(rate).request(t.Context(), http.MethodGet, "http://peer/", "")
			if err != nil {
				t.Fatal(err)
			}
			defer body.Close()
			err = body.readFull(make([]byte, size))
			if took, want := time.Since(began).Seconds(), size/rate; err != nil || took < want-0.1 || took > want*1.01 {
				t.Errorf("at %v bytes a second, took %v s: %v", rate, took, err)
			}
		})
	}
}
