package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"github.com/gorilla/mux"

	"github.com/sealyard/sealyard/storiface"
)

const maxForm = 16 << 10

// act carries out a form, and sends the visitor back to the page that had it.
func (d *dashboard) act(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	if !isAdmin(r.Context()) {
		d.render(w, r, http.StatusUnauthorized, "problem", errors.New("missing permission: only an admin may change anything"))
		return
	}
	err := r.ParseForm()
	if err == nil {
		err = d.carryOut(r.Context(), mux.Vars(r)["action"], r.PostFormValue("target"))
	}
	if err != nil {
		d.render(w, r, http.StatusConflict, "problem", err)
		return
	}
	http.Redirect(w, r, wayBack(r), http.StatusSeeOther)
}

// wayBack is the page that had the form. It is never another site's.
func wayBack(r *http.Request) string {
	back := r.PostFormValue("back")
	if !strings.HasPrefix(back, Root) || strings.ContainsAny(back, `\`) {
		return Root
	}
	return back
}

func (d *dashboard) carryOut(ctx context.Context, action, target string) error {
	switch action {
	case "cordon", "drain":
		return d.Miner.WorkerCordon(ctx, target, action == "drain")
	case "uncordon":
		return d.Miner.WorkerUncordon(ctx, target)
	case "forget":
		return d.Miner.WorkerForget(ctx, target)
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

// abort takes a call's ID, with its sector's number and a slash before it. Without the number, the
// call is looked for among the workers' jobs, which lack those of a worker that is not attached.
func (d *dashboard) abort(ctx context.Context, target string) (err error) {
	call := storiface.CallID{Sector: abi.SectorID{Miner: d.Actor}}
	number, id, hasNumber := strings.Cut(target, "/")
	if !hasNumber {
		id = target
	}
	if call.ID, err = uuid.Parse(id); err != nil || call.ID == uuid.Nil {
		return fmt.Errorf("%.60q is not a call", target)
	}
	if hasNumber {
		call.Sector.Number, err = parseSector(number)
	} else {
		call, err = d.findCall(ctx, call.ID)
	}
	if err != nil {
		return err
	}
	return d.Miner.SealingAbortStart(ctx, call)
}

func (d *dashboard) findCall(ctx context.Context, id uuid.UUID) (storiface.CallID, error) {
	jobs, err := d.Miner.WorkerJobs(ctx)
	for _, list := range jobs {
		for _, job := range list {
			if job.ID.ID == id {
				return job.ID, nil
			}
		}
	}
	return storiface.CallID{}, cmp.Or(err, errors.New("that call has ended already"))
}
