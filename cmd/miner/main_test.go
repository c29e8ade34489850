package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
)

func TestAPrefixMustNameOneID(t *testing.T) {
	ids := []uuid.UUID{{0xab, 0x01}, {0xab, 0x02}, uuid.Nil}
	find := func(prefix string) (uuid.UUID, error) {
		return byPrefix(prefix, "call", ids, func(id uuid.UUID) uuid.UUID { return id })
	}
	if got, err := find(" AB02"); got != ids[1] || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	for prefix, want := range map[string]string{"ab": "2 calls", "": "no call", "00": "no call"} {
		if _, err := find(prefix); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", prefix, err, want)
		}
	}
}

func TestProofsFollowTheSectorSize(t *testing.T) {
	for version, want := range map[string]abi.RegisteredSealProof{
		"v1":   abi.RegisteredSealProof_StackedDrg32GiBV1,
		"V1_1": abi.RegisteredSealProof_StackedDrg32GiBV1_1,
		"v1.1": abi.RegisteredSealProof_StackedDrg32GiBV1_1,
	} {
		if got, err := parseProof(version, 32<<30); got != want || err != nil {
			t.Errorf("%s: got %d, %v, want %d", version, got, err, want)
		}
	}
}

func TestAFailedWriteKeepsTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	damaged := errors.New("damaged")
	err := writeFile(path, func(out io.Writer) error {
		_, err := io.WriteString(out, "new")
		return errors.Join(err, damaged)
	})
	content, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(dir)
	if !errors.Is(err, damaged) || string(content) != "old" || len(entries) != 1 {
		t.Errorf("got %v, with %q among %v", err, content, entries)
	}
}
