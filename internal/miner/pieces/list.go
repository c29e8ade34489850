package pieces

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/db"
)

// sectorMark begins the cursor of a page among the files that have no ID. Any other cursor is the last ID of the page before.
const sectorMark = "s"

// List gives a page. It can be longer than the limit, so that one sector's files stay together.
func (c *Catalog) List(ctx context.Context, query api.PieceQuery) (page api.PiecePage, err error) {
	digits, inSectors := strings.CutPrefix(query.From, sectorMark)
	from, malformed := strconv.ParseUint("0"+digits, 10, 63)
	switch {
	case malformed != nil:
		return page, fmt.Errorf("%.40q is not where a page of pieces begins", query.From)
	case query.Limit < 1 || query.Limit > batch:
		return page, fmt.Errorf("the limit is %d, and must be from 1 to %d", query.Limit, batch)
	case query.State != "" && !slices.Contains(api.PieceStates(), query.State):
		return page, fmt.Errorf("%.40q is not a piece's state: use one of %s", query.State, api.PieceStates())
	}
	add := func(info api.PieceInfo) {
		if isListed(query, info) {
			page.Pieces = append(page.Pieces, info)
		}
	}
	if !inSectors {
		filter := filterOf(query)
		filter.After = int64(from)
		entries, err := c.read(ctx, filter)
		for _, p := range entries {
			add(c.describe(p))
		}
		if from = 0; len(entries) == query.Limit {
			page.Next = strconv.FormatInt(entries[len(entries)-1].ID, 10)
		}
		if err != nil || page.Next != "" || query.UploadPath != "" {
			return page, err
		}
	}
	for view := range c.sectors.Views(abi.SectorNumber(from)) {
		files := filesOf(view)
		if len(files) > 0 && len(page.Pieces) >= query.Limit {
			page.Next = sectorMark + view.Number.String()
			break
		}
		for _, file := range files {
			add(file)
		}
	}
	return page, nil
}

func filterOf(query api.PieceQuery) db.PieceFilter {
	filter := db.PieceFilter{State: query.State, UploadPath: query.UploadPath, Limit: query.Limit}
	if query.State == api.PieceRemoved {
		filter.State = "" // a piece that went with its sector is stored as sealed
	}
	return filter
}

func isListed(query api.PieceQuery, info api.PieceInfo) bool {
	return query.State == "" || info.State == query.State
}
