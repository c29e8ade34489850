package storage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/gorilla/mux"

	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

var errNotHeld = errors.New("this host does not hold")

// Handler serves the /remote routes. The caller checks tokens.
func (l *Local) Handler() http.Handler {
	router := mux.NewRouter()
	router.HandleFunc("/remote/stat/{id}", l.serveStat).Methods(http.MethodGet)
	router.HandleFunc("/remote"+probeRoute+"{id}/{nonce:[0-9a-f-]{36}}", l.serveProbe).Methods(http.MethodGet)
	router.Handle("/remote/{type:unsealed}/{sector}/{proof}/allocated/{offset}/{size}", fileHandler(l.serveAllocated)).Methods(http.MethodGet)
	router.Handle("/remote"+postRoute, serveProof[PoStRequest](l)).Methods(http.MethodPost)
	router.Handle("/remote"+porepRoute, serveProof[PoRepRequest](l)).Methods(http.MethodPost)
	router.Handle("/remote/{type}/{sector}", fileHandler(l.serveCopy)).Methods(http.MethodGet).
		Queries("send", "{send:"+sendManifest+"|"+sendDigests+"|"+sendBlocks+"}")
	router.Handle("/remote/{type}/{sector}", fileHandler(l.serveFile)).Methods(http.MethodGet)
	router.Handle("/remote/{type}/{sector}", fileHandler(l.serveDelete)).Methods(http.MethodDelete)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { router.ServeHTTP(meter{w, &l.served}, r) })
}

// A fileHandler answers a request about the file that its URL names. It returns
// an error only before it has written anything. As in Lotus, any is a 500.
type fileHandler func(http.ResponseWriter, *http.Request, sectorFile) error

func (handle fileHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fileType, typeErr := storiface.ParseFileType(mux.Vars(r)["type"])
	sector, sectorErr := storiface.ParseSectorName(mux.Vars(r)["sector"])
	err := joinErrors(typeErr, sectorErr)
	if err == nil {
		err = handle(w, r, sectorFile{sector, fileType})
	}
	if errors.Is(err, errAbsent) {
		w.Header().Set(absentField, "1")
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (l *Local) serveStat(w http.ResponseWriter, r *http.Request) {
	p := l.path(storiface.PathID(mux.Vars(r)["id"]))
	if p == nil {
		http.Error(w, "this host has no such path", http.StatusNotFound)
		return
	}
	stat, _, err := l.measure(p)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(stat) // fails only if the client has gone
}

// locate finds this host's declared copy of a file, a primary one if it has that.
func (l *Local) locate(ctx context.Context, file sectorFile) (*localPath, error) {
	copies, err := l.peers.copies(ctx, file)
	if err != nil {
		return nil, err
	}
	var own []storiface.SectorStorageInfo
	for _, c := range copies {
		if l.path(c.ID) != nil {
			own = append(own, c)
		}
	}
	for _, c := range current(own) {
		if p := l.path(c.ID); p != nil && p.checkHolds(file) == nil {
			return p, nil
		}
	}
	return nil, fmt.Errorf("%w %s", errNotHeld, file)
}

func (l *Local) requestedPath(query url.Values) (*localPath, error) {
	if p := l.path(storiface.PathID(query.Get("path"))); p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("this host has no path %.128q", query.Get("path"))
}

func (l *Local) serveFile(w http.ResponseWriter, r *http.Request, file sectorFile) error {
	p, err := l.locate(r.Context(), file)
	if err != nil {
		return err
	}
	p.users.Add(1)
	defer p.users.Add(-1)
	if file.isDir() {
		return sendDirectory(w, r, file.in(p.dir))
	}
	return sendFile(w, r, file.in(p.dir))
}

func sendDirectory(w http.ResponseWriter, r *http.Request, dir string) error {
	if r.Header.Get("Range") != "" {
		return errors.New("a directory has no ranges")
	}
	names, err := cacheEntries(dir)
	if err != nil {
		return err
	}
	out := newSender(w, r, archiveMediaType)
	out.WriteHeader(http.StatusOK)
	out.finish(writeArchive(out, dir, names))
	return nil
}

func sendFile(w http.ResponseWriter, r *http.Request, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	out := newSender(w, r, fileMediaType)
	http.ServeContent(out, r, "", time.Time{}, file)
	out.finish(nil)
	return nil
}

func (l *Local) serveAllocated(w http.ResponseWriter, r *http.Request, file sectorFile) error {
	vars := mux.Vars(r)
	proof, proofErr := strconv.ParseInt(vars["proof"], 10, 64)
	offset, offsetErr := strconv.ParseUint(vars["offset"], 10, 64)
	size, sizeErr := strconv.ParseUint(vars["size"], 10, 64)
	sectorSize, unknownErr := abi.RegisteredSealProof(proof).SectorSize()
	if err := joinErrors(proofErr, offsetErr, sizeErr, unknownErr); err != nil {
		return err
	}
	p, err := l.locate(r.Context(), file)
	if err != nil {
		return err
	}
	held, err := piece.Holds(file.in(p.dir), sectorSize, abi.UnpaddedPieceSize(offset), abi.UnpaddedPieceSize(size))
	if err == nil && !held {
		w.WriteHeader(http.StatusRequestedRangeNotSatisfiable)
	}
	return err
}
