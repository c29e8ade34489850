package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/pieces"
	proof "github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
)

func pieceSettingFlags() []urfave.Flag {
	return []urfave.Flag{
		&urfave.DurationFlag{Name: "piece-wait", Value: pieces.DefaultWait, Usage: "start a sector that is not full once a piece has waited this `TIME`"},
		&urfave.StringFlag{Name: "piece-path", DefaultText: "the one with most room", Usage: "keep uploaded pieces on the miner's own path with this `ID` or directory"},
		&urfave.DurationFlag{Name: "seal-time", Value: pieces.DefaultSealTime, Usage: "the `TIME` from a sector's start to its proof on chain; a deal with less time left is refused"},
		&urfave.DurationFlag{Name: "source-timeout", Value: pieces.DefaultSourceTimeout, Usage: "count a download as failed if a piece's URL sends nothing for this `TIME`"},
	}
}

func readPieceSettings(c *urfave.Context) (pieces.Settings, error) {
	return pieces.Settings{
		Wait: c.Duration("piece-wait"), SealTime: c.Duration("seal-time"), SourceTimeout: c.Duration("source-timeout"), Path: c.String("piece-path"),
	}, cli.RequirePositive(c, "seal-time", "source-timeout")
}

func piecesCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "pieces",
		Usage:       "Take data in, have it packed into sectors, and read it back",
		Description: "A PIECE is named by its CID, or by its ID in `miner pieces list`.",
		Subcommands: []*urfave.Command{addPiecesCommand(), {
			Name:        "list",
			Usage:       "List the pieces, each with its state, sector and deal",
			Description: cli.Examples("miner pieces list", "miner pieces list --state rejected"),
			Flags:       []urfave.Flag{&urfave.StringFlag{Name: "state", Usage: "only those in this `STATE`, such as waiting or rejected"}, cli.JSONFlag()},
			Action:      cli.OnMiner(listPieces),
		}, {
			Name:        "status",
			Usage:       "Show all that is known of a piece",
			ArgsUsage:   "PIECE",
			Description: cli.Examples("miner pieces status $CID"),
			Flags:       []urfave.Flag{cli.JSONFlag()},
			Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
				found, err := miner.PieceFind(c.Context, c.Args().First())
				if err != nil {
					return err
				}
				return cli.Show(c, found, printPieceStatus)
			}),
		}, {
			Name:      "read",
			Usage:     "Write a piece's original bytes, checked against its CID",
			ArgsUsage: "PIECE",
			Description: "A sector without an unsealed copy is unsealed first. With -o, the file appears only once it has passed the check.\n\n" +
				cli.Examples("miner pieces read $CID -o data.car"),
			Flags:  []urfave.Flag{outputFlag()},
			Action: cli.OnMiner(readPieceByCID),
		}, {
			Name:        "flush",
			Usage:       "Start sectors for all waiting pieces, full or not, and print their numbers",
			Description: cli.Examples("miner pieces flush --wait"),
			Flags:       []urfave.Flag{waitFlag(), cli.JSONFlag()},
			Action:      cli.OnMiner(flushPieces),
		}, {
			Name:        "retry",
			Usage:       "Queue a rejected piece again",
			ArgsUsage:   "PIECE",
			Description: cli.Examples("miner pieces retry 17"),
			Flags:       []urfave.Flag{cli.JSONFlag()},
			Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
				ids, err := miner.PieceRetry(c.Context, c.Args().First())
				if err != nil {
					return err
				}
				return cli.Donef(c, "Queued again: %s.", namePieces(ids))
			}),
		}, {
			Name:        "remove",
			Usage:       "Give up a piece that is in no sector, and delete its upload",
			ArgsUsage:   "PIECE",
			Description: cli.Examples("miner pieces remove 17"),
			Flags:       []urfave.Flag{cli.ReallyDoItFlag("do not ask first"), cli.JSONFlag()},
			Action:      cli.OnMiner(removePiece),
		}},
	}
}

func namePieces(ids []api.PieceID) string {
	return "piece " + strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ", ")
}

