package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/uuid"
	"github.com/gorilla/mux"
)

const maxForm = 16 << 10

// act carries out a form, and sends the visitor back to the page that had it.
func (d *dashboard) act(w http.ResponseWriter, r *http.Request) {
	if !isAdmin(r.Context()) {
		d.render(w, r, http.StatusUnauthorized, "problem", errors.New("missing permission: only an admin may change anything"))
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	err := r.ParseForm()
	if err == nil {
		err = d.carryOut(r.Context(), mux.Vars(r)["action"], r.PostFormValue("target"))
	}
	if err != nil {
		d.render(w, r, http.StatusConflict, "problem", err)
		return
	}
	back := r.PostFormValue("back")
	if !strings.HasPrefix(back, Root) || strings.ContainsAny(back, `\`) {
		back = Root
	}
	http.Redirect(w, r, back, http.StatusSeeOther)
}

func (d *dashboard) carryOut(ctx context.Context, action, target string) error {
	switch action {
	case "cordon", "drain":
		return d.Miner.WorkerCordon(ctx, target, action == "drain")
	case "uncordon":
		return d.Miner.WorkerUncordon(ctx, target)
	case "abort":
		return d.abort(ctx, target)
	case "retry":
		number, err := parseSector(target)
		if err != nil {
			return err
		}
		return d.Miner.SectorRetry(ctx, number)
	}
	return fmt.Errorf("%.40q is not an action", action)
}

func (d *dashboard) abort(ctx context.Context, target string) error {
	call, err := uuid.Parse(target)
	if err != nil || call == uuid.Nil {
		return fmt.Errorf("%.40q is not a call", target)
	}
	jobs, err := d.Miner.WorkerJobs(ctx)
	if err != nil {
		return err
	}
	for _, list := range jobs {
		for _, job := range list {
			if job.ID.ID == call {
				return d.Miner.SealingAbort(ctx, job.ID)
			}
		}
	}
	return errors.New("that call has ended already")
}
