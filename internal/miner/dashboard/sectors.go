package dashboard

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/gorilla/mux"

	"github.com/sealyard/sealyard/api"
)

const sectorsPerPage = 50

type sectorList struct {
	State   api.SectorState
	States  []step
	Sectors []api.Sector
	Pager   pager
}

func parseSector(text string) (abi.SectorNumber, error) {
	number, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
	if err != nil {
		return 0, requestError{fmt.Errorf("%.40q is not a sector number", text)}
	}
	return abi.SectorNumber(number), nil
}

func (d *dashboard) sectors(r *http.Request) (any, error) {
	query := r.URL.Query()
	list := sectorList{State: api.SectorState(query.Get("state"))}
	var from abi.SectorNumber
	if text := query.Get("from"); strings.TrimSpace(text) != "" {
		var err error
		if from, err = parseSector(text); err != nil {
			return nil, err
		}
	}
	census := d.Sectors.Census()
	for _, state := range api.SectorStates() {
		if census[state] > 0 || state == list.State {
			list.States = append(list.States, step{gauge{Label: string(state)}, census[state]})
		}
	}
	if before := d.Sectors.InStateBefore(list.State, from, sectorsPerPage); len(before) > 0 {
		list.Pager.Previous = with(query, "from", before[len(before)-1].String())
	}
	for i, number := range d.Sectors.InState(list.State, from, sectorsPerPage+1) {
		if i == sectorsPerPage {
			list.Pager.Next = with(query, "from", number.String())
		} else if sector, err := d.Miner.SectorInfo(r.Context(), number); err == nil { // or it has just been removed
			list.Sectors = append(list.Sectors, sector)
		}
	}
	return list, nil
}

type sectorPage struct {
	api.Sector
	// Refusals has an entry for each rule, since there may be a thousand workers.
	Refusals []api.RefusalGroup
	Expected time.Time
}

func (d *dashboard) sector(r *http.Request) (any, error) {
	number, err := parseSector(mux.Vars(r)["number"])
	if err != nil {
		return nil, err
	}
	var page sectorPage
	if page.Sector, err = d.Miner.SectorInfo(r.Context(), number); err != nil {
		return nil, requestError{err}
	}
	if page.Waiting == "" {
		return page, nil
	}
	wait, err := d.Miner.SealingWhy(r.Context(), number)
	page.Refusals, page.Expected = wait.Groups, wait.ExpectedStart
	return page, err
}
