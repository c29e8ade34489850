package transfer

import (
	"cmp"
	"context"
	"io"
	"net/http"

	"golang.org/x/time/rate"

	"github.com/sealyard/sealyard/api"
)

// pacesPerSecond bounds one read to a small part of a second, so that a slow transfer never looks stalled.
const pacesPerSecond = 20

// AtMost returns peers whose replies together bring no more than so many bytes a second. Zero means no limit.
func (p Peers) AtMost(bytesPerSecond float64) Peers {
	if bytesPerSecond > 0 {
		burst := int(min(max(bytesPerSecond/pacesPerSecond, 1), blockSize))
		p.Transport = pacedTransport{cmp.Or(p.Transport, api.Transport()), rate.NewLimiter(rate.Limit(bytesPerSecond), burst)}
	}
	return p
}

type pacedTransport struct {
	http.RoundTripper
	limiter *rate.Limiter
}

func (t pacedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = pacedBody{response.Body, request.Context(), t.limiter}
	}
	return response, err
}

type pacedBody struct {
	io.ReadCloser
	ctx     context.Context
	limiter *rate.Limiter
}

func (b pacedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer[:min(len(buffer), b.limiter.Burst())])
	return n, cmp.Or(b.limiter.WaitN(b.ctx, n), err)
}
