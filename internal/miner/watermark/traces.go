package watermark

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/filecoin-project/go-bitfield"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/miner/tokens"
	"github.com/sealyard/sealyard/storiface"
)

// traces stand in for the watermark of a miner that has none, because an earlier
// release ran it last. They are the files that it wrote only after its database.
type traces struct {
	repo string
	// token is the repo's admin token, if a miner of ours wrote it.
	token    string
	uploads  []upload
	replicas []replica
}

// An upload is a sector's directory in an own directory's stagingDir.
type upload struct {
	number abi.SectorNumber
	dir    string
	// wasWorkedOn is set if it has more than the files that were uploaded.
	wasWorkedOn bool
}

// A replica is a sealed file on one of the miner's own paths.
type replica struct {
	sector abi.SectorID
	file   string
	path   storiface.PathID
	// inOwnDir is set for a path that the miner made itself. Others may have come with Lotus's sectors.
	inOwnDir bool
}

// pieceFiles matches what was uploaded, in a sector's directory.
const pieceFiles = "piece-*"

// sealingSteps are those of a sector that has no replica in long-term storage yet.
var sealingSteps = []sector.Step{
	sector.StepAddPiece, sector.StepPreCommit1, sector.StepPreCommit2, sector.StepCommit1, sector.StepCommit2,
	sector.StepFinalize, sector.StepReleaseUnsealed, sector.StepRefill, sector.StepMove,
}

// findTraces takes what it can read, and the repo as the first own directory.
func findTraces(ownDirs, pathDirs []string) *traces {
	t := &traces{repo: ownDirs[0]}
	if token := repo.Token(t.repo); tokens.IsForRepo(token) {
		t.token = token
	}
	uploads, _ := paths.ReadEach(ownDirs, func(dir string) ([]upload, error) { return uploadsIn(dir), nil })
	for _, u := range slices.Concat(uploads...) {
		// One directory can have two names.
		if !t.hasUpload(u.number) {
			t.uploads = append(t.uploads, u)
		}
	}
	replicas, _ := paths.ReadEach(pathDirs, func(path string) ([]replica, error) { return replicasOn(path, slices.Contains(ownDirs, path)), nil })
	t.replicas = slices.Concat(replicas...)
	return t
}

func replicasOn(path string, isOwnDir bool) (replicas []replica) {
	config, _ := paths.ReadPathConfig(path)
	dir := filepath.Join(path, storiface.FTSealed.String())
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if id, err := storiface.ParseSectorName(entry.Name()); err == nil && config.ID != "" {
			replicas = append(replicas, replica{id, filepath.Join(dir, entry.Name()), config.ID, isOwnDir})
		}
	}
	return replicas
}

func uploadsIn(ownDir string) (uploads []upload) {
	entries, _ := os.ReadDir(filepath.Join(ownDir, stagingDir))
	for _, entry := range entries {
		number, err := strconv.ParseUint(entry.Name(), 10, 63)
		if err != nil || !entry.IsDir() {
			continue
		}
		u := upload{number: abi.SectorNumber(number), dir: filepath.Join(ownDir, stagingDir, entry.Name())}
		outputs, _ := fs.Glob(os.DirFS(u.dir), "commit1*") // the pattern is valid
		u.wasWorkedOn = len(outputs) > 0
		uploads = append(uploads, u)
	}
	return uploads
}

func (t *traces) hasUpload(number abi.SectorNumber) bool {
	return slices.ContainsFunc(t.uploads, func(u upload) bool { return u.number == number })
}

func (t *traces) problemWith(database db.Preview) string {
	return cmp.Or(t.tokenProblem(database), t.uploadProblem(database), t.replicaProblem(database))
}

// tokenProblem relies on the repo's token being listed before it is written.
func (t *traces) tokenProblem(database db.Preview) string {
	if t.token == "" {
		return ""
	}
	if database.Identity == nil {
		return fmt.Sprintf("%s: the token in %s shows that a miner has run there", isEmpty, t.repo)
	}
	if _, err := api.Secret(database.Identity.Secret).Open(t.token); err != nil {
		return fmt.Sprintf("%s: it did not sign the token in %s", isForeign, t.repo)
	}
	if !slices.ContainsFunc(database.Tokens, func(listed db.Token) bool { return listed.ID == api.TokenID(t.token) }) {
		return fmt.Sprintf("%s: it does not list the token in %s", isOld, t.repo)
	}
	return ""
}

// uploadProblem lets one untouched upload pass, since a crash can fall between naming it and storing its sector.
func (t *traces) uploadProblem(database db.Preview) string {
	unknown := slices.DeleteFunc(slices.Clone(t.uploads), func(u upload) bool { return has(database.Numbers, uint64(u.number)) })
	switch {
	case len(unknown) == 0:
		return ""
	case database.Identity == nil:
		return fmt.Sprintf("%s: %s has the data of a sector", isEmpty, unknown[0].dir)
	case len(unknown) > 1 || unknown[0].wasWorkedOn:
		return fmt.Sprintf("%s: %s has the data of a sector that it does not know", isOld, unknown[0].dir)
	}
	return ""
}

// replicaProblem looks for a sector that has been sealed since the database was copied.
func (t *traces) replicaProblem(database db.Preview) string {
	for _, r := range t.replicas {
		at, unfinished := slices.BinarySearchFunc(database.Unfinished, r.sector.Number, func(s db.UnfinishedSector, number abi.SectorNumber) int {
			return cmp.Compare(s.Number, number)
		})
		if !unfinished || database.Identity == nil || r.sector.Miner != database.Identity.Actor {
			continue
		}
		known := database.Unfinished[at]
		// An upload is deleted only once the database has its sector as sealed.
		uploadIsGone := !t.hasUpload(known.Number) && slices.ContainsFunc(known.Pieces, func(p sector.Piece) bool { return p.Length > 0 })
		if slices.Contains(sealingSteps, known.Step) && !slices.Contains(known.Visited, r.path) && (r.inOwnDir || uploadIsGone) {
			return fmt.Sprintf("%s: it has sector %d at the step %s, and %s is there already", isOld, known.Number, known.Step, r.file)
		}
	}
	return ""
}

// numbers gives those that were probably given out. A replica that the database does
// not know may be Lotus's, so it counts only once the database is known to be wrong.
func (t *traces) numbers(withReplicas bool) bitfield.BitField {
	numbers := bitfield.New()
	for _, u := range t.uploads {
		numbers.Set(uint64(u.number))
	}
	for _, r := range t.replicas {
		if withReplicas && r.inOwnDir {
			numbers.Set(uint64(r.sector.Number))
		}
	}
	return numbers
}

// revoked gives the repo's earlier tokens, since it gets a new one only when the last is revoked.
func (t *traces) revoked() (revoked []db.Token) {
	for _, record := range tokens.ReplacedBy(t.token) {
		record.Revoked = time.Now()
		revoked = append(revoked, db.Token(record))
	}
	return revoked
}
