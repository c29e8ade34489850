package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/tool/piecelist"
	"github.com/sealyard/sealyard/internal/units"
)

// progressInterval is the time between two lines of progress.
const progressInterval = 2 * time.Second

// maxNotes is how many of the miner's notes are printed, since a list may have one for each of a million rows.
const maxNotes = 100

func addPiecesCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "add",
		Usage:     "Add files, folders, standard input or URLs as pieces, and print their CIDs",
		ArgsUsage: "[SOURCE...]",
		Description: "It returns once the files are on the miner's disk and the URLs are recorded. A worker fetches a URL\n" +
			"when its sector starts. Running it again adds nothing twice, repairs waiting pieces, and queues rejected ones again.\n\n" + cli.Examples(
			"miner pieces add photos/ notes.txt",
			"tar c logs | miner pieces add --name logs.tar -",
			"miner pieces add https://example.org/data.car --client f01234 --allocation 567",
			"miner pieces add --from list.csv"),
		Flags: []urfave.Flag{
			&urfave.StringFlag{Name: "from", Usage: "take the pieces from a CSV `FILE`, or - for standard input"},
			&urfave.StringFlag{Name: "name", Usage: "for a single piece, the `NAME` to show in place of its file's name"},
			&urfave.StringFlag{Name: "piece-cid", Usage: "for a single piece, the `CID` that its bytes must give"},
			&urfave.StringSliceFlag{Name: "header", Usage: "send this `\"NAME: VALUE\"` to the URLs"},
			&urfave.StringFlag{Name: "client", Usage: "the `ADDRESS` of the client who made the allocations"},
			&urfave.Uint64Flag{Name: "allocation", DefaultText: "none", Usage: "claim the verified allocation with this `ID`"},
			&urfave.Uint64Flag{Name: "deal", DefaultText: "none", Usage: "activate the published market deal with this `ID`"},
			&urfave.Uint64Flag{Name: "start-epoch", DefaultText: "the deal's", Usage: "be on chain before this `EPOCH`"},
			&urfave.Uint64Flag{Name: "end-epoch", DefaultText: "the deal's", Usage: "stay on chain until this `EPOCH`"},
			&urfave.StringFlag{Name: "duration", DefaultText: "the deal's, or else 540d", Usage: "stay on chain for this `TERM`, in days (400d) or epochs"},
			cli.Switch("without-chain", "seal sectors above 8MiB with made-up tickets, on a miner that has no chain"),
			cli.Switch("wait", "show progress until the pieces are sealed or rejected"),
			cli.JSONFlag(),
		},
		Action: cli.OnMiner(addPieces),
	}
}

// An adding is one run of `pieces add`.
type adding struct {
	*urfave.Context
	miner *api.Miner
	added []api.AddedPiece
	// refused counts the files that the miner has turned down once it had their bytes.
	refused int
	notes   int

	// stage and sent are for the goroutine that shows progress.
	stage atomic.Value
	sent  atomic.Int64
}

func addPieces(c *urfave.Context, miner *api.Miner) error {
	rows, err := gatherPieces(c)
	if err != nil {
		return err
	}
	a := &adding{Context: c, miner: miner}
	stopProgress := a.showProgress()
	err = a.checkAndAdd(rows)
	stopProgress()
	if err != nil && len(a.added) > 0 {
		err = fmt.Errorf("%w; %d of %d pieces are added, and running this again adds the rest", err, len(a.added), len(rows))
	}
	if err != nil {
		return err
	}
	if !c.Bool("json") {
		a.summarize()
	}
	if c.Bool("wait") {
		err = awaitPieces(c, miner, a.added)
	}
	if c.Bool("json") {
		err = cmp.Or(cli.Show(c, a.added, nil), err)
	}
	if a.refused > 0 {
		return fmt.Errorf("%d of %d pieces were refused", a.refused, len(rows))
	}
	return err
}

// checkAndAdd has the miner check every row before it adds the first.
func (a *adding) checkAndAdd(rows []piecelist.Row) error {
	requests := make([]api.PieceRequest, len(rows))
	for i, row := range rows {
		requests[i] = row.PieceRequest
	}
	for done := 0; done < len(rows); done += api.MaxPieceBatch {
		a.stage.Store(fmt.Sprintf("checked %d of %d pieces", done, len(rows)))
		if err := a.miner.PieceCheck(a.Context.Context, requests[done:min(len(rows), done+api.MaxPieceBatch)]); err != nil {
			return fmt.Errorf("%w; nothing was added", err)
		}
	}
	for done := 0; done < len(rows); {
		progress := fmt.Sprintf("added %d of %d pieces", done, len(rows))
		if row := rows[done]; row.URL == "" {
			a.stage.Store(fmt.Sprintf("%s; sending %s", progress, row.Name))
			if err := a.upload(row); err != nil {
				return err
			}
			done++
			continue
		}
		a.stage.Store(progress)
		urls := requests[done:min(len(rows), done+api.MaxPieceBatch)]
		if file := slices.IndexFunc(urls, func(r api.PieceRequest) bool { return r.URL == "" }); file >= 0 {
			urls = urls[:file]
		}
		added, err := a.miner.PieceAdd(a.Context.Context, urls)
		if err = cmp.Or(err, a.record(urls, added...)); err != nil {
			return err
		}
		done += len(urls)
	}
	return nil
}

