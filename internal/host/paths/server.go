package paths

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/gorilla/mux"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

var errNotHeld = errors.New("this daemon does not hold")

// Handler serves the /remote routes. The caller checks tokens.
func (l *Local) Handler() http.Handler {
	router := mux.NewRouter()
	router.HandleFunc("/remote/stat/{id}", l.serveStat).Methods(http.MethodGet)
	router.HandleFunc("/remote"+transfer.ProbeRoute+"{id}/{nonce:[0-9a-f-]{36}}", l.serveProbe).Methods(http.MethodGet)
	router.HandleFunc("/remote"+transfer.ProbeRoute+"{id}/{nonce:[0-9a-f-]{36}}/{type}", l.serveProbe).Methods(http.MethodGet)
	router.Handle("/remote/{type:unsealed}/{sector}/{proof}/allocated/{offset}/{size}", fileHandler(l.serveAllocated)).Methods(http.MethodGet)
	router.Handle("/remote"+postRoute, serveProof[PoStRequest](l)).Methods(http.MethodPost)
	router.Handle("/remote"+porepRoute, serveProof[PoRepRequest](l)).Methods(http.MethodPost)
	router.Handle("/remote/{type}/{sector}", fileHandler(l.serveCopy)).Methods(http.MethodGet).
		Queries("send", "{send:"+transfer.SendManifest+"|"+transfer.SendDigests+"|"+transfer.SendBlocks+"}")
	router.Handle("/remote/{type}/{sector}", fileHandler(l.serveFile)).Methods(http.MethodGet)
	router.Handle("/remote/{type}/{sector}", fileHandler(l.serveDelete)).Methods(http.MethodDelete)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { router.ServeHTTP(meter{w, &l.served}, r) })
}

// A fileHandler answers a request about the file that its URL names. It returns
// an error only before it has written anything. As in Lotus, any is a 500.
type fileHandler func(http.ResponseWriter, *http.Request, sectorfile.ID) error

