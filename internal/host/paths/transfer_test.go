package paths

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

const framedBlock = blockSize + digestSize

// A link joins hosts in memory, so that retries can run in virtual time.
type link struct {
	to http.Handler
	// faults change the next replies that carry blocks, one each.
	faults []fault
	down   bool
	// carried is the bytes of blocks that got through.
	carried int
}

// A fault returns the part of a body that arrives.
type fault func(body []byte) []byte

func cutAt(length int) fault { return func(body []byte) []byte { return body[:length] } }

func flipAt(offset int) fault {
	return func(body []byte) []byte {
		body[offset] ^= 1
		return body
	}
}

// then does something else at the moment of a fault.
func (f fault) then(event func()) fault {
	return func(body []byte) []byte {
		event()
		return f(body)
	}
}

func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	if l.down {
		return nil, errors.New("the link is down")
	}
	recorder := httptest.NewRecorder()
	l.to.ServeHTTP(recorder, request)
	response, body := recorder.Result(), recorder.Body.Bytes()
	response.Request = request
	if request.URL.Query().Get("send") == transfer.SendBlocks {
		if len(l.faults) > 0 {
			body, l.faults = l.faults[0](body), l.faults[1:]
		}
		l.carried += len(body)
		response.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), iotest.ErrReader(io.ErrUnexpectedEOF)))
	}
	return response, nil
}

// A pair is a host that holds a file on path a, and one that fetches it to path b.
type pair struct {
	*cluster
	link
	file     sectorfile.ID
	from, to *Local
	// content is by entry name.
	content map[string][]byte
}

// withPair runs a test for a plain file and for a cache, each of five blocks.
func withPair(t *testing.T, test func(*testing.T, *pair)) {
	for fileType, sizes := range map[storiface.SectorFileType]map[string]int{
		sealed: {"": 4*blockSize + 7},
		cache:  {"empty": 0, "layer-1": 2 * blockSize, "layer-2": 2 * blockSize, "p_aux": 7},
	} {
		t.Run(fileType.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(realStart)) // files are dated by the real clock
				p := &pair{cluster: newCluster(t), file: sectorfile.ID{Sector: sector, Type: fileType}, content: map[string][]byte{}}
				p.from, p.to = p.open("a", t.TempDir()), p.open("b", t.TempDir())
				p.link.to = p.from.Handler()
				for name, size := range sizes {
					p.set(name, randomBytes(size))
				}
				must(t, p.api.StorageDeclareSector(t.Context(), "a", sector, fileType, true))
				test(t, p)
			})
		})
	}
}

var realStart = time.Now()

const pairBytes = 4*framedBlock + 7 + digestSize

func randomBytes(length int) []byte {
	data := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{byte(rand.Uint32()), byte(rand.Uint32()), byte(rand.Uint32())}).Read(data)
	return data
}

// open starts, or restarts, the host whose repo is its one path.
func (p *pair) open(id storiface.PathID, repo string) *Local {
	p.dirs[id] = repo
	must(p.T, InitRepo(repo, new(sealing(id))))
	peers := p.peers()
	peers.Transport = &p.link
	local, err := Open(Config{Repo: repo, URL: "http://" + string(id) + ".invalid/remote", Peers: peers})
	must(p.T, err)
	must(p.T, local.Announce(p.Context()))
	return local
}

func (p *pair) set(name string, content []byte) {
	p.content[name] = content
	write(p.T, filepath.Join(p.file.In(p.dirs["a"]), name), string(content))
}

// first is the name of the entry with the first block.
func (p *pair) first() string { return map[bool]string{true: "layer-1"}[p.file.IsDir()] }

func (p *pair) staged() string { return p.file.StagedIn(p.dirs["b"], "a", p.to.owner) }

func (p *pair) move() error {
	return p.to.Fetch(p.Context(), uuid.New(), ref, p.file.Type, storiface.PathSealing, storiface.AcquireMove)
}

