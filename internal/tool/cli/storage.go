package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// LocalPaths are the methods by which a daemon changes its own paths.
type LocalPaths struct {
	List       func(ctx context.Context) (map[storiface.PathID]string, error)
	Attach     func(ctx context.Context, dir string) error
	Detach     func(ctx context.Context, dir string) error
	Redeclare  func(ctx context.Context, id *storiface.PathID, dropMissing bool) error
	OnlyCopies func(ctx context.Context, dir string) ([]abi.SectorID, error)
	// Pieces is nil for a daemon that keeps no uploads.
	Pieces func(context.Context, api.PieceQuery) (api.PiecePage, error)
}

// A PathsAction is a command that works on a daemon's own paths.
type PathsAction func(*urfave.Context, LocalPaths) error

// StorageCommands are attach, detach and redeclare. connect ties each to its daemon.
func StorageCommands(daemon Daemon, connect func(PathsAction) urfave.ActionFunc) []*urfave.Command {
	return []*urfave.Command{{
		Name:      "attach",
		Usage:     "Attach a directory of the " + daemon.name + "'s box as a path",
		ArgsUsage: "DIR",
		Description: "Run it on that box, since --init writes the path's sectorstore.json.\n\n" + Examples(
			daemon.name+" storage attach --init --seal /mnt/nvme0",
			daemon.name+" storage attach --init --store --max-storage 100TiB --deny-types unsealed /mnt/pool"),
		Flags:  append([]urfave.Flag{Switch("init", "make the directory a path first"), JSONFlag()}, pathConfigFlags()...),
		Action: connect(attachPath),
	}, {
		Name:  "detach",
		Usage: "Stop using a path; its files stay on disk",
		Description: "It names the sectors that have their only copy of a file there. On a terminal it then asks first.\n\n" +
			Examples(daemon.name+" storage detach --really-do-it /mnt/nvme0"),
		ArgsUsage: "DIR",
		Flags:     []urfave.Flag{ReallyDoItFlag("do not ask first"), JSONFlag()},
		Action:    connect(detachPath),
	}, {
		Name:        "redeclare",
		Usage:       "Scan a path again, and tell the miner which files it holds",
		ArgsUsage:   "[DIR]",
		Description: Examples(daemon.name + " storage redeclare --all"),
		Flags: []urfave.Flag{
			&urfave.StringFlag{Name: "id", Usage: "name the path by its `ID`"},
			Switch("all", "all of the "+daemon.name+"'s paths"),
			&urfave.BoolFlag{Name: "drop-missing", Value: true, Usage: "forget the files that are no longer there"},
			JSONFlag(),
		},
		Action: connect(redeclarePath),
	}}
}

func pathConfigFlags() []urfave.Flag {
	return []urfave.Flag{
		Switch("seal", "use it for sectors that are being sealed"),
		Switch("store", "use it for long-term storage"),
		&urfave.Uint64Flag{Name: "weight", Value: 10, Usage: "paths are ranked by `WEIGHT` times free space; 0 makes this path the last resort"},
		&urfave.StringFlag{Name: "max-storage", Usage: "keep at most `SIZE` of sector files on it"},
		&urfave.StringSliceFlag{Name: "groups", Usage: "the `GROUPS` that it belongs to"},
		&urfave.StringSliceFlag{Name: "allow-to", Usage: "only these `GROUPS` may fetch from it"},
		&urfave.StringSliceFlag{Name: "allow-types", Usage: "take only these file `TYPES`, such as sealed,cache"},
		&urfave.StringSliceFlag{Name: "deny-types", Usage: "take none of these file `TYPES`"},
		&urfave.StringSliceFlag{Name: "allow-miners", Usage: "take only the sectors of these `MINERS`"},
		&urfave.StringSliceFlag{Name: "deny-miners", Usage: "take no sectors of these `MINERS`"},
	}
}

func attachPath(c *urfave.Context, daemon LocalPaths) error {
	dir, err := Path(c.Args().First())
	if err != nil {
		return err
	}
	// Nothing is written for a daemon that cannot be reached.
	if _, err := daemon.List(c.Context); err != nil {
		return err
	}
	if err := initPath(c, dir); err != nil {
		return err
	}
	if err := daemon.Attach(c.Context, dir); err != nil {
		return err
	}
	warnOfPath(c, dir)
	return Donef(c, "Attached %s.", dir)
}

// warnOfPath names the settings that have no effect. The daemon logs the same.
func warnOfPath(c *urfave.Context, dir string) {
	// The command may run on another box than the daemon, or the mount may be dead.
	warnings, _ := paths.Read(dir, func(dir string) ([]string, error) { return paths.PathWarnings(dir), nil })
	for _, warning := range warnings {
		Warnf(c, "%s", warning)
	}
}

func initPath(c *urfave.Context, dir string) error {
	if !c.Bool("init") {
		for _, flag := range pathConfigFlags() {
			if name := flag.Names()[0]; c.IsSet(name) {
				return fmt.Errorf("--%s needs --init: an existing path keeps the settings in its sectorstore.json", name)
			}
		}
		return nil
	}
	config, err := pathConfig(c)
	if err != nil {
		return err
	}
	return paths.InitPath(dir, config)
}