func removePiece(c *urfave.Context, miner *api.Miner) error {
	if err := cli.Confirm(c, "Remove piece %s? The miner's copy of it is deleted for good.", c.Args().First()); err != nil {
		return err
	}
	ids, err := miner.PieceRemove(c.Context, c.Args().First())
	if err != nil {
		return err
	}
	left, _ := miner.PieceFind(c.Context, c.Args().First()) // the miner's log has the same warning
	for _, piece := range left {
		if piece.Upload != "" && slices.Contains(ids, piece.ID) {
			cli.Warnf(c, "the upload of piece %d is not deleted yet: it goes once path %s is attached and writable", piece.ID, piece.UploadPath)
		}
	}
	return cli.Donef(c, "Removed: %s.", namePieces(ids))
}

func flushPieces(c *urfave.Context, miner *api.Miner) error {
	flushed, err := miner.PieceFlush(c.Context)
	if err != nil {
		return err
	}
	if flushed.Left > 0 {
		cli.Notef(c, "%d pieces start as soon as they can: %s", flushed.Left, flushed.Reason)
	} else if len(flushed.Sectors) == 0 {
		cli.Notef(c, "no piece is waiting")
	}
	err = cli.Show(c, flushed, func(p *cli.Printer, flushed api.Flushed) {
		for _, number := range flushed.Sectors {
			p.Linef("%s", number)
		}
	})
	return cmp.Or(err, waitIfAsked(c, miner, flushed.Sectors...))
}

func listPieces(c *urfave.Context, miner *api.Miner) error {
	var all []api.PieceInfo
	for query := (api.PieceQuery{State: api.PieceState(strings.ToLower(c.String("state"))), Limit: api.MaxPieceBatch}); ; {
		page, err := miner.PieceList(c.Context, query)
		if err != nil {
			return err
		}
		if all, query.From = append(all, page.Pieces...), page.Next; page.Next == "" {
			return cli.Show(c, all, printPieceTable)
		}
	}
}

func printPieceTable(p *cli.Printer, all []api.PieceInfo) {
	if len(all) == 0 {
		p.Linef("No pieces.")
		return
	}
	rows := make([][]any, len(all))
	for i, piece := range all {
		var reason string
		if piece.State != api.PieceWaiting { // whose reasons are all alike
			reason = piece.Reason
		}
		rows[i] = []any{idOf(piece), cmp.Or(piece.PieceCID, "-"), piece.Name, sizeOf(piece), pieceState(piece), sectorOf(piece), dealOf(piece), reason}
	}
	p.Table([]any{"ID", "Piece CID", "Name", "Size", "State", "Sector", "Deal", ""}, rows)
}

func idOf(piece api.PieceInfo) string {
	if piece.ID == 0 {
		return "-"
	}
	return fmt.Sprint(piece.ID)
}

func sizeOf(piece api.PieceInfo) string {
	if piece.Size == 0 {
		return "-"
	}
	return units.Bytes(piece.Size)
}

func pieceState(piece api.PieceInfo) cli.Styled {
	switch {
	case piece.State == api.PieceRejected || piece.SectorState == api.StateFailed:
		return cli.Bad(piece.State)
	case piece.State == api.PieceSealed:
		return cli.Good(piece.State)
	}
	return cli.Sprintf("%s", piece.State)
}

func sectorOf(piece api.PieceInfo) string {
	if piece.Sector == nil {
		return "-"
	}
	return piece.Sector.String()
}

func dealOf(piece api.PieceInfo) cli.Styled {
	deal, text := piece.Deal, "direct"
	switch {
	case deal == nil:
		return "-"
	case deal.Deal != 0:
		text = fmt.Sprint("deal ", deal.Deal)
	case deal.Allocation != 0:
		text = fmt.Sprint("allocation ", deal.Allocation)
	}
	switch {
	case deal.Missed != "":
		return cli.Bad(text + ", missed")
	case deal.AtRisk:
		return cli.Notice(text + ", at risk")
	}
	return cli.Sprintf("%s", text)
}

