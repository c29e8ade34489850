package sector

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	commp "github.com/filecoin-project/go-commp-utils/v2"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/storiface"
)

// Sealing is deterministic, so a ticket and the data give the same replica again. The old files become
// the flow's fallback, and stay until the new ones need their place: a replica with one bad block
// still answers nearly every challenge of a lotus-miner that reads the same disk.

// Rebuilding is what a rebuild makes, and from what.
type Rebuilding struct {
	// Files are the stored files that it replaces.
	Files storiface.SectorFileType
	// Uploaded is set if the operator has sent the data again.
	Uploaded bool `json:",omitempty"`
	// Forced is set if the replica's old checksum is not to be trusted.
	Forced bool `json:",omitempty"`
}

// CheckRebuild refuses a sector that cannot be rebuilt even with its data, before that is sent. It reads nothing.
type CheckRebuild struct{}

// Rebuild makes a lost or damaged replica again. Use it through a pointer.
type Rebuild struct {
	// Upload, unless empty, has the sector's data.
	Upload string
	// Proof is the one in the database, which an archived record lacks.
	Proof []byte
	// Force is for a replica that matches its checksum, as one does that was damaged before it was imported.
	Force bool

	// next is the record with which the flow begins, and from is the one that it was made from.
	next, from *Record
}

func (CheckRebuild) carryOut(c *command) error { return c.onFiles(c.sector.checkRebuildable) }

func (s *state) checkRebuildable() error {
	r := s.record
	if err := r.checkAtRest(); err != nil {
		return err
	}
	if _, commD := r.Content(); commD == "" || (len(r.Ticket) == 0 && !r.IsUpdated()) {
		return fmt.Errorf("sector %d cannot be rebuilt: it was downloaded without its --ticket and --comm-d", r.Number)
	}
	return nil
}

func (o *Rebuild) carryOut(c *command) error {
	s := c.sector
	unchanged := func() error {
		if err := s.checkRebuildable(); err != nil {
			return err
		}
		if s.record.Stored != o.from.Stored || s.record.Update != o.from.Update {
			return fmt.Errorf("sector %d has changed meanwhile: try again", s.record.Number)
		}
		return s.checkIdentified()
	}
	return c.onFiles(c.identifyCopies, func() error { return o.plan(c) }, func() error { return o.checkData(c) }, func() error {
		if err := unchanged(); err != nil {
			return err
		}
		if o.next.Custody.Rebuild.Uploaded {
			c.exclusive = true // or a second rebuild's data could take this one's place
			if err := c.ask(AdoptUpload{o.Upload}).Err; err != nil {
				return err
			}
		}
		o.begin(s)
		return nil
	})
}

// plan reads the stored files, and decides which to make again.
func (o *Rebuild) plan(c *command) error {
	s, r := c.sector, c.sector.record
	if err := s.checkRebuildable(); err != nil {
		return err
	}
	files := replica
	if r.IsUpdated() {
		files = updated
	}
	switch err := c.readBack(files); {
	case isPending(err):
		return err
	case err == nil && !o.Force && r.hasChecksumsOf(files):
		return fmt.Errorf("the replica of sector %d passes `miner sectors check %[1]d`: give --force to rebuild it all the same", r.Number)
	}
	if r.IsUpdated() {
		if err := c.checkKey(); err != nil {
			return err
		}
	}
	if r.Stored.Has(unsealed) {
		err := c.readBack(unsealed)
		if isPending(err) {
			return err
		} else if err != nil {
			files |= unsealed
		}
	}
	next := *r
	next.Custody.Rebuild = &Rebuilding{Files: files, Forced: o.Force}
	next.Custody.Rebuild.Uploaded = o.Upload != "" && !next.Pinned().Has(unsealed)
	o.next, o.from = &next, r
	return s.fillInPieces(&next)
}

func (r *Record) hasChecksumsOf(files storiface.SectorFileType) bool {
	return files&^filesIn(r.Checksums) == noFiles
}

// checkKey requires what an update is encoded with.
func (c *command) checkKey() error {
	r := c.sector.record
	err := errors.New("it was released")
	if r.Stored.Has(sectorKey) {
		err = c.readBack(replica)
	}
	if err == nil || isPending(err) {
		return err
	}
	return fmt.Errorf("the update of sector %d is rebuilt from its sector key, and %w: restore that with `miner sectors download %[1]d`", r.Number, err)
}

// fillInPieces gives a sector that came without its pieces a single one, which has the same CommD.
func (s *state) fillInPieces(r *Record) error {
	if len(r.Pieces) > 0 || r.IsUpdated() {
		return nil
	}
	commD, err := cid.Decode(r.CommD)
	whole := Piece{Size: abi.PaddedPieceSize(s.m.config.SectorSize), CID: commD}
	if r.CommD != s.m.config.EmptyCommD {
		whole.Length = int64(whole.Size.Unpadded())
	}
	r.Pieces = []Piece{whole}
	return err
}