// upload goes on after a file that the miner refuses, so that it is rejected alone.
func (a *adding) upload(row piecelist.Row) error {
	data := io.Reader(os.Stdin)
	if row.Path != standardInput {
		files, content, closeFile, err := openFiles(a.Context.Context, []string{row.Path})
		if err != nil {
			return err
		}
		defer closeFile()
		data, row.Size, row.XXH128 = content, files[0].Size, files[0].XXH128
	}
	defer a.sent.Store(0)
	added, err := a.miner.PieceUpload(a.Context.Context, row.PieceRequest, countingReader{data, &a.sent})
	switch {
	case err == nil:
		return a.record([]api.PieceRequest{row.PieceRequest}, added)
	case cli.IsGone(err) || errors.Is(err, api.ErrUnauthorized) || a.Err() != nil:
		return err
	}
	a.refused++
	cli.Notef(a.Context, "refused: %s", err)
	return nil
}

type countingReader struct {
	from  io.Reader
	count *atomic.Int64
}

func (r countingReader) Read(buffer []byte) (int, error) {
	n, err := r.from.Read(buffer)
	r.count.Add(int64(n))
	return n, err
}

// record prints pieces as they are added, so that an interruption leaves a true list.
func (a *adding) record(requests []api.PieceRequest, added ...api.AddedPiece) error {
	a.added = append(a.added, added...)
	p := cli.NewPrinter(a.App.Writer)
	for i, piece := range added {
		for _, note := range piece.Notes {
			if a.notes++; a.notes <= maxNotes {
				cli.Notef(a.Context, "%s: %s", cmp.Or(requests[i].Label, requests[i].Name), note)
			}
		}
		if !a.Bool("json") {
			p.Linef("%s  %s", cmp.Or(piece.PieceCID, fmt.Sprintf("(piece %d: no CID until it is fetched)", piece.ID)), piece.Name)
		}
	}
	return p.Err()
}

func (a *adding) summarize() {
	var known int
	for _, piece := range a.added {
		if piece.Known {
			known++
		}
	}
	if a.notes > maxNotes {
		cli.Notef(a.Context, "%d more notes are left out, which --json has", a.notes-maxNotes)
	}
	if known > 0 {
		cli.Notef(a.Context, "the miner had %d of these %d pieces already", known, len(a.added))
	}
}

// showProgress also asks the miner why an upload stands still.
func (a *adding) showProgress() (stop func()) {
	ctx, cancel := context.WithCancel(a.Context.Context)
	var showing sync.WaitGroup
	showing.Go(func() {
		for shown := ""; timing.Pause(ctx, progressInterval); {
			line, _ := a.stage.Load().(string)
			if sent := a.sent.Load(); sent > 0 {
				line += ": " + units.Bytes(sent)
			} else if summary, _ := a.miner.PieceSummary(ctx); summary.UploadsWait != "" { // it may be busy or gone
				line += ": it waits for room: " + summary.UploadsWait
			}
			if line != shown {
				cli.Notef(a.Context, "%s", line)
			}
			shown = line
		}
	})
	return func() {
		cancel()
		showing.Wait()
	}
}

// awaitPieces waits for one piece after the other, and fills in the CIDs that were not known.
func awaitPieces(c *urfave.Context, miner *api.Miner, added []api.AddedPiece) error {
	var stopped int
	for i := range added {
		piece, err := awaitPiece(c, miner, added[i].ID)
		switch {
		case c.Err() != nil:
			return errors.New("interrupted; the work goes on")
		case err != nil:
			return err
		case piece.State != api.PieceSealed:
			stopped++
		case added[i].PieceCID == "" && !c.Bool("json"):
			cli.NewPrinter(c.App.Writer).Linef("%s  %s", piece.PieceCID, piece.Name)
		}
		added[i].PieceCID = piece.PieceCID
	}
	if stopped > 0 {
		return fmt.Errorf("%d of %d pieces are not sealed: `miner pieces list` says why", stopped, len(added))
	}
	return nil
}

// awaitPiece outlasts a restart of the miner, and a sector that fails only to be packed anew.
func awaitPiece(c *urfave.Context, miner *api.Miner, id api.PieceID) (piece api.PieceInfo, _ error) {
	var shown cli.Styled
	for answered := time.Now(); ; {
		found, err := miner.PieceFind(c.Context, fmt.Sprint(id))
		if err != nil && (!cli.IsGone(err) || time.Since(answered) > minerPatience) {
			return piece, err
		}
		if err == nil {
			piece, answered = found[0], time.Now()
			line := cli.Sprintf("%s: %s", piece.Name, piece.State)
			if piece.Sector != nil {
				line += cli.Sprintf(" in sector %d", *piece.Sector)
			}
			if piece.Reason != "" {
				line += cli.Sprintf(" (%s)", piece.Reason)
			}
			if line != shown {
				cli.Notef(c, "%s", line)
			}
			if shown = line; !slices.Contains([]api.PieceState{api.PieceChecking, api.PieceWaiting, api.PieceSealing}, piece.State) || piece.SectorState == api.StateFailed {
				return piece, nil
			}
		}
		if !timing.Pause(c.Context, pollInterval) {
			return piece, c.Err()
		}
	}
}
