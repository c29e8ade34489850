package dashboard

import (
	"net/http"
	"strings"

	"github.com/sealyard/sealyard/api"
)

const piecesPerPage = 50

type pieceList struct {
	api.PieceSummary
	State  api.PieceState
	Counts []step
	// Find is what was searched for, and Problem why that found nothing.
	Find, Problem string
	Pieces        []api.PieceInfo
	Pager         pager
}

func (d *dashboard) pieces(r *http.Request) (_ any, err error) {
	query := r.URL.Query()
	list := pieceList{State: api.PieceState(query.Get("state")), Find: strings.TrimSpace(query.Get("find"))}
	if list.PieceSummary, err = d.Miner.PieceSummary(r.Context()); err != nil {
		return nil, err
	}
	for _, state := range api.PieceStates() {
		if count := list.States[state]; count > 0 || state == list.State {
			list.Counts = append(list.Counts, step{gauge{Label: string(state)}, count})
		}
	}
	if list.Find != "" {
		if list.Pieces, err = d.Miner.PieceFind(r.Context(), list.Find); err != nil {
			list.Problem = err.Error()
		}
		return list, nil
	}
	wanted := api.PieceQuery{State: list.State, From: query.Get("from"), Limit: piecesPerPage}
	page, err := d.Miner.PieceList(r.Context(), wanted)
	if err != nil {
		return nil, requestError{err}
	}
	if list.Pieces = page.Pieces; page.Next != "" {
		list.Pager.Next = with(query, "from", page.Next)
	}
	if wanted.From == "" {
		return list, nil
	}
	before, err := d.PiecesBefore(r.Context(), wanted)
	list.Pager.Previous = with(query, "from", before)
	return list, err
}