// checkData refuses a rebuild that would wait for data which nobody has.
func (o *Rebuild) checkData(c *command) error {
	r := o.next
	if r.Pinned().Has(unsealed) || r.Custody.Rebuild.Uploaded || !r.HasData() {
		return nil
	}
	err := c.ask(CheckUpload{Record: r, Read: true}).Err
	if err == nil || isPending(err) {
		return err
	}
	var cause string
	if _, fromSource := errors.AsType[PieceError](err); fromSource {
		cause = fmt.Sprintf(" (%v)", err)
	}
	return fmt.Errorf("sector %d has no whole unsealed copy in reach%s: send its data with `miner sectors rebuild %[1]d --file FILE`, once for each of its pieces; "+
		"if only its cache is damaged, run `miner sectors unseal %[1]d --wait` first instead", r.Number, cause)
}

func (o *Rebuild) begin(s *state) {
	next := *s.record
	next.Pieces, next.Custody.Rebuild = o.next.Pieces, o.next.Custody.Rebuild
	if next.Archived { // or the output of PC1 would not be stored
		next.Proof, next.Archived = o.Proof, false
	}
	for _, file := range next.rebuilt().Each() {
		next.keepFallback(file)
		next.setLocations(file)
	}
	next.Step = StepRebuildAddPiece
	if next.IsUpdated() {
		next.Step = StepReencodeAddPiece
	}
	if next.Pinned().Has(unsealed) {
		next.Step = next.nextStep()
	}
	s.beginFlow(next, next.Step)
	// What an earlier rebuild has left was kept for lack of a whole replica. Now the data outlives it.
	s.ownSurvey().notBefore = time.Time{}
	for _, c := range s.leftovers(AllFiles) {
		c.leftover.retryAt = time.Time{}
	}
}

// rebuilt gives the files that a rebuild replaces.
func (r *Record) rebuilt() storiface.SectorFileType {
	return cmp.Or(r.Custody.Rebuild, &Rebuilding{}).Files
}

// isStoringRebuilt reports whether a rebuild has made its files, and only has to store them.
func (r *Record) isStoringRebuilt() bool {
	return r.IsRebuilding() && (r.step().stores() || r.step().check != nil)
}

// replacedByRebuild gives the old files that no path can have any more.
func (s *state) replacedByRebuild() (files storiface.SectorFileType) {
	for _, file := range s.record.rebuilt().Each() {
		mayHave := func(id storiface.PathID) bool { return !s.inReach(id) || s.isLeftover(id, file) }
		if !slices.ContainsFunc(s.record.Custody.Fallback[file], mayHave) {
			files |= file
		}
	}
	return files
}

// PiecesToWrite gives the pieces as AP is to find their bytes. Those that were sent again are not the catalog's.
func (r *Record) PiecesToWrite() []Piece {
	pieces, _ := r.Content()
	if rebuild := r.Custody.Rebuild; rebuild != nil && rebuild.Uploaded {
		pieces = slices.Clone(pieces)
		for i := range pieces {
			pieces[i].Entry = 0
		}
	}
	return pieces
}

// mayStayBeside reports whether an old file can stay on a worker's path while a rebuild's task runs there.
func (j *job) mayStayBeside(c fileCopy) bool {
	s := j.sector
	return s.record.rebuilt().Has(c.file) && s.record.isFallback(c.path, c.file) && !j.step.stores() && !s.m.path(c.path).canSeal
}

// isClearingAway reports whether an old file may be in the way of a rebuild's task, whose job then sees to its deletion.
func (s *state) isClearingAway(c fileCopy) bool {
	j := s.job
	return j != nil && j.task != nil && j.task.begun && s.record.rebuilt().Has(c.file) && s.record.isFallback(c.path, c.file)
}

// recordRebuilt also holds the new replica to the old one's checksum, which shows what a stock worker or a box's memory has spoiled.
func recordRebuilt(j *job, into *Record) error {
	before := into.Checksums
	if err := recordFiles(j, into); err != nil || into.Custody.Rebuild.Forced {
		return err
	}
	for _, file := range (j.reads & (sectorKey | storiface.FTUpdate)).Each() {
		if sum := into.Checksums[file]; sum != "" && before[file] != "" && sum != before[file] {
			return &storiface.CallError{Damaged: file, Message: fmt.Sprintf(
				"the new %s file differs from the old one's checksum: if that was damaged before it was imported, cancel, and rebuild with --force", file)}
		}
	}
	return nil
}

// The two functions below are steps' keep. They only compare, since the record has the commitments already.

func requireSameData(j *job, _ *delivery, into *Record) error {
	got, _, err := commp.PieceAggregateCommP(into.ProofType, PieceInfos(j.added))
	if _, want := into.Content(); err == nil && got.String() != want {
		return fmt.Errorf("the data gives CommD %s, and the sector has %s", got, want)
	}
	return err
}

func requireSameCommR(j *job, result *delivery, into *Record) error {
	if _, commD := into.Content(); result.Cids.Unsealed.String() != commD {
		return fmt.Errorf("%s encoded data with CommD %s, and the sector has %s", j.step.name(), result.Cids.Unsealed, commD)
	}
	if got, want := result.Cids.Sealed, into.LatestCommR(); got.String() != want {
		return fmt.Errorf("%s gave CommR %s, and the sector has %s: its ticket or its data is not what it was sealed with", j.step.name(), got, want)
	}
	return nil
}
