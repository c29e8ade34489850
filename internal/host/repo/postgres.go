package repo

import (
	"os"
	"path/filepath"
)

// PostgresFile names the PostgreSQL database that a miner's repo was last run on.
const PostgresFile = "postgres"

// UsesPostgres reports whether a repo is that of a miner which may have standbys, or be one.
func UsesPostgres(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, PostgresFile))
	return err == nil
}
