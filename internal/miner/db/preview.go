package db

import (
	"context"
	"database/sql"

	"github.com/filecoin-project/go-bitfield"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// The schema versions that added these tables. A preview is read before any migration.
const (
	tokensVersion   = 4
	placesVersion   = 6
	revisionVersion = 10
	piecesVersion   = 12
)

const isUnfinished = `step NOT IN ('` + string(sector.StepSealed) + `', '` + string(sector.StepRemoved) + `')`

// A Preview is what a miner checks before it changes a database. That of a new database is empty.
type Preview struct {
	// Version is that of its schema.
	Version  int64
	Identity *Identity
	// Revision has only a Miner, taken from the identity, until one is set.
	Revision Revision
	Places   []Place
	Tokens   []Token
	// Numbers has those of all sectors, removed and lost ones too.
	Numbers    bitfield.BitField
	Unfinished []UnfinishedSector
	HasPieces  bool
}

// IsOutdated reports whether opening the database would migrate it.
func (p *Preview) IsOutdated() bool { return p.Version < latestVersion() }

// IsUnused reports whether the database has never had a sector or a piece.
func (p *Preview) IsUnused() bool {
	empty, _ := p.Numbers.IsEmpty() // it fails only for malformed runs
	return empty && !p.HasPieces
}

// An UnfinishedSector is the part of a Sector that shows where its files can be.
type UnfinishedSector struct {
	Number  abi.SectorNumber
	Step    sector.Step
	Pieces  []sector.Piece
	Visited []storiface.PathID
}

// Every version of the schema has these columns.
var unfinishedTable = newTable("sectors", func(s *UnfinishedSector) []column {
	return []column{
		{"number", &s.Number},
		{"step", &s.Step},
		{"pieces", jsonColumn{&s.Pieces}},
		{"visited", jsonColumn{&s.Visited}},
	}
})

var numberTable = newTable("sectors", func(number *uint64) []column { return []column{{"number", number}} })

// Preview reads one of a database that is open.
func (s *Store) Preview(ctx context.Context) (preview Preview, err error) {
	err = s.db.read(ctx, func() (err error) {
		preview, err = readPreview(ctx, s.db.readers)
		return err
	})
	return preview, err
}

func readPreview(ctx context.Context, db *sql.DB) (p Preview, err error) {
	version, err := schemaVersion(ctx, db)
	if err != nil || version == 0 {
		return p, err
	}
	p.Version = version
	if err := p.readOwner(ctx, db, version); err != nil {
		return p, err
	}
	if version >= tokensVersion {
		if p.Tokens, err = tokenTable.scan(ctx, db, tokenTable.all()); err != nil {
			return p, err
		}
	}
	if version >= placesVersion {
		if p.Places, err = placeTable.scan(ctx, db, placeTable.all().OrderByAsc("dir")); err != nil {
			return p, err
		}
	}
	if version >= piecesVersion {
		if err := db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM pieces)`).Scan(&p.HasPieces); err != nil {
			return p, err
		}
	}
	return p, p.readSectors(ctx, db)
}

func (p *Preview) readOwner(ctx context.Context, db *sql.DB, version int64) error {
	identities, err := identityTable.scan(ctx, db, identityTable.all())
	if len(identities) > 0 {
		p.Identity, p.Revision.Miner = &identities[0], identities[0].Fingerprint()
	}
	if err != nil || version < revisionVersion {
		return err
	}
	revisions, err := revisionTable.scan(ctx, db, revisionTable.all())
	if len(revisions) > 0 {
		p.Revision = revisions[0]
	}
	return err
}

func (p *Preview) readSectors(ctx context.Context, db *sql.DB) error {
	rows, err := numberTable.scan(ctx, db, numberTable.all())
	if err != nil {
		return err
	}
	numbers := bitfield.New()
	for _, number := range rows {
		numbers.Set(number)
	}
	if p.Numbers, err = bitfield.MergeBitFields(numbers, p.Revision.Lost); err != nil {
		return err
	}
	p.Unfinished, err = unfinishedTable.scan(ctx, db, unfinishedTable.all().Where(isUnfinished).OrderByAsc("number"))
	return err
}