func pathConfig(c *urfave.Context) (config storiface.PathConfig, err error) {
	config = storiface.PathConfig{
		Weight:      c.Uint64("weight"),
		CanSeal:     c.Bool("seal"),
		CanStore:    c.Bool("store"),
		Groups:      List(c, "groups"),
		AllowTo:     List(c, "allow-to"),
		AllowTypes:  List(c, "allow-types"),
		DenyTypes:   List(c, "deny-types"),
		AllowMiners: List(c, "allow-miners"),
		DenyMiners:  List(c, "deny-miners"),
	}
	if !config.CanSeal && !config.CanStore {
		return config, errors.New("--init needs --seal, --store or both")
	}
	if c.IsSet("max-storage") {
		if config.MaxStorage, err = units.ParseBytes(c.String("max-storage")); err != nil {
			return config, fmt.Errorf("--max-storage %q: %w", c.String("max-storage"), err)
		}
	}
	return config, nil
}

func detachPath(c *urfave.Context, daemon LocalPaths) error {
	dir, err := Path(c.Args().First())
	if err != nil {
		return err
	}
	// A path must be detachable while the miner is away, or its disk.
	losing, unknown := nameOnlyCopies(c.Context, daemon, dir)
	if losing != "" {
		if err := Confirm(c, "%s has the only copy of %s. Detach it?", dir, losing); err != nil {
			return err
		}
	}
	if err := daemon.Detach(c.Context, dir); err != nil {
		return err
	}
	if losing != "" {
		Warnf(c, "it had the only copy of %s, which are out of reach until it is attached again", losing)
	}
	if unknown != nil && !errors.Is(unknown, api.ErrUnsupported) {
		Warnf(c, "cannot tell whether it had the only copy of any file: %s", unknown)
	}
	return Donef(c, "Detached %s.", dir)
}

// nameOnlyCopies gives "files of sector 7 and the bytes of pieces 3, 4", or nothing.
func nameOnlyCopies(ctx context.Context, daemon LocalPaths, dir string) (string, error) {
	var names []string
	sectors, sectorsErr := daemon.OnlyCopies(ctx, dir)
	if len(sectors) > 0 {
		numbers := make([]abi.SectorNumber, len(sectors))
		for i, sector := range sectors {
			numbers[i] = sector.Number
		}
		names = append(names, "files of "+nameNumbered("sector", numbers))
	}
	pieces, piecesErr := unsealedUploads(ctx, daemon, dir)
	if len(pieces) > 0 {
		names = append(names, "the bytes of "+nameNumbered("piece", pieces))
	}
	return strings.Join(names, " and "), cmp.Or(sectorsErr, piecesErr)
}

// unsealedUploads lists the pieces that still need their uploads in a directory.
func unsealedUploads(ctx context.Context, daemon LocalPaths, dir string) (ids []api.PieceID, _ error) {
	if daemon.Pieces == nil {
		return nil, nil
	}
	attached, err := daemon.List(ctx)
	query := api.PieceQuery{UploadPath: pathIn(attached, dir), Limit: api.MaxPieceBatch}
	for more := query.UploadPath != ""; more; more = err == nil && query.From != "" {
		var page api.PiecePage
		page, err = daemon.Pieces(ctx, query)
		for _, p := range page.Pieces {
			if p.URL == "" && p.State != api.PieceSealed && p.State != api.PieceRemoved {
				ids = append(ids, p.ID)
			}
		}
		query.From = page.Next
	}
	return ids, err
}

// pathIn is empty for a directory that is not attached.
func pathIn(attached map[storiface.PathID]string, dir string) storiface.PathID {
	for id, attachedDir := range attached {
		if attachedDir == dir {
			return id
		}
	}
	return ""
}

// nameNumbered gives "sector 7", or "sectors 7, 8", or the first of many with a count of the rest.
func nameNumbered[T any](noun string, numbers []T) string {
	const mostShown = 20
	var shown []string
	for _, number := range numbers[:min(len(numbers), mostShown)] {
		shown = append(shown, fmt.Sprint(number))
	}
	switch list := strings.Join(shown, ", "); {
	case len(numbers) == 1:
		return noun + " " + list
	case len(numbers) > mostShown:
		return fmt.Sprintf("%ss %s and %d more", noun, list, len(numbers)-mostShown)
	default:
		return noun + "s " + list
	}
}

func redeclarePath(c *urfave.Context, daemon LocalPaths) error {
	id, err := chosenPath(c, daemon)
	if err != nil {
		return err
	}
	if err := daemon.Redeclare(c.Context, id, c.Bool("drop-missing")); err != nil {
		return err
	}
	attached, _ := daemon.List(c.Context) // the warnings are in its log too
	for _, other := range slices.Sorted(maps.Keys(attached)) {
		if id == nil || *id == other {
			warnOfPath(c, attached[other])
		}
	}
	return Donef(c, "Redeclared.")
}

// chosenPath returns nil for all paths.
func chosenPath(c *urfave.Context, daemon LocalPaths) (*storiface.PathID, error) {
	byDir, byID, all := c.Args().Present(), c.IsSet("id"), c.Bool("all")
	switch {
	case all && !byDir && !byID:
		return nil, nil
	case byID && !byDir && !all:
		return new(storiface.PathID(c.String("id"))), nil
	case !byDir || byID || all:
		return nil, errors.New("give one of DIR, --id and --all")
	}
	dir, err := Path(c.Args().First())
	if err != nil {
		return nil, err
	}
	attached, err := daemon.List(c.Context)
	if err != nil {
		return nil, err
	}
	if id := pathIn(attached, dir); id != "" {
		return &id, nil
	}
	return nil, fmt.Errorf("%s is not an attached path", dir)
}

// PathUse says what a path is for.
func PathUse(canSeal, canStore bool) string {
	switch {
	case canSeal && canStore:
		return "seal, store"
	case canSeal:
		return "seal"
	case canStore:
		return "store"
	}
	return "read only"
}
