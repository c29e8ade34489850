package paths

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	logging "github.com/ipfs/go-log/v2"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// callStates is a miner's view of the calls. One that it has not heard of is wanted.
type callStates struct{ sync.Map }

func (c *cluster) judgeCalls() *callStates {
	states := &callStates{}
	c.api.StorageCallState = func(_ context.Context, call storiface.CallID) (api.CallState, error) {
		state, _ := states.LoadOrStore(call.ID, api.CallWanted)
		return state.(api.CallState), nil
	}
	return states
}

func (h host) hold(t *testing.T, needs Needs) *Files {
	t.Helper()
	files, err := h.Hold(t.Context(), uuid.New(), ref, needs)
	must(t, err)
	t.Cleanup(files.Release)
	return files
}

func TestACallThatWasReplacedNeitherNamesNorDeletesAFile(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	a, b := c.host(sealing("mount")), c.host(sealing("mount"))
	old := a.hold(t, Needs{Create: cache})
	oldName := old.Path(cache)
	write(t, filepath.Join(oldName, "p_aux"), "old")
	current := b.hold(t, Needs{Create: cache})
	write(t, filepath.Join(current.Path(cache), "p_aux"), "new")
	must(t, current.Commit(ctx))
	current.Release()
	equal(t, true, errors.Is(old.Commit(ctx), ErrGivenUp))

	// Its child even makes the directory again, and no miner can be asked.
	write(t, filepath.Join(oldName, "p_aux"), "old")
	wantError(t, old.Commit(ctx), "file exists")
	old.Release()
	c.wantDisk("mount/cache/s-t01000-1/p_aux=new")
	c.wantCopies(cache, "mount*")
}

func TestACallThatComesLateRevokesNothing(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	states, late := c.judgeCalls(), uuid.New()
	a, b := c.host(sealing("mount")), c.host(sealing("mount"))
	current := b.hold(t, Needs{Create: sealed})
	write(t, current.Path(sealed), "new")

	states.Store(late, api.CallReinstatable)
	_, err := a.Hold(ctx, late, ref, Needs{Create: sealed})
	equal(t, true, errors.Is(err, ErrGivenUp))
	must(t, current.Commit(ctx))
	_, err = a.Hold(ctx, late, ref, Needs{Create: sealed})
	equal(t, true, errors.Is(err, ErrGivenUp))
	c.wantDisk("mount/sealed/s-t01000-1=new")
}

func TestOnlyACallThatMayCountNamesItsFile(t *testing.T) {
	for state, want := range map[api.CallState][]string{api.CallReinstatable: {"a/sealed/s-t01000-1=x"}, api.CallOver: nil} {
		c := newCluster(t)
		states := c.judgeCalls()
		files := c.host(sealing("a")).hold(t, Needs{Create: sealed})
		write(t, files.Path(sealed), "x")
		states.Store(files.call, state)
		equal(t, want == nil, errors.Is(files.Commit(t.Context()), ErrGivenUp))
		files.Release()
		c.wantDisk(want...)
	}
}

func TestAChangeInPlaceGetsANewInodeOnlyAfterAnUnfinishedOne(t *testing.T) {
	c := newCluster(t)
	a, b := c.host(sealing("mount")), c.host(sealing("mount"))
	c.put("mount", sealed, "data", true)
	inode := func() os.FileInfo {
		info, err := os.Stat(sectorfile.ID{Sector: sector, Type: sealed}.In(c.dirs["mount"]))
		must(t, err)
		return info
	}
	first, change := inode(), Needs{Move: sealed, Change: sealed}
	a.hold(t, change).Release()
	frozen := a.hold(t, change)
	equal(t, true, os.SameFile(first, inode()))
	open, err := os.OpenFile(frozen.Path(sealed), os.O_WRONLY, 0)
	must(t, err)
	defer open.Close()

	b.hold(t, change).Release()
	_, err = open.WriteString("late")
	must(t, err)
	equal(t, true, os.WriteFile(frozen.Path(sealed), []byte("late"), 0o644) != nil)
	c.wantDisk("mount/sealed/s-t01000-1=data")
}

func TestAPathWithoutSymbolicLinksWorksWithAWarning(t *testing.T) {
	defer func() { symlink = os.Symlink }()
	for refusal, warns := range map[error]bool{unix.EOPNOTSUPP: true, unix.EPERM: true, unix.EIO: false} {
		symlink = func(string, string) error { return &os.LinkError{Op: "symlink", Err: refusal} }
		t.Run(refusal.Error(), func(t *testing.T) {
			c := newCluster(t)
			h := c.host(sealing("a"))
			c.put("a", sealed, "data", true)
			var files *Files
			var err error
			logged := logOf(t, func() { files, err = h.Hold(t.Context(), uuid.New(), ref, Needs{Move: sealed, Change: sealed}) })
			equal(t, warns, strings.Contains(logged, "has no symbolic links"))
			if !warns {
				wantError(t, err, refusal.Error())
				return
			}
			must(t, err)
			defer files.Release()
			write(t, files.Path(sealed), "replica")
			must(t, files.Commit(t.Context()))
			c.wantDisk("a/sealed/s-t01000-1=replica")
		})
	}
}