func (handle fileHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fileType, typeErr := storiface.ParseFileType(mux.Vars(r)["type"])
	sector, sectorErr := storiface.ParseSectorName(mux.Vars(r)["sector"])
	err := oneline.Join(typeErr, sectorErr)
	if err == nil {
		err = handle(w, r, sectorfile.ID{Sector: sector, Type: fileType})
	}
	if errors.Is(err, transfer.ErrAbsent) {
		w.Header().Set(transfer.AbsentField, "1")
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (l *Local) serveStat(w http.ResponseWriter, r *http.Request) {
	p := l.path(storiface.PathID(mux.Vars(r)["id"]))
	if p == nil {
		http.Error(w, "this daemon has no such path", http.StatusNotFound)
		return
	}
	space, err := look(p.mount, hangLimit, func() (space, error) { return l.measure(p) })
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(space.FsStat) // fails only if the client has gone
}

// locate finds this host's declared copy of a file, a primary one if it has that.
func (l *Local) locate(ctx context.Context, file sectorfile.ID) (*localPath, error) {
	copies, err := l.peers.Copies(ctx, file)
	if err != nil {
		return nil, err
	}
	var own []storiface.SectorStorageInfo
	for _, c := range copies {
		if l.path(c.ID) != nil {
			own = append(own, c)
		}
	}
	// A slow path is waited for only if no other has the file.
	for _, limit := range []time.Duration{slowLimit, hangLimit} {
		for _, c := range transfer.CurrentCopies(own) {
			if p := l.path(c.ID); p != nil && p.checkHolds(file, limit) == nil {
				return p, nil
			}
		}
	}
	return nil, fmt.Errorf("%w %s", errNotHeld, file)
}

// OpenUnsealed opens this host's unsealed file of a sector, if that has all of a range.
func (l *Local) OpenUnsealed(ctx context.Context, sector abi.SectorID, sectorSize abi.SectorSize, offset, size abi.PaddedPieceSize) (*os.File, error) {
	file := sectorfile.ID{Sector: sector, Type: storiface.FTUnsealed}
	p, err := l.locate(ctx, file)
	if err != nil {
		return nil, err
	}
	if held, err := piece.Holds(file.In(p.dir), sectorSize, offset.Unpadded(), size.Unpadded()); !held {
		return nil, cmp.Or(err, fmt.Errorf("%w all of %s", errNotHeld, file))
	}
	return os.Open(file.In(p.dir))
}

func (l *Local) requestedPath(query url.Values) (*localPath, error) {
	if p := l.path(storiface.PathID(query.Get("path"))); p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("this daemon has no path %.128q", query.Get("path"))
}

func (l *Local) serveFile(w http.ResponseWriter, r *http.Request, file sectorfile.ID) error {
	p, err := l.locate(r.Context(), file)
	if err != nil {
		return err
	}
	p.users.Add(1)
	defer p.users.Add(-1)
	return transfer.ServeWhole(w, r, file, file.In(p.dir))
}

func (l *Local) serveAllocated(w http.ResponseWriter, r *http.Request, file sectorfile.ID) error {
	vars := mux.Vars(r)
	proof, proofErr := strconv.ParseInt(vars["proof"], 10, 64)
	offset, offsetErr := strconv.ParseUint(vars["offset"], 10, 64)
	size, sizeErr := strconv.ParseUint(vars["size"], 10, 64)
	sectorSize, unknownErr := abi.RegisteredSealProof(proof).SectorSize()
	if err := oneline.Join(proofErr, offsetErr, sizeErr, unknownErr); err != nil {
		return err
	}
	p, err := l.locate(r.Context(), file)
	if err != nil {
		return err
	}
	held, err := piece.Holds(file.In(p.dir), sectorSize, abi.UnpaddedPieceSize(offset), abi.UnpaddedPieceSize(size))
	if err == nil && !held {
		w.WriteHeader(http.StatusRequestedRangeNotSatisfiable)
	}
	return err
}

// serveDelete spares the paths in Lotus's keep=.
func (l *Local) serveDelete(w http.ResponseWriter, r *http.Request, file sectorfile.ID) (err error) {
	query := r.URL.Query()
	var only *localPath
	if query.Has("path") {
		if only, err = l.requestedPath(query); err != nil {
			return err
		}
	}
	var keep []storiface.PathID
	for id := range strings.SplitSeq(query.Get("keep"), ".") {
		keep = append(keep, storiface.PathID(id))
	}
	// A client that leaves must not keep a deleted file in the index.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), transfer.StallLimit)
	defer cancel()
	d, err := l.planDeletion(ctx, file, only, keep)
	if err != nil {
		return err
	}
	switch present, wanted := d.identity(), query.Get("identity"); {
	case !query.Has("identity") || present == "" || present == wanted:
	case wanted == "":
		w.Header().Set(transfer.IdentityField, present)
		return nil
	default:
		return fmt.Errorf("%s has changed since its deletion was asked for", file)
	}
	defer l.tellIndex(ctx, l.reportSpace)
	return d.carryOut(ctx, transfer.Removal{
		Reason:    fmt.Sprintf("%.*s", transfer.MaxReasonLength, cmp.Or(query.Get("reason"), "a peer asked for it")),
		Survivor:  fmt.Sprintf("%.*s", transfer.MaxReasonLength, cmp.Or(query.Get("survivor"), "not stated")),
		SkipTrash: query.Has("now"),
	})
}

func (l *Local) serveCopy(w http.ResponseWriter, r *http.Request, file sectorfile.ID) error {
	p, err := l.requestedPath(r.URL.Query())
	if err != nil {
		return err
	}
	p.users.Add(1)
	defer p.users.Add(-1)
	if err := p.checkHolds(file, hangLimit); err != nil {
		return err
	}
	return transfer.ServeCopy(w, r, file, file.In(p.dir))
}

// A meter counts the bytes of a response.
type meter struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (m meter) Write(data []byte) (int, error) {
	n, err := m.ResponseWriter.Write(data)
	m.sent.Add(int64(n))
	return n, err
}

// Unwrap lets an http.ResponseController reach the connection.
func (m meter) Unwrap() http.ResponseWriter { return m.ResponseWriter }
