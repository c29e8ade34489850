//go:build ffi

package ffi

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

// No digest is published for the synthetic and non-interactive types, so the library is the judge of all.
func TestOurParentCacheIsTheLibrarys(t *testing.T) {
	// The library reads its directory once for each process.
	if os.Getenv("OWN_PROCESS") == "" {
		again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), "OWN_PROCESS=1", parents.Variable+"="+t.TempDir())
		if output, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	ours := t.TempDir()
	for _, proof := range []abi.RegisteredSealProof{0, 5, 10, 15, abi.RegisteredSealProof_StackedDrg8MiBV1_1_Feat_SyntheticPoRep} {
		file, err := parents.Dir(ours).Open(proof, func(string) {})
		if err == nil {
			err = errors.Join(file.Close(), ffi.GenerateSDR(proof, t.TempDir(), [32]byte{}))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	theirs, _ := filepath.Glob(filepath.Join(string(parents.DefaultDir()), "*"))
	for _, path := range theirs {
		want, _ := os.ReadFile(path)
		if got, err := os.ReadFile(filepath.Join(ours, filepath.Base(path))); err != nil || !bytes.Equal(got, want) {
			t.Errorf("our %s differs: %v", filepath.Base(path), err)
		}
	}
	if len(theirs) != 5 {
		t.Errorf("the library made %q", theirs)
	}
}
