package params

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
)

func TestFindPrefersAWholeOfficialSet(t *testing.T) {
	f := newFixture(t)
	put(t, f.insecure, small, insecureSample)
	wantSet(t, f.find(Seal, small, Verifying), f.insecure, insecureSample)

	put(t, f.official, small, sample{key: officialSample.key})
	wantSet(t, f.find(Seal, small, Verifying), f.official, officialSample)
	wantSet(t, f.find(Seal, small, Proving), f.insecure, insecureSample)

	put(t, f.official, small, officialSample)
	wantSet(t, f.find(Seal, small, Proving), f.official, officialSample)
}

func TestTheKeyAndNotTheDirectoryMakesASetInsecure(t *testing.T) {
	f := newFixture(t)
	put(t, f.official, largestInsecure, insecureSample)
	wantSet(t, f.find(Seal, largestInsecure, Proving), f.official, insecureSample)
	put(t, f.insecure, large, officialSample)
	wantSet(t, f.find(Seal, large, Proving), f.insecure, officialSample)
}

func TestFindSaysWhatIsWrongAndWhatToRun(t *testing.T) {
	key, params := officialSample.key, officialSample.params
	for name, c := range map[string]struct {
		size  abi.SectorSize
		use   Use
		files sample
		want  string
	}{
		"nothing":      {small, Proving, sample{}, "`worker params generate --sector-size 2KiB`"},
		"no key":       {large, Verifying, sample{}, "no verifying key for 32GiB sectors: run `miner params fetch --sector-size 32GiB`"},
		"key only":     {small, Proving, sample{key: key}, "no proving parameters for 2KiB sectors: run"},
		"empty key":    {small, Verifying, sample{key: []byte{}}, "damaged"},
		"short key":    {small, Verifying, sample{key: key[:len(key)-1]}, "damaged"},
		"mixed":        {small, Proving, sample{key, insecureSample.params}, "different sets"},
		"too insecure": {large, Verifying, insecureSample, "refused for sectors above 8MiB"},
		"no such size": {4096, Proving, sample{}, "no seal proof for sectors of 4 KiB"},
		"short params": {small, Proving, sample{key, params[:len(params)-1]}, "cut short"},
		"half params":  {small, Proving, sample{key, params[:len(params)/2]}, "cut short"},
		"empty params": {small, Proving, sample{key, []byte{}}, "cut short"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if c.files.key != nil {
				put(t, f.official, c.size, c.files)
			}
			if got := f.find(Seal, c.size, c.use); !strings.Contains(got.Problem, c.want) || got.Digest != "" {
				t.Errorf("got %+v, want only a problem with %q", got, c.want)
			}
		})
	}
}

func TestTheInsecureDirectoryDefaultsToTheUsersCache(t *testing.T) {
	f, cache := newFixture(t), t.TempDir()
	t.Setenv(insecureDirEnv, " ")
	t.Setenv("XDG_CACHE_HOME", cache)
	dir := filepath.Join(cache, "sealyard", "insecure-params")
	put(t, dir, small, insecureSample)
	wantSet(t, f.find(Seal, small, Proving), dir, insecureSample)
}

func TestTheManifestIsTheLinkedLibrarys(t *testing.T) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/filecoin-project/filecoin-ffi").Output()
	must(t, err)
	module := strings.TrimSpace(string(out))
	if module == "" {
		t.Skip("filecoin-ffi is not in the module cache")
	}
	theirs, err := os.ReadFile(filepath.Join(module, "parameters.json"))
	must(t, err)
	if !bytes.Equal(manifestJSON, theirs) {
		t.Errorf("parameters.json is out of date: copy it from %s", module)
	}
}

func TestEverySectorSizeHasBothFiles(t *testing.T) {
	for _, info := range abi.SealProofInfos {
		for _, name := range sealOf(t, info.SectorSize).files(Proving) {
			if file := upstream.manifest[name]; file.CID == "" || file.SectorSize != info.SectorSize {
				t.Errorf("%s is listed as %+v, want a file for %d bytes", name, file, info.SectorSize)
			}
		}
	}
}
