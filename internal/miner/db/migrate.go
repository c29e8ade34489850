package db

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"

	"github.com/pressly/goose/v3"
)

// The migrations are in SQL that both databases take, but for the name of one type.
//
//go:embed migrations/*.sql
var migrations embed.FS

var blobType = regexp.MustCompile(`(?i)\bBLOB\b`)

func migrate(ctx context.Context, dialect goose.Dialect, connect connector) error {
	return migrateTo(ctx, dialect, connect, latestVersion())
}

func migrateTo(ctx context.Context, dialect goose.Dialect, connect connector, version int64) error {
	db := sql.OpenDB(connect)
	defer db.Close()
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	if dialect == goose.DialectPostgres {
		files = postgresFiles{files}
	}
	provider, err := goose.NewProvider(dialect, db, files)
	if err != nil {
		return err
	}
	current, err := provider.GetDBVersion(ctx)
	if err != nil {
		return err
	}
	if err := checkVersion(current); err != nil {
		return err
	}
	_, err = provider.UpTo(ctx, version)
	return err
}

// latestVersion is that of this release's schema. The migrations are numbered without gaps.
func latestVersion() int64 {
	files, _ := migrations.ReadDir("migrations") // they are embedded
	return int64(len(files))
}

func schemaVersion(ctx context.Context, db querier) (version int64, err error) {
	err = db.QueryRowContext(ctx, `SELECT coalesce(max(version_id), 0) FROM goose_db_version`).Scan(&version)
	return version, cmp.Or(err, checkVersion(version))
}

func checkVersion(current int64) error {
	if known := latestVersion(); current > known {
		return fmt.Errorf("its schema is version %d, and this release knows only %d: run a newer release", current, known)
	}
	return nil
}

// postgresFiles are migrations with BYTEA for BLOB.
type postgresFiles struct{ fs.FS }

func (f postgresFiles) Open(name string) (fs.File, error) {
	file, err := f.FS.Open(name)
	if err != nil || path.Ext(name) != ".sql" {
		return file, err
	}
	text, err := io.ReadAll(file)
	return translatedFile{file, bytes.NewReader(blobType.ReplaceAll(text, []byte("BYTEA")))}, err
}

type translatedFile struct {
	fs.File
	text io.Reader
}

func (f translatedFile) Read(into []byte) (int, error) { return f.text.Read(into) }
