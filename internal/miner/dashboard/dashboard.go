// Package dashboard is the miner's dashboard. Pages are rendered on the server, a
// screenful at a time, so their size does not grow with the fleet; a small
// script fetches the open page again every two seconds.
package dashboard

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"github.com/gorilla/mux"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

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

// A Cluster is what the dashboard shows and steers.
type Cluster struct {
	// Miner has the handlers themselves, which check no permission.
	Miner   *api.Miner
	History History
	Census  func() map[api.SectorState]int
	InState func(state api.SectorState, from abi.SectorNumber, limit int) []abi.SectorNumber
	Backlog func(context.Context) ([]scheduler.Backlog, error)
	PathsOf func(session uuid.UUID) []storiface.PathID
}

// History is the record of attempts.
type History interface {
	RecentAttempts(ctx context.Context, workers []string, since time.Time, limit int) ([]sector.Attempt, error)
	DoneByHour(ctx context.Context, task storiface.TaskType, hours int) ([]int, error)
}

type dashboard struct {
	Cluster
	templates *template.Template
}

// Handler serves Root. It admits nobody who has not signed in or shown a token.
func Handler(cluster Cluster, secret []byte, verify api.Verifier) http.Handler {
	d := &dashboard{cluster, template.Must(template.New("").Funcs(formats).ParseFS(templateFiles, "templates/*"))}
	inside, reading := mux.NewRouter(), []string{http.MethodGet, http.MethodHead}
	inside.PathPrefix(Root + "static/").Methods(reading...).Handler(http.StripPrefix(Root, http.FileServerFS(static)))
	for path, page := range map[string]http.Handler{
		"":                 d.page("overview", d.overview),
		"workers":          d.page("workers", d.workers),
		"queue":            d.page("queue", d.queue),
		"timeline":         d.page("timeline", d.timeline),
		"pieces":           d.page("pieces", d.pieces),
		"sectors":          d.page("sectors", d.sectors),
		"sectors/{number}": d.page("sector", d.sector),
	} {
		inside.Handle(Root+path, page).Methods(reading...)
	}
	inside.HandleFunc(Root+"do/{action}", d.act).Methods(http.MethodPost)

	guarded := http.NewCrossOriginProtection().Handler(newAuthenticator(secret, verify).guard(inside))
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
	// Here is the page's own address, to which an action returns.
	Here string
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
	var page bytes.Buffer
	whole, _ := d.Miner.MinerStatus(r.Context()) // the page may be the one that tells of the failure
	if err := d.templates.ExecuteTemplate(&page, name+".html", frame{name, isAdmin(r.Context()), r.URL.RequestURI(), whole.Warnings, data}); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // the visitor may have gone
}
