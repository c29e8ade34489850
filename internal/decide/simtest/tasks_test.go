package simtest

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	commp "github.com/filecoin-project/go-commp-utils/v2"
	"github.com/filecoin-project/go-commp-utils/v2/zerocomm"
	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

const (
	proofType = abi.RegisteredSealProof_StackedDrg2KiBV1_1
	// wrongLabels is the output of a PC1 on damaged data, whose CommD PC2 then reports.
	wrongLabels = "labels of other data"
)

var (
	emptyPieces = []sector.Piece{{Size: sectorSize}}
	// dataPieces are half data and half filler, so that AP takes two calls.
	dataPieces = []sector.Piece{{Name: "file", Length: 1016, Size: 1024, CID: dataCID}, {Offset: 1024, Size: 1024}}

	dataCID, _      = commcid.DataCommitmentV1ToCID(make([]byte, 32))
	emptyCommD      = zerocomm.ZeroPieceCommitment(abi.PaddedPieceSize(sectorSize).Unpadded())
	dataCommD, _, _ = commp.PieceAggregateCommP(proofType, []abi.PieceInfo{pieceInfo(dataPieces[0]), pieceInfo(dataPieces[1])})
)

func pieceInfo(p sector.Piece) abi.PieceInfo {
	if p.Length > 0 {
		return abi.PieceInfo{Size: p.Size, PieceCID: dataCID}
	}
	return abi.PieceInfo{Size: p.Size, PieceCID: zerocomm.ZeroPieceCommitment(p.Size.Unpadded())}
}

func commROf(source string) cid.Cid {
	digest := sha256.Sum256([]byte(source))
	commR, _ := commcid.ReplicaCommitmentV1ToCID(digest[:])
	return commR
}

func vanillaFor(record *sector.Record) []byte {
	if record.Update != nil {
		return []byte("vanilla for the update")
	}
	return append([]byte("vanilla for "), record.Seed...)
}

func proofOf(vanilla []byte) []byte { return append([]byte("proof of "), vanilla...) }

// storedForm is what a sector's file must hold once it is in long-term storage.
func storedForm(record *sector.Record, file storiface.SectorFileType) content {
	held := content{form: encoded, source: string(record.Ticket)}
	switch {
	case file == unsealed && (record.HasData() || len(record.Pieces) == 0):
		return content{form: plain, source: userData}
	case file == unsealed:
		return content{form: plain, source: zeros}
	case updated.Has(file):
		held.source = userData
	}
	if file.Has(cache | updateCache) {
		held.form = trimmed
	}
	return held
}

var durations = map[storiface.TaskType]time.Duration{
	storiface.TTPreCommit1: 80 * time.Second, storiface.TTPreCommit2: 25 * time.Second, storiface.TTCommit2: 25 * time.Second,
	storiface.TTUnseal: 40 * time.Second, storiface.TTReplicaUpdate: 20 * time.Second, storiface.TTProveReplicaUpdate2: 15 * time.Second,
	storiface.TTRegenSectorKey: 20 * time.Second,
}

func (c *call) work() error {
	defer c.cleanUp()
	switch {
	case c.stopped != nil:
		return c.stopped
	case c.Task == storiface.TTFetch && c.Mode == "":
		return c.fetch(c.Files, storiface.PathStorage, true)
	case c.Task == storiface.TTFetch:
		return c.fetch(c.Files, c.Kind, c.Mode == storiface.AcquireMove)
	case c.Task == storiface.TTFinalizeUnsealed:
		return c.releaseUnsealed()
	}
	files := c.files()
	if err := c.acquire(files); err != nil {
		return err
	}
	if err := c.checkInputs(files); err != nil {
		return err
	}
	c.inChild, c.began = c.Task != storiface.TTAddPiece, c.elapsed
	if c.Task == storiface.TTPreCommit2 {
		c.tear()
	}
	takes := cmp.Or(durations[c.Task], 4*time.Second)
	if err := c.takeTime(takes/2 + c.upTo(takes)); err != nil {
		return err
	}
	if c.streamEnded != nil && c.streamEnded() {
		return &storiface.CallError{Code: storiface.ErrTempUnknown, Message: "the data was cut off"}
	}
	if err := c.produce(files); err != nil {
		return err
	}
	return c.misbehave(files)
}

