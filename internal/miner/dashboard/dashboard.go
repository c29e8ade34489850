// Package dashboard is the miner's dashboard. Pages are rendered on the server, a
// screenful at a time, so their size does not grow with the fleet; a small
// script fetches the open page again every two seconds.
//
// It works nothing out by itself: its figures come from the methods that the commands call.
package dashboard

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/gorilla/mux"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
)

var log = logging.Logger("miner")

// Root is the route under which everything is served.
const Root = "/dashboard/"

// Nothing inline may run, nothing comes from elsewhere, and no other page may frame this one.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

var (
	//go:embed static
	static embed.FS
	//go:embed templates
	templateFiles embed.FS
)

// templates are parsed on first use, since every command of the miner's links this package.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(formats).ParseFS(templateFiles, "templates/*"))
})

// A Cluster is what the dashboard shows and steers.
type Cluster struct {
	// Miner has the handlers themselves, which check no permission.
	Miner   *api.Miner
	Actor   abi.ActorID
	Store   Store
	Sectors Sectors
	// PiecesBefore gives the From of the page of pieces before a query's.
	PiecesBefore func(context.Context, api.PieceQuery) (string, error)
}

// Store is the miner's database.
type Store interface {
	Notes
	RecentAttempts(ctx context.Context, workers []string, since time.Time, limit int) ([]sector.Attempt, error)
}

// Sectors finds sectors by their state, of which "" is any.
type Sectors interface {
	Census() map[api.SectorState]int
	InState(state api.SectorState, from abi.SectorNumber, limit int) []abi.SectorNumber
	InStateBefore(state api.SectorState, number abi.SectorNumber, limit int) []abi.SectorNumber
}

type dashboard struct{ Cluster }

// Handler serves Root. It admits nobody who has not signed in or shown a token.
func Handler(cluster Cluster, secret []byte, verify api.Verifier) http.Handler {
	d := &dashboard{cluster}
	inside, reading := mux.NewRouter(), []string{http.MethodGet, http.MethodHead}
	inside.PathPrefix(Root + "static/").Methods(reading...).Handler(http.StripPrefix(Root, http.FileServerFS(static)))
	for path, page := range map[string]http.Handler{
		"":                 d.page("overview", d.overview),
		"workers":          d.page("workers", d.workers),
		"worker":           d.page("worker", d.worker),
		"storage":          d.page("storage", d.storage),
		"queue":            d.page("queue", d.queue),
		"timeline":         d.page("timeline", d.timeline),
		"pieces":           d.page("pieces", d.pieces),
		"sectors":          d.page("sectors", d.sectors),
		"sectors/{number}": d.page("sector", d.sector),
	} {
		inside.Handle(Root+path, page).Methods(reading...)
	}
	inside.HandleFunc(Root+"do/{action}", d.act).Methods(http.MethodPost)

	guarded := http.NewCrossOriginProtection().Handler(newAuthenticator(secret, verify, cluster.Store).guard(inside))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, r)
	})
}

// A frame is what every template is given.
type frame struct {
	Name  string
	Admin bool
	// Here is the page's own address, to which an action returns. Live is unset for the answer to an action.
	Here string
	Live bool
	// Warnings concern the whole miner, and head every page.
	Warnings []string
	Data     any
}

// A requestError is a mistake in the request, as opposed to a fault of the miner's.
type requestError struct{ error }

func (d *dashboard) page(name string, load func(*http.Request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, err := load(r)
		if _, theirs := errors.AsType[requestError](err); theirs {
			d.render(w, r, http.StatusNotFound, "problem", err)
		} else if err != nil {
			d.render(w, r, http.StatusServiceUnavailable, "problem", err)
		} else {
			d.render(w, r, http.StatusOK, name, data)
		}
	})
}

func (d *dashboard) render(w http.ResponseWriter, r *http.Request, status int, name string, data any) {
	whole, _ := d.Miner.MinerStatus(r.Context()) // the page may be the one that tells of the failure
	f := frame{Name: name, Admin: isAdmin(r.Context()), Here: r.URL.RequestURI(), Live: true, Warnings: whole.Warnings, Data: data}
	if r.Method == http.MethodPost {
		f.Here, f.Live = wayBack(r), false
	}
	writePage(w, status, name, f)
}

func writePage(w http.ResponseWriter, status int, name string, data any) {
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, name+".html", data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // the visitor may have gone
}
