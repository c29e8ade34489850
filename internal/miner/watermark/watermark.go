// Package watermark notices a database that is not the one which the miner left:
// an old copy, an empty one, or another miner's. A miner that believed such a
// database would delete finished files, give out used sector numbers and accept
// revoked tokens.
//
// A watermark is a small file, outside the database, that says how far the database
// has come. It is written only after the database has stored all that it says, and
// is replaced in one step. So no crash can leave a watermark ahead of its
// database, and one that is ahead proves that the database has gone back.
//
// Watermarks are kept in the miner's own directories, which are its repo and its
// --shared, and on its storage paths.
//
// A Keeper writes watermarks while the miner runs, Examine compares them with a
// database before the miner starts, and Accept carries out the operator's
// decision to go on regardless.
package watermark

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/filecoin-project/go-bitfield"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/renameio/v2"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/miner/db"
)

var log = logging.Logger("miner")

var errDamaged = errors.New("is damaged")

// A watermark is what a database is known to have stored.
type watermark struct {
	Miner    string
	Revision int64
	// These three are the database's identity, and zero before it has one.
	Actor       abi.ActorID
	SectorSize  abi.SectorSize
	Fingerprint string
	// Shared is the directory of the staged data, which an empty database could not name.
	Shared string `json:",omitempty"`
	// Numbers has every sector number that was given out.
	Numbers bitfield.BitField
	Revoked []db.Token
}

func watermarkOf(database db.Preview, shared string) watermark {
	w := watermark{Miner: database.Revision.Miner, Revision: database.Revision.Number, Shared: shared, Numbers: database.Numbers}
	if id := database.Identity; id != nil {
		w.Actor, w.SectorSize, w.Fingerprint = id.Actor, id.SectorSize, id.Fingerprint()
	}
	for _, token := range database.Tokens {
		if !token.Revoked.IsZero() {
			w.Revoked = append(w.Revoked, token)
		}
	}
	return w
}

// A storedWatermark is one that was read from a file.
type storedWatermark struct {
	watermark
	file    string
	written time.Time
}

func read(file string) (storedWatermark, error) {
	w := storedWatermark{file: file}
	text, err := os.ReadFile(file)
	if err != nil {
		return w, err
	}
	if info, err := os.Stat(file); err == nil {
		w.written = info.ModTime()
	}
	err = json.Unmarshal(text, &w.watermark)
	if err == nil {
		_, err = w.Numbers.Count() // which checks the runs
	}
	if err != nil || w.Miner == "" {
		return w, fmt.Errorf("%s %w", file, errDamaged)
	}
	return w, nil
}

// write replaces a file, unless it has this watermark already: a restart should need no room on the disk.
func (w watermark) write(file string) error {
	text, err := json.Marshal(w)
	if err != nil {
		return err
	}
	text = append(text, '\n')
	if old, _ := os.ReadFile(file); bytes.Equal(old, text) {
		return nil
	}
	dir := filepath.Dir(file)
	if err := renameio.WriteFile(file, text, 0o644, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	return paths.Sync(dir)
}

// raise is write, but keeps a file that is evidence against this database. One
// can appear while the miner runs, on a mount that was away when it started.
func (w watermark) raise(file string) error {
	if old, err := read(file); err == nil && (old.Miner != w.Miner || old.Revision > w.Revision) {
		return errors.New("it is ahead of the database, or another miner's: restart the miner to have that examined")
	}
	return w.write(file)
}
