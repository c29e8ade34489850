package worker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/metrics"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// newServer serves the worker's API, and remote as its /remote routes.
func (w *worker) newServer(owner api.Endpoint, remote http.Handler) *api.Server {
	tokens := newTokenCache(owner.Token, owner.Host(), w.miner.control.AuthVerify)
	server := api.NewServer(w.api(), tokens.verify)
	server.Handle("DELETE /remote/", w.keepLastCopies(remote), api.RoleWorker, api.RoleDispatch)
	server.Handle("/remote/", remote, api.RoleWorker, api.RoleDispatch)
	server.Handle(metrics.Route, w.metrics.Handler(w.config.Name, answer(w.report), w.local.Traffic), api.RoleRead)
	return server
}

var errLastCopy = errors.New("a worker's token may delete a file only while another daemon has a copy")

// keepLastCopies lets another worker delete only what a move leaves behind.
func (w *worker) keepLastCopies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if api.Caller(r.Context()) == api.RoleWorker {
			if err := w.checkSpare(r); err != nil {
				api.WriteError(reply, http.StatusForbidden, err)
				return
			}
		}
		next.ServeHTTP(reply, r)
	})
}

// checkSpare returns nil if a DELETE would leave a copy of its file.
func (w *worker) checkSpare(r *http.Request) error {
	if transfer.IsPrivilegedDelete(r) {
		return errors.New("a worker's token may delete only listed copies, and not past the trash")
	}
	dir, name := path.Split(r.URL.Path)
	fileType, typeErr := storiface.ParseFileType(path.Base(dir))
	sector, sectorErr := storiface.ParseSectorName(name)
	if err := errors.Join(typeErr, sectorErr); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), askTimeout)
	defer cancel()
	copies, err := w.miner.control.StorageFindSector(ctx, sector, fileType, 0, false)
	if err != nil {
		return fmt.Errorf("%w: %w", errLastCopy, err)
	}
	own, kept := w.local.Dirs(), strings.Split(r.URL.Query().Get("keep"), ".")
	for _, location := range copies {
		if _, here := own[location.ID]; !here || slices.Contains(kept, string(location.ID)) {
			return nil
		}
	}
	return errLastCopy
}
