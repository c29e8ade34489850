package watermark

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/filecoin-project/go-bitfield"

	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/miner/db"
)

// What can be wrong with a database.
const (
	isEmpty   = "is empty or missing"
	isForeign = "belongs to another miner"
	isOld     = "is older than this miner's files"
)

// A Finding is how a database compares with the miner's files.
type Finding struct {
	// Problem completes "the database ...". It is empty if the miner may go on.
	Problem string
	// Numbers has the sector numbers that were given out, and that the database lacks.
	Numbers bitfield.BitField
	// Revoked has the tokens that were revoked, and that the database would accept.
	Revoked []db.Token
	// Database is what was compared.
	Database db.Preview

	dirs     Dirs
	evidence evidence
}

// evidence is what the miner's directories say of its database.
type evidence struct {
	ownDirs []string
	// inOwnDirs has the repo's watermark first, if there is one.
	inOwnDirs, onPaths []storedWatermark
	// traces is nil if an own directory has a watermark.
	traces *traces
}

// Examine compares a database with the miner's directories, and changes neither.
// Another miner may be in charge of the database meanwhile.
func Examine(ctx context.Context, dirs Dirs, preview func(context.Context) (db.Preview, error)) (*Finding, error) {
	database, err := preview(ctx)
	if err != nil {
		return nil, err
	}
	found, err := gather(dirs, database)
	if err != nil {
		return nil, err
	}
	finding, err := compare(dirs, found, database)
	if err != nil || finding.Problem == "" {
		return finding, err
	}
	// The miner in charge may have written the files after the preview was read, so being ahead of it proves nothing.
	if database, err = preview(ctx); err != nil {
		return nil, err
	}
	return compare(dirs, found, database)
}

func gather(dirs Dirs, database db.Preview) (e evidence, err error) {
	inRepo, err := read(filepath.Join(dirs.Repo, ownDirFile))
	switch {
	case err == nil:
		e.inOwnDirs = append(e.inOwnDirs, inRepo)
	case errors.Is(err, errDamaged):
		return e, fmt.Errorf("%w, so the database cannot be checked: delete the file if you know that the database is the latest", err)
	case !errors.Is(err, fs.ErrNotExist):
		return e, err
	}
	e.ownDirs = dirs.ownDirs(dirs.sharedDir(database), inRepo.Shared)
	e.inOwnDirs = append(e.inOwnDirs, readEach(e.ownDirs[1:], func(dir string) string { return filepath.Join(dir, ownDirFile) })...)

	miner, pathDirs := database.Revision.Miner, dirs.paths(database.Places)
	if len(e.inOwnDirs) > 0 {
		miner = e.inOwnDirs[0].Miner
	} else {
		e.traces = findTraces(e.ownDirs, pathDirs)
	}
	e.onPaths = readEach(pathDirs, func(dir string) string { return pathFile(dir, miner) })
	return e, nil
}

// readEach gives the watermarks that can be read. No mount's fault may keep a miner from starting, or a standby from taking over.
func readEach(dirs []string, fileIn func(dir string) string) (readable []storedWatermark) {
	found, errs := paths.ReadEach(dirs, func(dir string) (storedWatermark, error) { return read(fileIn(dir)) })
	for i, err := range errs {
		if err == nil {
			readable = append(readable, found[i])
		} else if !errors.Is(err, fs.ErrNotExist) {
			log.Warnw("the database is not compared with a watermark", "error", err)
		}
	}
	return readable
}

func (e evidence) watermarks() []storedWatermark { return slices.Concat(e.inOwnDirs, e.onPaths) }

func compare(dirs Dirs, e evidence, database db.Preview) (*Finding, error) {
	f := &Finding{Database: database, dirs: dirs, evidence: e}
	for _, w := range e.watermarks() {
		lacks, err := f.noteMissing(w.Numbers, w.Revoked)
		if err != nil {
			return nil, err
		}
		if problem := w.problemWith(database, lacks); problem != "" {
			f.Problem = cmp.Or(f.Problem, fmt.Sprintf("%s: according to %s, the miner's database had reached revision %d by %s",
				problem, w.file, w.Revision, w.written.Format(time.DateTime)))
		}
	}
	if e.traces == nil {
		return f, nil
	}
	f.Problem = cmp.Or(f.Problem, e.traces.problemWith(database))
	_, err := f.noteMissing(e.traces.numbers(f.Problem != ""), e.traces.revoked())
	return f, err
}

func (w watermark) problemWith(database db.Preview, lacks bool) string {
	switch {
	case database.Revision.Miner == "":
		return isEmpty
	case database.Revision.Miner != w.Miner:
		return isForeign
	case lacks || database.Revision.Number < w.Revision:
		return isOld
	case database.Revision.Number == w.Revision && w.Fingerprint != "" && (database.Identity == nil || database.Identity.Fingerprint() != w.Fingerprint):
		// SQLite has laid this miner's log, with the revision in it, over another miner's file.
		return isForeign
	}
	return ""
}

// noteMissing adds what the database lacks of these to the finding, and reports whether it lacks any.
func (f *Finding) noteMissing(numbers bitfield.BitField, revoked []db.Token) (lacks bool, err error) {
	for _, token := range revoked {
		if !isRevokedIn(f.Database.Tokens, token.ID) {
			lacks = true
			if !isRevokedIn(f.Revoked, token.ID) {
				f.Revoked = append(f.Revoked, token)
			}
		}
	}
	missing, err := bitfield.SubtractBitField(numbers, f.Database.Numbers)
	if err != nil {
		return false, err
	}
	f.Numbers, err = bitfield.MergeBitFields(f.Numbers, missing)
	return lacks || Describe(missing) != "", err
}

func isRevokedIn(tokens []db.Token, id string) bool {
	return slices.ContainsFunc(tokens, func(t db.Token) bool { return t.ID == id && !t.Revoked.IsZero() })
}

// OtherMiner describes a miner other than the database's that has had sectors in one of the own directories. It is empty if there is none.
func (f *Finding) OtherMiner() string {
	for _, w := range f.evidence.inOwnDirs {
		if w.Miner != f.Database.Revision.Miner && Describe(w.Numbers) != "" {
			return fmt.Sprintf("%s is that of another miner, f0%d with the %s sectors %s", w.file, w.Actor, w.SectorSize.ShortString(), Describe(w.Numbers))
		}
	}
	return ""
}

// String is the problem, with what the database lacks.
func (f *Finding) String() string {
	var lacks []string
	if numbers := Describe(f.Numbers); numbers != "" {
		lacks = append(lacks, "sectors: "+numbers)
	}
	if len(f.Revoked) > 0 {
		lacks = append(lacks, fmt.Sprint("revocations of tokens: ", len(f.Revoked)))
	}
	if len(lacks) == 0 {
		return f.Problem
	}
	return fmt.Sprintf("%s (missing %s)", f.Problem, strings.Join(lacks, "; missing "))
}

// Note writes the watermark of a database that has no problem into the repo. A
// standby then knows its database, although it has never been in charge.
func (f *Finding) Note() {
	// Until its first revision, the traces of an earlier release must stay in force.
	if f.Database.Revision.Number == 0 {
		return
	}
	file := filepath.Join(f.dirs.Repo, ownDirFile)
	if err := watermarkOf(f.Database, f.dirs.sharedDir(f.Database)).raise(file); err != nil {
		log.Warnw("watermark not written", "file", file, "error", err)
	}
}