// logOf gives the warnings that are logged during an action.
func logOf(t *testing.T, action func()) string {
	level, err := logging.SubsystemLevelName("storage")
	must(t, errors.Join(err, logging.SetLogLevel("storage", "warn")))
	pipe, logged := logging.NewPipeReader(), make(chan []byte)
	go func() {
		text, _ := io.ReadAll(pipe)
		logged <- text
	}()
	action()
	must(t, errors.Join(pipe.Close(), logging.SetLogLevel("storage", level)))
	return string(<-logged)
}

// The external PC2 in Lotus's documentation deletes the sealed file, and moves its own there.
func TestAFileThatTakesTheLinksPlaceIsCommitted(t *testing.T) {
	c := newCluster(t)
	h := c.host(sealing("a"))
	c.put("a", sealed, "data", true)
	files := h.hold(t, Needs{Move: sealed, Change: sealed})
	name := files.Path(sealed)
	must(t, os.Remove(name))
	write(t, name, "replica")
	must(t, files.Commit(t.Context()))
	c.wantDisk("a/sealed/s-t01000-1=replica")
}

func TestAForeignFileIsNeitherMadeAnewNorFetchedOver(t *testing.T) {
	c := newCluster(t)
	c.host(sealing("source"))
	h := c.host(sealing("a"))
	write(t, sectorfile.ID{Sector: sector, Type: sealed}.In(c.dirs["a"]), "foreign")
	_, err := h.Hold(t.Context(), uuid.New(), ref, Needs{Create: sealed})
	wantError(t, err, "on path a is not a file that the miner knows")
	c.put("source", sealed, "ours", true)
	wantError(t, h.move(t, sealed), "on path a is not a file that the miner knows")
	must(t, h.Remove(t.Context(), sector, sealed, transfer.Removal{}))
	c.wantDisk("a/sealed/s-t01000-1=foreign", "source/sealed/s-t01000-1=ours")
}

func TestWhatADeadHostLeftUnfinishedIsSweptOnceItCannotCount(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	states := c.judgeCalls()
	dead, other := c.host(sealing("mount")), c.host(sealing("mount"))
	files := dead.hold(t, Needs{Create: sealed})
	write(t, files.Path(sealed), "half")
	for _, state := range []api.CallState{api.CallWanted, api.CallReinstatable, api.CallUnknown, api.CallOver} {
		states.Store(files.call, state)
		must(t, other.ReportHealth(ctx))
		equal(t, state == api.CallOver, absent(files.Path(sealed)))
	}
}

func TestATaskOfAnOlderReleaseIsFinishedUnderLotussName(t *testing.T) {
	for _, succeeds := range []bool{true, false} {
		c, ctx := newCluster(t), t.Context()
		h := c.host(sealing("a"))
		files, err := h.Resume(Held{Sector: ref, Paths: map[storiface.SectorFileType]storiface.PathID{sealed: "a"}, Created: sealed})
		must(t, err)
		write(t, sectorfile.ID{Sector: sector, Type: sealed}.In(c.dirs["a"]), "whose?")
		if succeeds {
			must(t, files.Commit(ctx))
		}
		files.Release()
		c.wantDisk("a/sealed/s-t01000-1=whose?")
		c.wantCopies(sealed, map[bool]string{true: "a*", false: "a"}[succeeds])
	}
}

func TestADeleteThatArrivesLateSparesANewerFile(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	h := c.host(sealing("a"))
	c.put("a", sealed, "old", true)
	send := func(identity string) (present string, err error) {
		query := url.Values{"path": {"a"}, "identity": {identity}}
		response, body := h.ask(t, http.MethodDelete, "/sealed/s-t01000-1?"+query.Encode(), "")
		if response.StatusCode != http.StatusOK {
			return "", errors.New(strings.TrimSpace(body))
		}
		return response.Header.Get(transfer.IdentityField), nil
	}
	old, err := send("")
	must(t, err)
	newer := h.hold(t, Needs{Create: sealed})
	write(t, newer.Path(sealed), "new")
	must(t, newer.Commit(ctx))
	newer.Release()

	_, err = send("")
	must(t, err)
	_, err = send(old)
	wantError(t, err, "has changed since")
	c.wantDisk("a/sealed/s-t01000-1=new")
}

func TestOnlyACallThatCountsIsToldWhichCacheToTrim(t *testing.T) {
	c := newCluster(t)
	states, late := c.judgeCalls(), uuid.New()
	h, trim := c.host(sealing("a")), Needs{Move: cache, Trim: cache}
	c.put("a", cache, "layers", true)
	equal(t, true, h.hold(t, trim).TrimVersion() != 0)

	states.Store(late, api.CallReinstatable)
	_, err := h.Hold(t.Context(), late, ref, trim)
	equal(t, true, errors.Is(err, ErrGivenUp))
}