// failAfter has a move fail for good with this many blocks staged.
func (p *pair) failAfter(blocks int) {
	p.Helper()
	p.faults = []fault{cutAt(blocks * framedBlock).then(func() { p.down = true })}
	wantError(p.T, p.move(), "the link is down")
	p.wantCopies(p.file.Type, "a*")
	equal(p.T, int64(blocks*blockSize), diskUsage(p.staged()))
	p.down, p.carried = false, 0
}

func (p *pair) wantMoved() {
	p.Helper()
	must(p.T, p.move())
	equal(p.T, len(p.content), len(p.manifest(p.to, "b").Entries))
	for name, want := range p.content {
		if got, err := os.ReadFile(filepath.Join(p.file.In(p.dirs["b"]), name)); err != nil || !bytes.Equal(got, want) {
			p.Errorf("entry %q is not the source's: %v", name, err)
		}
	}
	p.wantCopies(p.file.Type, "b*")
	equal(p.T, true, absent(p.file.In(p.dirs["a"])) && absent(p.staged()))
}

func TestCutTransferResumesWithinACall(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		p.faults = []fault{cutAt(framedBlock + 100), cutAt(0), cutAt(2 * framedBlock)}
		p.wantMoved()
		equal(t, pairBytes+100, p.carried)
	})
}

func TestAlteredBlockIsSentAgain(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		p.faults = []fault{flipAt(4*framedBlock + 3)}
		p.wantMoved()
		equal(t, pairBytes+7+digestSize, p.carried)
	})
}

func TestLinkThatAlwaysAltersIsGivenUp(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		for range maxTriesWithoutProgress + 1 {
			p.faults = append(p.faults, flipAt(0))
		}
		wantError(t, p.move(), "checksum")
		p.wantCopies(p.file.Type, "a*")
		equal(t, 0, diskUsage(p.staged()))
	})
}

func TestCutTransferResumesAfterAllRestart(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		p.failAfter(3)
		p.restartMiner()
		p.to = p.open("b", p.dirs["b"])
		must(t, p.to.ReportHealth(t.Context())) // the index has no source yet
		p.link.to = p.open("a", p.dirs["a"]).Handler()
		p.wantMoved()
		equal(t, pairBytes-3*framedBlock, p.carried)
	})
}

func TestDamagedPartialIsRepaired(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		p.failAfter(3)
		file, err := os.OpenFile(filepath.Join(p.staged(), p.first()), os.O_WRONLY, 0)
		must(t, err)
		_, err = file.WriteAt(make([]byte, 4096), blockSize) // as a power cut leaves it
		must(t, errors.Join(err, file.Close()))
		p.wantMoved()
		equal(t, pairBytes-framedBlock, p.carried)
	})
}

func TestVersionsAreNeverSpliced(t *testing.T) {
	change := func(p *pair) {
		p.set(p.first(), randomBytes(len(p.content[p.first()])))
		// The kernel's clock is coarse, and this test is quick.
		must(p.T, os.Chtimes(filepath.Join(p.file.In(p.dirs["a"]), p.first()), time.Time{}, realStart))
		if p.file.IsDir() {
			delete(p.content, "empty")
			must(p.T, os.Remove(filepath.Join(p.file.In(p.dirs["a"]), "empty")))
		}
	}
	withPair(t, func(_ *testing.T, p *pair) {
		p.failAfter(3)
		change(p)
		p.wantMoved()
	})
	withPair(t, func(_ *testing.T, p *pair) {
		p.faults = []fault{cutAt(3 * framedBlock).then(func() { change(p) })}
		p.wantMoved()
	})
}

// A hookedWriter calls a function before each write.
type hookedWriter struct {
	*httptest.ResponseRecorder
	hook func()
}

func (w hookedWriter) Write(data []byte) (int, error) {
	w.hook()
	return w.ResponseRecorder.Write(data)
}

