package pieces

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
)

// PageBefore gives the From of the page that ends where a query's page begins. It is empty if that is the first page.
func (c *Catalog) PageBefore(ctx context.Context, query api.PieceQuery) (string, error) {
	digits, inSectors := strings.CutPrefix(query.From, sectorMark)
	from, err := strconv.ParseUint("0"+digits, 10, 63)
	if err != nil || from == 0 && !inSectors {
		return "", err
	}
	filter := filterOf(query)
	filter.Backwards, filter.Limit = true, query.Limit+1
	if inSectors {
		var listed int
		for view := range c.sectors.ViewsBefore(abi.SectorNumber(from)) {
			listed += len(slices.DeleteFunc(filesOf(view), func(file api.PieceInfo) bool { return !isListed(query, file) }))
			if listed >= query.Limit {
				return sectorMark + view.Number.String(), nil
			}
		}
		filter.Limit -= listed
	} else {
		filter.UpTo = int64(from)
	}
	entries, err := c.Store.Pieces(ctx, filter)
	if len(entries) < filter.Limit {
		return "", err
	}
	return strconv.FormatInt(entries[len(entries)-1].ID, 10), err
}
