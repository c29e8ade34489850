package child

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyOurOwnLeftoversAreSweptAway(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "the operator's"), 0o700))
	_, _, err := Scratch(dir).NewDir()
	must(t, err)
	_, err = OpenScratch(dir)
	must(t, err)
	if left, _ := os.ReadDir(dir); len(left) != 1 || left[0].Name() != "the operator's" {
		t.Errorf("got %v", left)
	}
}
