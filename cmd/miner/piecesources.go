package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/decide/packing"
	"github.com/sealyard/sealyard/internal/host/source"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/tool/piecelist"
	"github.com/sealyard/sealyard/internal/units"
)

const (
	standardInput = "-"
	epochsPerDay  = packing.Day
)

// gatherPieces turns the command line into rows, each of whose files it has seen.
func gatherPieces(c *urfave.Context) (rows []piecelist.Row, err error) {
	switch {
	case c.IsSet("from") && c.Args().Present():
		return nil, errors.New("give either sources or --from, not both")
	case c.IsSet("from"):
		rows, err = readPieceList(c, c.String("from"))
	case c.Args().Present():
		rows, err = expandSources(c, c.Args().Slice())
	default:
		return nil, errors.New("missing argument: give files, folders, - or URLs, or a list with --from")
	}
	if err != nil {
		return nil, err
	}
	if err := applyPieceFlags(c, rows); err != nil {
		return nil, err
	}
	for i := range rows {
		if err := measureFile(&rows[i]); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// readPieceList takes a relative path from the list's own folder.
func readPieceList(c *urfave.Context, name string) ([]piecelist.Row, error) {
	file, dir := os.Stdin, "."
	if name != standardInput {
		path, err := cli.Path(name)
		if err == nil {
			file, err = os.Open(path)
		}
		if err != nil {
			return nil, err
		}
		defer file.Close()
		dir = filepath.Dir(path)
	}
	list, err := piecelist.Read(filepath.Base(name), file)
	if err != nil {
		return nil, err
	}
	if len(list.Ignored) > 0 {
		cli.Notef(c, "ignoring the columns %q", list.Ignored)
	}
	for i, row := range list.Rows {
		if row.Path != "" && !filepath.IsAbs(row.Path) && !strings.HasPrefix(row.Path, "~/") {
			list.Rows[i].Path = filepath.Join(dir, row.Path)
		}
		if row.Path == standardInput {
			return nil, fmt.Errorf("%s: a list cannot name standard input", row.Label)
		}
	}
	return list.Rows, nil
}

func expandSources(c *urfave.Context, sources []string) (rows []piecelist.Row, _ error) {
	readsInput := false
	for _, name := range sources {
		var row piecelist.Row
		switch info, _ := os.Stat(name); {
		case name == standardInput && readsInput:
			return nil, errors.New("standard input can be read only once")
		case name == standardInput:
			row.Path, row.Name, readsInput = name, "standard input", true
		case source.IsURL(name):
			row.URL, row.Label = name, cmp.Or(source.Redact(name), "a URL")
		case info != nil && info.IsDir():
			found, err := filesUnder(c, name)
			if err != nil {
				return nil, err
			}
			rows = append(rows, found...)
			continue
		default:
			row.Path = name
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// filesUnder leaves out what cannot be a piece and what the user does not see, and says so.
func filesUnder(c *urfave.Context, folder string) (rows []piecelist.Row, err error) {
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		path, isHidden := filepath.Join(folder, name), name != "." && strings.HasPrefix(filepath.Base(name), ".")
		if err != nil {
			return fmt.Errorf("%s: %w", folder, err)
		}
		if entry.IsDir() && !isHidden {
			return nil
		}
		info, err := os.Stat(path)
		switch {
		case isHidden:
			cli.Notef(c, "leaving out %s, which is hidden", path)
			if entry.IsDir() {
				return fs.SkipDir
			}
		case err != nil:
			return err
		case !info.Mode().IsRegular():
			cli.Notef(c, "leaving out %s, which is not a file", path)
		case info.Size() == 0:
			cli.Notef(c, "leaving out %s, which is empty", path)
		case len(rows) == piecelist.MaxRows:
			return fmt.Errorf("%s has more than the limit of 1,000,000 files", folder)
		default:
			row := piecelist.Row{Path: path}
			row.Name = name
			rows = append(rows, row)
		}
		return nil
	})
	if err == nil && rows == nil {
		err = fmt.Errorf("%s has no files", folder)
	}
	return rows, err
}

// applyPieceFlags fills in what the rows leave out.
func applyPieceFlags(c *urfave.Context, rows []piecelist.Row) error {
	for _, flag := range []string{"name", "piece-cid", "allocation", "deal"} {
		if c.IsSet(flag) && (len(rows) > 1 || c.IsSet("from")) {
			return fmt.Errorf("--%s describes one piece: for several, give a list with --from", flag)
		}
		// An unset shell variable must not turn a deal into unpaid data.
		if value := fmt.Sprint(c.Value(flag)); c.IsSet(flag) && (value == "" || value == "0") {
			return fmt.Errorf("--%s is empty or zero", flag)
		}
	}
	headers, err := piecelist.ParseHeaders(strings.Join(c.StringSlice("header"), "\n"))
	if err != nil {
		return fmt.Errorf("--header: %w", err)
	}
	duration, err := parseTerm(c)
	var withoutDeal int
	for i := range rows {
		r := &rows[i].PieceRequest
		r.Name, r.PieceCID, r.Client = cmp.Or(c.String("name"), r.Name), cmp.Or(r.PieceCID, c.String("piece-cid")), cmp.Or(r.Client, c.String("client"))
		r.Allocation, r.Deal = cmp.Or(r.Allocation, c.Uint64("allocation")), cmp.Or(r.Deal, abi.DealID(c.Uint64("deal")))
		r.StartEpoch, r.EndEpoch = cmp.Or(r.StartEpoch, abi.ChainEpoch(c.Uint64("start-epoch"))), cmp.Or(r.EndEpoch, abi.ChainEpoch(c.Uint64("end-epoch")))
		r.Duration, r.WithoutChain = duration, c.Bool("without-chain")
		if r.URL != "" {
			r.Headers = append(r.Headers, headers...)
		}
		if r.Client != "" && r.Allocation == 0 && r.Deal == 0 {
			withoutDeal++
		}
	}
	if withoutDeal > 0 && err == nil {
		cli.Warnf(c, "%d pieces have a client, but neither an allocation nor a deal ID: they are sealed as direct pieces, with no claim", withoutDeal)
	}
	return err
}

// parseTerm takes a bare number for epochs, as Lotus's commands do.
func parseTerm(c *urfave.Context) (abi.ChainEpoch, error) {
	if !c.IsSet("duration") {
		return 0, nil
	}
	epochs, err := strconv.ParseUint(c.String("duration"), 10, 63)
	if err != nil {
		var duration time.Duration
		duration, err = units.ParseDuration(c.String("duration"))
		epochs = uint64(duration / (24 * time.Hour / time.Duration(epochsPerDay)))
	}
	if err != nil || epochs == 0 {
		return 0, fmt.Errorf("--duration %q: give days, as in 540d, or a number of epochs", c.String("duration"))
	}
	return abi.ChainEpoch(epochs), nil
}

func measureFile(row *piecelist.Row) error {
	if row.Path == "" || row.Path == standardInput {
		return nil
	}
	file, size, err := cli.OpenInput(row.Path)
	if err == nil {
		_ = file.Close() // it was not even read
		if row.Size != 0 && row.Size != size {
			err = fmt.Errorf("%s has %d bytes, not the stated %d", row.Path, size, row.Size)
		}
	}
	if err != nil && row.Label != "" {
		return fmt.Errorf("%s: %w", row.Label, err)
	}
	row.Size, row.Name = size, cmp.Or(row.Name, filepath.Base(row.Path))
	return err
}
