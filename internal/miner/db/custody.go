package db

import (
	"context"
	"database/sql"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Custody is what must be known of a sector's files before one is trusted or deleted.
type Custody struct {
	// Made has the checksums that the present flow's tasks took of their files as they made them.
	Made map[storiface.SectorFileType]string `json:",omitempty"`
	// Released has the checksums of the stored files that were given up, by which one in the trash is known again.
	Released map[storiface.SectorFileType]string `json:",omitempty"`
	// Fallback has the homes of the stored files that the present flow makes again or releases.
	// They count again if the flow is cancelled.
	Fallback map[storiface.SectorFileType][]storiface.PathID `json:",omitempty"`
	// Foreign has the files under the sector's name that this miner did not put there.
	Foreign map[storiface.PathID]storiface.SectorFileType `json:",omitempty"`

	// Finalized and Updated are set for good once the sector has come so far. Until
	// then a finished replica or an update on a disk is not of this record's making.
	Finalized bool `json:",omitempty"`
	Updated   bool `json:",omitempty"`

	// Removed is a sealed sector as it was before its removal, unless SkipTrash is set.
	Removed   *Sector `json:",omitempty"`
	SkipTrash bool    `json:",omitempty"`
}

// A ForeignNumber is the highest number among the unknown sectors that a path has held.
type ForeignNumber struct {
	Path    storiface.PathID
	Highest abi.SectorNumber
}

func (n *ForeignNumber) fields() []any { return []any{&n.Path, &n.Highest} }

// ForeignNumbers returns those of all paths.
func (s *Store) ForeignNumbers(ctx context.Context) ([]ForeignNumber, error) {
	return query[ForeignNumber](ctx, s, `SELECT path, highest FROM foreign_numbers`)
}

// SaveForeignNumber replaces that of one path.
func (s *Store) SaveForeignNumber(ctx context.Context, number ForeignNumber) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO foreign_numbers (path, highest) VALUES ($1, $2)
			ON CONFLICT (path) DO UPDATE SET highest = $2`, number.fields()...)
		return err
	})
}
