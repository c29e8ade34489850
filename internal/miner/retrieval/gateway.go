package retrieval

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/gorilla/mux"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/pieces"
	"github.com/sealyard/sealyard/internal/proof/piece"
)

const (
	// maxReaders bounds the gateway's memory and open files.
	maxReaders = 256
	// lookAgain is the wait for a piece whose time nobody can tell.
	lookAgain = time.Minute
	// findTimeout is for the hosts that are asked whether they have a piece.
	findTimeout = 20 * time.Second
)

// Gateway serves api.GatewayRoute, as the Piece Gateway specification of IPFS describes it.
func (f *Finder) Gateway() http.Handler {
	readers := semaphore.NewWeighted(maxReaders)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		wanted, err := piece.ParseCID(strings.TrimPrefix(r.URL.Path, api.GatewayRoute))
		switch {
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			api.WriteError(w, http.StatusMethodNotAllowed, errors.New("a piece can only be read"))
			return
		case err != nil:
			api.WriteError(w, http.StatusBadRequest, err)
			return
		case !readers.TryAcquire(1):
			comeBack(w, http.StatusTooManyRequests, shortestWait, fmt.Errorf("%d pieces are being read, which is the limit", maxReaders))
			return
		}
		defer readers.Release(1)

		ctx, cancel := context.WithTimeout(r.Context(), findTimeout)
		defer cancel()
		found, err := f.open(ctx, wanted)
		if err != nil {
			f.refuse(w, r, err)
			return
		}
		w.Header().Set("Etag", strconv.Quote(fmt.Sprint(wanted, "-", found.length)))
		w.Header().Set("Cache-Control", "public, max-age=29030400, immutable")
		w.Header().Set("Content-Disposition", "attachment; filename="+strconv.Quote(wanted.String()))
		serve(w, r, found)
	})
}

// refuse tells a client nothing of the cluster's hosts. The log has the cause.
func (f *Finder) refuse(w http.ResponseWriter, r *http.Request, err error) {
	notReady, later := errors.AsType[notReadyError](err)
	switch {
	case errors.Is(err, pieces.ErrNoPiece):
		api.WriteError(w, http.StatusNotFound, err)
	case !later:
		log.Warnw("a piece cannot be served", "url", r.URL.Path, "error", err)
		api.WriteError(w, http.StatusInternalServerError, errors.New("the piece cannot be read: the miner's log says why"))
	case notReady.sealed == nil:
		log.Infow("a piece cannot be served yet", "url", r.URL.Path, "reason", err)
		comeBack(w, http.StatusServiceUnavailable, lookAgain, errors.New("the piece cannot be read yet"))
	case r.Method == http.MethodHead: // which must not cost hours of work
		comeBack(w, http.StatusServiceUnavailable, f.expectedWait(r.Context(), notReady.sealed.Number, time.Now()), err)
	default:
		began, err := f.unseal(notReady.sealed, true)
		if wait := f.expectedWait(r.Context(), notReady.sealed.Number, began); err == nil {
			comeBack(w, http.StatusServiceUnavailable, wait, errors.New(beingUnsealed(notReady.sealed)))
		} else if errors.Is(err, errBusy) {
			comeBack(w, http.StatusTooManyRequests, max(wait/maxUnsealings, shortestWait), err)
		} else {
			f.refuse(w, r, err)
		}
	}
}

func comeBack(w http.ResponseWriter, status int, after time.Duration, reason error) {
	w.Header().Set("Retry-After", strconv.Itoa(int(after.Round(time.Second)/time.Second)))
	api.WriteError(w, status, reason)
}

// SectorHandler serves api.PieceRoute, which names a piece by its place in a sector, and unseals nothing.
func (f *Finder) SectorHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		found, err := f.openAt(r.Context(), mux.Vars(r)["number"], mux.Vars(r)["index"])
		if err != nil {
			api.WriteError(w, http.StatusNotFound, err)
			return
		}
		serve(w, r, found)
	})
}

func (f *Finder) openAt(ctx context.Context, numberText, indexText string) (content, error) {
	number, numberErr := strconv.ParseUint(numberText, 10, 63)
	index, indexErr := strconv.Atoi(indexText)
	if err := errors.Join(numberErr, indexErr); err != nil {
		return content{}, err
	}
	view, err := f.Sectors.View(abi.SectorNumber(number))
	if err != nil {
		return content{}, err
	}
	files := view.DataPieces()
	if index < 0 || index >= len(files) {
		return content{}, fmt.Errorf("sector %d has no piece %d: it holds %d, counted from 0", number, index, len(files))
	}
	return f.openIn(ctx, view, files[index])
}