func printPieceStatus(p *cli.Printer, found []api.PieceInfo) {
	for i, piece := range found {
		if i > 0 {
			p.Linef("")
		}
		p.Linef("Piece %s: %s", cli.Bold(cmp.Or(piece.PieceCID, idOf(piece))), pieceState(piece))
		field := func(label string, shown bool, format string, values ...any) {
			if shown {
				printField(p, label, cli.Sprintf(format, values...))
			}
		}
		field("ID", piece.ID != 0, "%d", piece.ID)
		field("Name", true, "%s", piece.Name)
		field("Size", piece.Size != 0, "%d bytes, %s padded", piece.Size, units.Bytes(piece.PaddedSize))
		field("URL", piece.URL != "", "%s", piece.URL)
		field("Upload", piece.Upload != "", "pieces/%s on path %s", piece.Upload, piece.UploadPath)
		field("Added", !piece.Added.IsZero(), "%s", piece.Added.Local().Format(time.DateTime))
		field("Sector", piece.Sector != nil, "%s, in %s", sectorOf(piece), piece.SectorState)
		field("Reason", piece.Reason != "", "%s", piece.Reason)
		if deal := piece.Deal; deal != nil {
			field("Deal", true, "%s", dealOf(piece))
			field("Client", deal.Client != 0, "f0%d", deal.Client)
			field("Deadline", deal.Deadline != 0, "epoch %d", deal.Deadline)
			field("End", deal.EndEpoch != 0, "epoch %d", deal.EndEpoch)
			field("Duration", deal.Duration != 0, "%d days", deal.Duration/epochsPerDay)
			field("Missed", deal.Missed != "", "%s", deal.Missed)
		}
	}
}

func readPieceByCID(c *urfave.Context, miner *api.Miner) error {
	found, err := miner.PieceFind(c.Context, c.Args().First())
	if err != nil {
		return err
	}
	piece := chooseToRead(c, found)
	switch {
	case piece.State == api.PieceRejected || piece.State == api.PieceRemoved:
		return fmt.Errorf("the piece was %s: %s", piece.State, piece.Reason)
	case piece.PieceCID == "":
		return fmt.Errorf("the piece has not been fetched from its URL yet: it is %s", piece.State)
	}
	data, err := openWhenReadable(c, miner, piece.PieceCID)
	if err != nil {
		return err
	}
	defer data.Close()
	// The gateway may serve a shorter file with this CID, which lacks only zeros. The check of the CID covers those too.
	whole := io.MultiReader(data, proof.Zeros(piece.Size))
	return writeChecked(c, whole, api.Piece{Name: piece.Name, Size: piece.Size, PaddedSize: piece.PaddedSize, PieceCID: piece.PieceCID})
}

// chooseToRead takes the piece that has come furthest, and the first among equals. It warns if another would read differently.
func chooseToRead(c *urfave.Context, found []api.PieceInfo) api.PieceInfo {
	progress := func(p api.PieceInfo) int {
		return slices.Index([]api.PieceState{api.PieceChecking, api.PieceWaiting, api.PieceSealing, api.PieceSealed}, p.State)
	}
	chosen := slices.MaxFunc(found, func(a, b api.PieceInfo) int { return cmp.Compare(progress(a), progress(b)) })
	if slices.ContainsFunc(found, func(p api.PieceInfo) bool { return p.State == api.PieceSealed && p.Size != chosen.Size }) {
		cli.Warnf(c, "files that differ in the zeros at their ends have this CID: this is %q, and `miner pieces status` names the others", chosen.Name)
	}
	return chosen
}

func openWhenReadable(c *urfave.Context, miner *api.Miner, pieceCID string) (io.ReadCloser, error) {
	for shown := ""; ; {
		waitsFor, err := miner.PieceUnseal(c.Context, pieceCID)
		if err != nil {
			return nil, err
		}
		if waitsFor == "" {
			break
		}
		if waitsFor != shown {
			cli.Notef(c, "waiting: %s", waitsFor)
		}
		if shown = waitsFor; !timing.Pause(c.Context, pollInterval) {
			return nil, c.Err()
		}
	}
	endpoint, err := cli.Miner.Endpoint(c)
	if err != nil {
		return nil, err
	}
	return endpoint.Get(c.Context, api.GatewayRoute+pieceCID)
}
