package simtest

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	realindex "github.com/sealyard/sealyard/internal/miner/index"
	"github.com/sealyard/sealyard/storiface"
)

var contractRef = storiface.SectorRef{ID: sectorID(contractFile.sector), ProofType: proofType}

// A realMount is a directory under two hosts on loopback, with the real index.
type realMount struct {
	t     *testing.T
	file  string
	peers transfer.Peers
	hosts []*paths.Local
}

type noObserver struct{}

func (noObserver) PathChanged(storiface.PathConfig, storiface.HealthReport)                   {}
func (noObserver) PathRemoved(storiface.PathID)                                               {}
func (noObserver) FilesChanged(abi.SectorID, map[storiface.SectorFileType][]storiface.PathID) {}

func newRealMount(t *testing.T, longTerm bool) realMount {
	dir, methods := t.TempDir(), realindex.New(noObserver{}).API()
	methods = realindex.WithDeclare(methods, methods.StorageDeclareSector)
	must(t, paths.InitPath(dir, storiface.PathConfig{ID: "mount", Weight: 1, CanSeal: true, CanStore: longTerm}))
	m := realMount{t: t, file: sectorfile.ID{Sector: contractRef.ID, Type: sealed}.In(dir), peers: transfer.Peers{Index: &methods, Header: http.Header{}}}
	for range 2 {
		repo, server := t.TempDir(), httptest.NewUnstartedServer(nil)
		must(t, paths.WriteRepoConfig(repo, []string{dir}))
		host, err := paths.Open(paths.Config{Repo: repo, URL: "http://" + server.Listener.Addr().String() + "/remote", Peers: m.peers})
		must(t, err)
		server.Config.Handler = host.Handler()
		server.Start()
		t.Cleanup(host.Close)
		t.Cleanup(server.Close)
		must(t, host.Announce(t.Context()))
		m.hosts = append(m.hosts, host)
	}
	return m
}

func (m realMount) place(text string, declared bool) {
	must(m.t, os.MkdirAll(filepath.Dir(m.file), 0o755))
	must(m.t, os.WriteFile(m.file, []byte(text), 0o644))
	if declared {
		must(m.t, m.peers.Index.StorageDeclareSector(m.t.Context(), "mount", contractRef.ID, sealed, true))
	}
}

func (m realMount) create(host int) (output, error) {
	files, err := m.hosts[host].Hold(m.t.Context(), uuid.New(), contractRef, paths.Needs{Create: sealed})
	return func(text string) error {
		defer files.Release()
		if err := os.WriteFile(files.Path(sealed), []byte(text), 0o644); err != nil {
			return err
		}
		return files.Commit(m.t.Context())
	}, err
}

func (m realMount) use(host int) (release func()) {
	files, err := m.hosts[host].Hold(m.t.Context(), uuid.New(), contractRef, paths.Needs{Move: sealed})
	must(m.t, err)
	return files.Release
}

// name makes the two requests of Peers.RemoveAt itself, so that something can happen between them.
func (m realMount) name() (arrive func() error) {
	send := func(identity string) (present string, err error) {
		target := "/remote/sealed/" + filepath.Base(m.file) + "?" + url.Values{"path": {"mount"}, "identity": {identity}}.Encode()
		response := httptest.NewRecorder()
		m.hosts[0].Handler().ServeHTTP(response, httptest.NewRequestWithContext(m.t.Context(), http.MethodDelete, target, nil))
		if response.Code != http.StatusOK {
			return "", errors.New(response.Body.String())
		}
		return response.Header().Get(transfer.IdentityField), nil
	}
	seen, err := send("")
	must(m.t, err)
	m.awaitNewTimestamp()
	return func() error {
		_, err := send(seen)
		return err
	}
}

// awaitNewTimestamp is needed because a file's identity has its ctime, which many kernels advance only every few milliseconds.
func (m realMount) awaitNewTimestamp() {
	probe := filepath.Join(m.t.TempDir(), "probe")
	stamp := func() time.Time {
		must(m.t, os.WriteFile(probe, []byte("x"), 0o644))
		info, err := os.Stat(probe)
		must(m.t, err)
		return info.ModTime()
	}
	for first := stamp(); stamp().Equal(first); {
		runtime.Gosched()
	}
}

func (m realMount) removeNow() error {
	return m.peers.RemoveAt(m.t.Context(), "mount", contractRef.ID, sealed, transfer.Removal{SkipTrash: true})
}

func (m realMount) trash() []storiface.TrashedFile {
	files, err := m.hosts[0].Trash(m.t.Context())
	must(m.t, err)
	return files
}

func (m realMount) restore() error { return m.hosts[0].RestoreTrashed(m.t.Context(), m.trash()[0]) }

func (m realMount) state() (text string, trashed int) {
	held, err := os.ReadFile(m.file)
	if !errors.Is(err, fs.ErrNotExist) {
		must(m.t, err)
	}
	return string(held), len(m.trash())
}