func TestFileThatChangesIsNotSentToItsEnd(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		root := p.file.In(p.dirs["a"])
		m := p.manifest(p.from, "a")
		w := hookedWriter{httptest.NewRecorder(), func() { must(t, os.Chtimes(filepath.Join(root, p.first()), time.Time{}, realStart)) }}
		defer func() {
			equal(t, true, recover() == any(http.ErrAbortHandler))
			equal(t, 4*framedBlock, w.Body.Len())
		}()
		query := fmt.Sprintf("?path=a&send=blocks&version=%s&first=0&end=5", m.Version)
		p.from.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, p.file.URL("/remote")+query, nil))
	})
}

func TestStalePartialsAreDeleted(t *testing.T) {
	for name, event := range map[string]func(context.Context, *pair) error{
		"removed here": func(ctx context.Context, p *pair) error {
			return p.to.Remove(ctx, sector, storiface.FTAll, transfer.Removal{})
		},
		"removed everywhere": func(ctx context.Context, p *pair) error {
			return p.to.peers.Remove(ctx, sector, storiface.FTAll, transfer.Removal{})
		},
		"old": func(context.Context, *pair) error {
			time.Sleep(2 * partialLifetime)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			withPair(t, func(t *testing.T, p *pair) {
				p.failAfter(1)
				must(t, p.to.ReportHealth(t.Context()))
				equal(t, false, absent(p.staged()))
				must(t, event(t.Context(), p))
				must(t, p.to.ReportHealth(t.Context()))
				equal(t, true, absent(p.staged()))
			})
		})
	}
}

func TestUnsealedFileKeepsItsHoles(t *testing.T) {
	c := newCluster(t)
	c.host(sealing("a"))
	b := c.host(sealing("b"))
	content := strings.Repeat("\x00", blockSize) + string(randomBytes(blockSize)) + strings.Repeat("\x00", 2*blockSize)
	c.put("a", unsealed, content, true)
	must(t, b.move(t, unsealed))
	name := sectorfile.ID{Sector: sector, Type: unsealed}.In(c.dirs["b"])
	got, err := os.ReadFile(name)
	must(t, err)
	equal(t, true, string(got) == content && diskUsage(name) < 2*blockSize)
	fetched, _ := b.Traffic()
	equal(t, 1, fetched/blockSize) // the holes are not sent
}

func TestMissingIsOnlyWhatEveryHolderDenies(t *testing.T) {
	c := newCluster(t)
	a, z, b := c.host(sealing("a")), c.host(sealing("z")), c.host(sealing("b"))
	must(t, c.api.StorageDeclareSector(t.Context(), "a", sector, cache, true))
	equal(t, cache, transfer.Missing(b.move(t, cache)))
	equal(t, cache, transfer.Missing(a.move(t, cache)))
	equal(t, none, transfer.Missing(b.move(t, sealed)))

	must(t, c.api.StorageDeclareSector(t.Context(), "z", sector, cache, true))
	z.server.Close()
	wantError(t, b.move(t, cache), "from path a: ")
	equal(t, none, transfer.Missing(b.move(t, cache)))

	must(t, c.api.StorageDropSector(t.Context(), "z", sector, cache))
	must(t, os.Remove(filepath.Join(c.dirs["a"], pathConfigName)))
	wantError(t, b.move(t, cache), "not mounted")
	equal(t, none, transfer.Missing(b.move(t, cache))|transfer.Missing(a.move(t, cache)))
}

func TestUnlistedMoveDeletesNothing(t *testing.T) {
	c := newCluster(t)
	c.host(sealing("a"))
	late := c.host(storing("late"))
	c.put("a", sealed, "x", true)
	c.api.StorageDeclareSector = func(context.Context, storiface.PathID, abi.SectorID, storiface.SectorFileType, bool) error {
		return nil
	}
	must(t, late.store(t, sealed))
	c.wantDisk("a/sealed/s-t01000-1=x", "late/sealed/s-t01000-1=x")
}

// manifest asks a host to describe its copy.
func (p *pair) manifest(host *Local, path string) (m struct {
	Version string
	Entries []any
}) {
	p.Helper()
	w := httptest.NewRecorder()
	host.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, p.file.URL("/remote")+"?send=manifest&path="+path, nil))
	must(p.T, json.Unmarshal(w.Body.Bytes(), &m))
	return m
}
