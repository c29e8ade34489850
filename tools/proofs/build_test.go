package proofs_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

const module = "github.com/filecoin-project/filecoin-ffi"

var libraryFiles = []string{"libfilcrypto.a", "filcrypto.h", "filcrypto.pc"}

// A box is a checkout with its own cache, tools and libraries. It has no Rust.
type box struct {
	checkout, cache, tools, libraries string
}

func newBox(t *testing.T) box {
	t.Helper()
	b := box{checkout: t.TempDir(), cache: t.TempDir(), tools: t.TempDir(), libraries: t.TempDir()}
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join("..", "..", name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(b.checkout, name), content, 0o644))
	}
	for _, name := range strings.Fields(`ar as bash cat cc chmod cp curl cut dirname echo find flock go grep gzip mkdir mv
		pkg-config readelf realpath rm sed sha256sum sort tar tr uname xargs`) {
		path, err := exec.LookPath(name)
		if err != nil {
			t.Skipf("build.sh needs %s", name)
		}
		must(t, os.Symlink(path, filepath.Join(b.tools, name)))
	}
	for _, name := range []string{"hwloc", "OpenCL"} {
		must(t, os.WriteFile(filepath.Join(b.libraries, name+".pc"), []byte("Name: x\nVersion: 1\nDescription: x\n"), 0o644))
	}
	if b.command("go", "mod", "download", module).Run() != nil {
		t.Skip("filecoin-ffi is not in the module cache")
	}
	return b
}

func (b box) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = b.checkout
	cmd.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off", "no_proxy=*", "PATH="+b.tools, "XDG_CACHE_HOME="+b.cache,
		"PKG_CONFIG_LIBDIR="+b.libraries, "PKG_CONFIG_PATH=", "GPU=", "CUDA_ARCHS=", "BUILD_DIR=", "MULTICORE=", "PORTABLE=", "FETCH=", "FVM=")
	return cmd
}

// link runs `build.sh link` against a release and returns the lines it printed.
func (b box) link(t *testing.T, from *release, options ...string) ([]string, error) {
	t.Helper()
	script, err := filepath.Abs("build.sh")
	must(t, err)
	cmd := b.command(script, "link")
	cmd.Env = append(append(cmd.Env, "FFI_RELEASE_URL="+from.url), options...)
	out, err := cmd.CombinedOutput()
	return strings.Split(strings.TrimSpace(string(out)), "\n"), err
}

func (b box) wantNothingInstalled(t *testing.T) {
	t.Helper()
	installed, err := filepath.Glob(filepath.Join(b.cache, "sealyard", "ffi-*"))
	must(t, err)
	if _, err := os.Stat(filepath.Join(b.checkout, ".build")); !errors.Is(err, os.ErrNotExist) || installed != nil {
		t.Errorf("the failure left %q in the cache; .build: %v", installed, err)
	}
}

type release struct {
	url       string
	downloads atomic.Int32
}

// serve publishes an archive on loopback; nil publishes nothing.
func serve(t *testing.T, archive []byte) *release {
	r := new(release)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.downloads.Add(1)
		if asset, _ := filepath.Match("/v*/filecoin-ffi-*-standard.tar.gz", request.URL.Path); !asset || archive == nil {
			http.NotFound(w, request)
			return
		}
		_, _ = w.Write(archive)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// archiveOf lays files out as upstream's releases do. Each holds its own name.
func archiveOf(t *testing.T, names []string) []byte {
	t.Helper()
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	files := tar.NewWriter(compressed)
	for _, name := range names {
		must(t, files.WriteHeader(&tar.Header{Name: "tmp.a1b2/lib/" + name, Mode: 0o644, Size: int64(len(name))}))
		_, err := files.Write([]byte(name))
		must(t, err)
	}
	must(t, errors.Join(files.Close(), compressed.Close()))
	return archive.Bytes()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFetchDownloadsOnceAndPointsGoAtTheLibrary(t *testing.T) {
	b, from := newBox(t), serve(t, archiveOf(t, libraryFiles))
	for range 2 {
		if lines, err := b.link(t, from, "FETCH=1"); err != nil {
			t.Fatalf("%v: %q", err, lines)
		}
	}
	if n := from.downloads.Load(); n != 1 {
		t.Errorf("downloaded %d times", n)
	}

	list := b.command("go", "list", "-m", "-f", "{{.Dir}}", module)
	list.Env = append(list.Env, "GOWORK="+filepath.Join(b.checkout, ".build", "go.work"))
	dir, err := list.Output()
	must(t, err)
	for _, name := range libraryFiles {
		content, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), name))
		if string(content) != name {
			t.Errorf("%s holds %q, %v", name, content, err)
		}
	}
	if features, err := os.ReadFile(filepath.Join(b.checkout, ".build", "features")); !bytes.HasPrefix(features, []byte("prebuilt")) {
		t.Errorf("the features are %q, %v", features, err)
	}
}

func TestABadReleaseInstallsNothing(t *testing.T) {
	whole := archiveOf(t, libraryFiles)
	for want, archive := range map[string][]byte{
		"could not download":         nil,
		"is not a whole archive":     whole[:len(whole)/2],
		"does not hold filcrypto.pc": archiveOf(t, libraryFiles[:2]),
	} {
		t.Run(want, func(t *testing.T) {
			b := newBox(t)
			lines, err := b.link(t, serve(t, archive), "FETCH=1")
			if err == nil || !strings.Contains(lines[len(lines)-1], want) {
				t.Errorf("got %v and %q, want a failure with %q", err, lines, want)
			}
			b.wantNothingInstalled(t)
		})
	}
}

func TestWhatIsMissingOrMistypedGetsOneLine(t *testing.T) {
	for _, c := range []struct{ options, without, want string }{
		{"", "", "cargo is missing: install Rust"},
		{"", "cc", "cc is missing: apt-get install build-essential"},
		{"", "pkg-config", "pkg-config is missing: apt-get install pkg-config"},
		{"GPU=CUDA", "", "nvcc is missing"},
		{"GPU=opencl", "OpenCL.pc", "apt-get install ocl-icd-opencl-dev"},
		{"GPU=metal", "", "GPU=metal is not understood: use GPU=cuda, GPU=cuda-supraseal or GPU=opencl"},
		{"GPU=cuda-supraseal", "", "nvcc is missing: install"},
		{"CUDA_ARCHS=86", "", "CUDA_ARCHS needs GPU=cuda"},
		{"MULTICORE=1", "hwloc.pc", "apt-get install libhwloc-dev"},
		{"MULTICORE=maybe", "", "MULTICORE=maybe is not understood"},
		{"FVM=yes", "", "FVM=yes is not understood"},
		{"FETCH=1", "curl", "curl is missing"},
		{"FETCH=1 GPU=cuda", "", "leave out GPU=cuda"},
	} {
		t.Run(c.want, func(t *testing.T) {
			b := newBox(t)
			if c.without != "" {
				must(t, errors.Join(os.RemoveAll(filepath.Join(b.tools, c.without)), os.RemoveAll(filepath.Join(b.libraries, c.without))))
			}
			lines, err := b.link(t, serve(t, nil), strings.Fields(c.options)...)
			if err == nil || len(lines) != 1 || !strings.Contains(lines[0], c.want) {
				t.Errorf("got %v and %q, want a failure with one line", err, lines)
			}
			b.wantNothingInstalled(t)
		})
	}
}