// files fills in those that depend on the call.
func (c *call) files() storiface.TaskFiles {
	files := c.Task.Files()
	switch {
	case c.Task == storiface.TTAddPiece && c.Piece > 0:
		return storiface.TaskFiles{Reads: unsealed, Changes: unsealed, Completes: unsealed}
	case c.Task == storiface.TTUnseal:
		files.Reads, files.CopiesReads = c.Files, true
	case c.Task == storiface.TTDownloadSector:
		files.Writes = c.Record.Downloads()
	}
	return files
}

func (c *call) acquire(files storiface.TaskFiles) error {
	err := c.fetch(files.Reads, storiface.PathSealing, !files.CopiesReads && !c.stock)
	if err == nil {
		err = c.fetch(files.Borrows, storiface.PathSealing, false)
	}
	if err == nil && files.Trims != noFiles {
		err = c.checkState(sector.CallWanted)
	}
	for _, file := range files.Changes.Each() {
		if err == nil {
			err = c.change(file)
		}
	}
	for _, file := range files.Writes.Each() {
		if err == nil {
			err = c.create(file)
		}
	}
	return err
}

func (c *call) rewrite(file storiface.SectorFileType, to form) {
	held := c.open[file].content
	held.form = to
	c.on[file].rewrite(c.key(file), c.open[file], held, c.name)
}

// tear begins PC2. Ours first restores the data from the cache's tree-d, so it loses nothing of a replica that it has encoded before.
func (c *call) tear() {
	if held := c.open[sealed]; !c.stock && held.source != foreign && c.db.records[c.number].Stored == noFiles && c.truth(c.number).finished == nil {
		held.form = torn
		return
	}
	c.rewrite(sealed, torn)
}

// made gives the content of a file that the task creates. What is made from a rotten file is rotten.
func (c *call) made(file storiface.SectorFileType) content {
	held := storedForm(c.Record, file).kept()
	switch c.Task {
	case storiface.TTAddPiece:
		if pieces, _ := c.Record.Content(); len(pieces) > 1 {
			held.form = unfinished
		}
	case storiface.TTPreCommit1:
		held.form = labelled
	case storiface.TTDownloadSector:
		held = storedForm(c.Record, file)
		held.rotten = c.Record.Download[file].URL == wrongURL
	}
	for input, open := range c.open {
		held.rotten = held.rotten || (open.rotten && !c.files().Writes.Has(input))
	}
	return held
}

func (c *call) produce(files storiface.TaskFiles) error {
	for _, file := range (files.Changes | files.Trims).Each() {
		if c.on[file].files[c.key(file)] != c.open[file] {
			return &storiface.CallError{Message: "a file has vanished", Damaged: file}
		}
		if files.Trims.Has(file) {
			c.rewrite(file, trimmed)
			continue
		}
		if err := c.checkFence(c.on[file], file); err != nil {
			return err
		}
		c.rewrite(file, storedForm(c.Record, file).kept().form)
	}
	if c.Task == storiface.TTUnseal && c.made(unsealed).rotten {
		return errors.New("the data does not have the sector's CommD")
	}
	made := map[storiface.SectorFileType]content{}
	for _, file := range files.Writes.Each() {
		made[file] = c.made(file)
	}
	for _, file := range files.Writes.Each() {
		if err := c.publish(file, made[file]); err != nil {
			return err
		}
	}
	for _, file := range files.Writes.Each() {
		if err := c.declare(c.on[file], file, !c.stock); err != nil {
			return err
		}
	}
	c.noteResult(files)
	return nil
}

