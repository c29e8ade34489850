package rpc

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/google/uuid"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/timing"
)

var log = logging.Logger("api")

const (
	pushRoute = "/rpc/streams/v0/push/"
	// streamWait is how long a stream and its call wait for each other.
	streamWait   = 30 * time.Second
	crowdedPause = time.Second
	maxOffers    = 16
)

// A streamRef is how an io.Reader travels in a call.
type streamRef struct {
	Type string
	Info string
}

const (
	streamOfZeros = "null" // Info is their number
	streamAtURL   = "http"
	streamPushed  = "push" // Info is the ID under which the sender offers it
)

func refTo(data io.Reader) streamRef {
	if count, ok := piece.ZeroCount(data); ok || data == nil {
		return streamRef{streamOfZeros, strconv.FormatInt(count, 10)}
	}
	return streamRef{streamPushed, uuid.NewString()}
}

// push offers data to a peer, until it is taken, stop is called or ctx ends.
func push(ctx context.Context, peer Peer, ref streamRef, data io.Reader) (stop func()) {
	if ref.Type != streamPushed {
		return func() {}
	}
	ctx, stop = context.WithCancel(ctx)
	go func() {
		defer stop()
		// The receiver fails its call over a missing stream, so this is only a detail.
		if err := offer(ctx, peer.url(pushRoute+ref.Info), data); err != nil {
			log.Debugw("stream not delivered", "peer", peer.Host, "error", innermost(err))
		}
	}()
	return stop
}

// offer holds a HEAD until the receiver wants the data, declines it or hands it on.
func offer(ctx context.Context, url string, data io.Reader) error {
	for range maxOffers {
		response, err := exchange(ctx, http.MethodHead, url, http.NoBody)
		if err != nil {
			return err
		}
		switch response.StatusCode {
		case http.StatusFound:
			next, err := response.Location()
			if err != nil {
				return err
			}
			if response.TLS != nil && next.Scheme != "https" {
				return fmt.Errorf("handed on to %s, which does not use TLS", next.Host)
			}
			url = next.String()
		case http.StatusTooManyRequests:
			// Strangers fill the places for early senders. Once our call is there, we need none.
			if !timing.Pause(ctx, crowdedPause) {
				return ctx.Err()
			}
		case http.StatusNoContent:
			return nil
		case http.StatusOK:
			// The caller owns data, so net/http must not find its Close.
			_, err := exchange(ctx, http.MethodPost, url, io.NopCloser(data))
			return err
		default:
			return fmt.Errorf("the receiver answered %s", response.Status)
		}
	}
	return fmt.Errorf("not taken after %d offers", maxOffers)
}

// exchange returns a response whose body is closed.
func exchange(ctx context.Context, method, url string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/octet-stream")
	response, err := direct.Do(request)
	if err != nil {
		return nil, err
	}
	return response, response.Body.Close()
}
