package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sourceIn(repo string) Source {
	return Source{Release: "test", Repo: repo, Snapshot: func(_ context.Context, target string) error {
		return os.WriteFile(target, []byte("the database"), 0o600)
	}}
}

func aBackup(t *testing.T) []byte {
	source := sourceIn(t.TempDir())
	must(t, os.WriteFile(filepath.Join(source.Repo, "config.toml"), []byte("the settings"), 0o600))
	write, discard, err := source.Prepare(t.Context())
	must(t, err)
	defer discard()
	var packed bytes.Buffer
	must(t, write(&packed))
	return packed.Bytes()
}

// repacked passes each entry through a function, and packs the result with a valid gzip checksum.
func repacked(t *testing.T, backup []byte, change func(name, content string) (string, string)) io.Reader {
	unpacked, err := gzip.NewReader(bytes.NewReader(backup))
	must(t, err)
	var result bytes.Buffer
	packed := gzip.NewWriter(&result)
	from, to := tar.NewReader(unpacked), tar.NewWriter(packed)
	for header, err := from.Next(); err == nil; header, err = from.Next() {
		old, _ := io.ReadAll(from)
		if name, content := change(header.Name, string(old)); name != "" {
			_, err := add(to, name, int64(len(content)), strings.NewReader(content))
			must(t, err)
		}
	}
	must(t, to.Close())
	must(t, packed.Close())
	return &result
}

func TestNoCutOrFlippedBackupGivesOtherFiles(t *testing.T) {
	whole := aBackup(t)
	for at := range whole {
		if _, err := Verify(bytes.NewReader(whole[:at])); err == nil {
			t.Errorf("the first %d of %d bytes pass", at, len(whole))
		}
		flipped, dir := bytes.Clone(whole), t.TempDir()
		flipped[at] ^= 1
		if _, err := Unpack(bytes.NewReader(flipped), dir); err != nil {
			continue
		}
		if got, _ := os.ReadFile(filepath.Join(dir, DatabaseFile)); string(got) != "the database" {
			t.Errorf("with byte %d flipped, got %q", at, got)
		}
	}
}

func TestABackupHasOnlyItsOwnEntries(t *testing.T) {
	for cause, change := range map[string]func(name, content string) (string, string){
		"differ from their checksums": func(name, content string) (string, string) {
			return name, strings.Replace(content, "database", "databasE", 1)
		},
		`unexpected entry "../config`: func(name, content string) (string, string) {
			return strings.Replace(name, "config", "../config", 1), content
		},
		`unexpected entry "miner.db`: func(name, content string) (string, string) {
			return strings.Replace(name, "config.toml", DatabaseFile, 1), content
		},
		`unexpected entry "SHA256`: func(name, content string) (string, string) {
			return strings.Replace(name, DatabaseFile, "", 1), content
		},
		"cut short": func(name, content string) (string, string) { return strings.Replace(name, sumsFile, "", 1), content },
		"run a newer release": func(name, content string) (string, string) {
			return name, strings.Replace(content, `"Format": 1`, `"Format": 2`, 1)
		},
		"not a backup": func(name, content string) (string, string) {
			return strings.Replace(name, manifestFile, "notes", 1), content
		},
	} {
		if _, err := Unpack(repacked(t, aBackup(t), change), t.TempDir()); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestRestartsAndFailuresCostNoAutomaticBackup(t *testing.T) {
	repo := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		shelf := &Shelf{Settings: Settings{Interval: DefaultInterval, Keep: 2}, Source: sourceIn(repo), Fingerprint: "ours"}
		runFor := func(lifetime time.Duration) string {
			ctx, cancel := context.WithTimeout(t.Context(), lifetime)
			defer cancel()
			shelf.Run(ctx)
			return strings.Join(shelf.list(), " ")
		}
		must(t, shelf.BeforeMigration(t.Context(), 12))
		kept := runFor(13 * time.Hour)
		if want := "auto-ours-20000101T061000.000Z.tar.gz auto-ours-20000101T121000.000Z.tar.gz"; kept != want {
			t.Errorf("got %s, want %s", kept, want)
		}
		for range 4 {
			if got := runFor(time.Hour); got != kept {
				t.Errorf("after a restart, got %s", got)
			}
		}
		shelf.Snapshot = func(context.Context, string) error { return os.ErrPermission }
		if got := runFor(48 * time.Hour); got != kept {
			t.Errorf("after failures, got %s", got)
		}
		if others, _ := filepath.Glob(filepath.Join(repo, "backups", "schema-12-*")); len(others) != 1 {
			t.Errorf("got %q", others)
		}
	})
}

func TestKeepingNoBackupsTurnsBothKindsOff(t *testing.T) {
	repo := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		shelf := &Shelf{Settings: Settings{Interval: DefaultInterval}, Source: sourceIn(repo), Fingerprint: "ours"}
		ctx, cancel := context.WithTimeout(t.Context(), 2*DefaultInterval)
		defer cancel()
		must(t, shelf.BeforeMigration(ctx, 12))
		shelf.Run(ctx)
	})
	if _, err := os.Stat(filepath.Join(repo, "backups")); !os.IsNotExist(err) {
		t.Errorf("a backup was written: %v", err)
	}
}