func (c *call) noteResult(files storiface.TaskFiles) {
	for _, file := range files.Completes.Each() {
		if c.checksums == nil {
			c.checksums = sector.Checksums{}
		}
		c.checksums[file] = c.open[file].kept().String()
	}
	pieces, commD := c.Record.Content()
	switch c.Task {
	case storiface.TTAddPiece:
		c.result.Piece = pieceInfo(pieces[c.Piece])
		if c.rottenData {
			c.result.Piece.PieceCID, c.open[unsealed].rotten = emptyCommD, true
		}
	case storiface.TTPreCommit1:
		c.result.Output = []byte("labels")
	case storiface.TTPreCommit2:
		c.result.Cids = storiface.SectorCids{Unsealed: cid.MustParse(commD), Sealed: commROf(c.open[sealed].source)}
	case storiface.TTReplicaUpdate:
		c.result.Cids = storiface.SectorCids{Unsealed: cid.MustParse(commD), Sealed: commROf(userData)}
	case storiface.TTCommit1, storiface.TTProveReplicaUpdate1:
		c.result.Output = vanillaFor(c.Record)
	case storiface.TTCommit2, storiface.TTProveReplicaUpdate2:
		c.result.Output = proofOf(c.input)
	}
	if held := c.open[unsealed]; c.Task == storiface.TTPreCommit1 && held.rotten {
		c.result.Output = []byte(wrongLabels)
	}
	if string(c.Record.PreCommit1) == wrongLabels || (c.Task == storiface.TTReplicaUpdate && c.open[unsealed].rotten) {
		c.result.Cids.Unsealed = dataCID
	}
}

// misbehave now and then has a task fail, or give a result that the miner must refuse.
func (c *call) misbehave(files storiface.TaskFiles) error {
	t := c.truth(c.number)
	strikes := false
	for range 3 { // as likely as three other faults
		strikes = strikes || (t.cursed && c.unlucky())
	}
	if !strikes {
		return nil
	}
	c.logf("%s misbehaves in %s", c.name, c)
	switch c.dice.IntN(5) {
	case 0:
		return &storiface.CallError{Message: "it broke", GPUs: []string{"GPU-0"}}
	case 1:
		return &storiface.CallError{Message: "a file is damaged", Damaged: files.Reads}
	case 2:
		c.result = sector.Deliver{}
	case 3:
		c.result.Cids.Sealed, c.result.Piece.PieceCID = pick(c.world, cid.Undef, emptyCommD), cid.Undef
		if c.Task.MakesSNARK() {
			c.result.Output = []byte("garbage")
		}
	default:
		for _, file := range files.Completes.Each() {
			c.open[file].rotten, t.tampered = !c.stock, true
		}
	}
	return nil
}

func (c *call) releaseUnsealed() error {
	if err := c.takeTime(2 * time.Second); err != nil {
		return err
	}
	if err := c.checkState(sector.CallWanted); err != nil {
		return err
	}
	all, _, err := c.listed(unsealed)
	for _, e := range all {
		if c.stock || slices.Contains(c.disks, e.disk) {
			c.removeCopy(e.disk, unsealed)
		}
	}
	return err
}

// cleanUp lowers the fences of files that have no name, or were only changed. A stock worker that has failed deletes its output.
func (c *call) cleanUp() {
	for _, d := range c.disks {
		for _, file := range sector.AllFiles.Each() {
			if d.files[c.key(file)] == nil || c.files().Changes.Has(file) {
				c.lowerFence(d, file)
			}
			if held := c.open[file]; c.stock && held != nil && d.files[c.key(file)] == held && held.source == "" {
				c.unscanned[d] = true
			}
		}
	}
}

var errWrongFiles = errors.New("the wrong files")

// checkInputs fails a call on the wrong files, which for one that counts is the miner's fault.
func (c *call) checkInputs(files storiface.TaskFiles) error {
	for _, file := range (files.Reads | files.Borrows).Each() {
		held, want := c.open[file].content, storedForm(c.Record, file)
		good := []form{want.form, want.kept().form}
		switch {
		case c.Task == storiface.TTAddPiece:
			good = []form{unfinished}
		case c.Task == storiface.TTPreCommit2 && c.stock:
			good = []form{labelled} // it would encode twice
		case c.Task == storiface.TTPreCommit2:
			good = []form{labelled, torn, encoded}
		case c.Task == storiface.TTCommit1, c.Task == storiface.TTProveReplicaUpdate1 && updated.Has(file):
			good = []form{encoded}
		}
		if held.source == want.source && slices.Contains(good, held.form) {
			continue
		}
		if t := c.truth(c.number); c.isWanted() && !t.tampered && !t.wentBack && (!c.stock || c.Task != storiface.TTPreCommit2) {
			c.breakf("%s on %s is given a %s file that is %s", c, c.name, file, held)
		}
		return errWrongFiles
	}
	return nil
}
