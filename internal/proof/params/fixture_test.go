package params

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
)

const (
	small abi.SectorSize = 2 << 10
	large abi.SectorSize = 32 << 30
)

// sample is a tiny set in bellperson's format.
type sample struct{ key, params []byte }

var officialSample, insecureSample = newSample('o'), newSample('i')

func newSample(fill byte) sample {
	list := func(count, pointBytes int) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(count)), bytes.Repeat([]byte{fill}, count*pointBytes)...)
	}
	key := append(bytes.Repeat([]byte{fill}, 864), list(2, 96)...)
	return sample{key, bytes.Join([][]byte{key, list(7, 96), list(5, 96), list(4, 96), list(3, 96), list(3, 192)}, nil)}
}

// fixture is a supply whose official files are officialSample and whose generator
// writes insecureSample. Its two directories do not exist yet.
type fixture struct {
	supply
	official, insecure string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{
		supply:   supply{manifest: upstreamManifest(), generate: writeInsecureSample, download: upstream.download},
		official: filepath.Join(t.TempDir(), "deep", "official"),
		insecure: filepath.Join(t.TempDir(), "deep", "insecure [1]"),
	}
	for name, file := range f.manifest {
		file.Digest = digest(officialSample.content(name))
		f.manifest[name] = file
	}
	t.Setenv(officialDirEnv, f.official)
	t.Setenv(insecureDirEnv, f.insecure)
	t.Setenv("TRUST_PARAMS", "")
	return f
}

func (s sample) content(name string) []byte {
	if strings.HasSuffix(name, ".vk") {
		return s.key
	}
	return s.params
}

func writeInsecureSample(_ string, _ abi.SectorSize, keyPath, paramsPath string) error {
	if err := os.WriteFile(keyPath, insecureSample.key, 0o644); err != nil || paramsPath == "" {
		return err
	}
	return os.WriteFile(paramsPath, insecureSample.params, 0o644)
}

func sealOf(t *testing.T, size abi.SectorSize) subject {
	t.Helper()
	c, err := upstream.manifest.subject(Seal, size)
	must(t, err)
	return c
}

// put writes those of the sample's files that are not nil.
func put(t *testing.T, dir string, size abi.SectorSize, s sample) {
	t.Helper()
	for _, name := range sealOf(t, size).files(Proving) {
		if content := s.content(name); content != nil {
			must(t, os.MkdirAll(dir, 0o755))
			must(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
		}
	}
}

func namesIn(dir string) []string {
	entries, _ := os.ReadDir(dir) // a missing directory is an empty one
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got error %v, want one line with %q", err, part)
	}
}

func wantSet(t *testing.T, got Set, dir string, s sample) {
	t.Helper()
	want := Set{Dir: dir}
	want.Digest, want.Insecure = digest(s.key), !bytes.Equal(s.key, officialSample.key)
	if got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
