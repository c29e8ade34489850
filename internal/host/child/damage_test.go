//go:build ffi

package child

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// A harm is done to one file, named from the directory that holds the sector.
type harm struct {
	file string
	do   func(path string) error
}

func removed(file string) harm { return harm{file, os.RemoveAll} }

func cut(file string) harm {
	return harm{file, func(path string) error { return os.Truncate(path, 20) }}
}

// flipped changes the bits of mask in the byte at offset, and in every stride bytes after.
func flipped(file string, offset, stride int, mask byte) harm {
	return harm{file, func(path string) error {
		content, err := os.ReadFile(path)
		for i := offset; i < len(content); i += stride {
			content[i] ^= mask
		}
		return errors.Join(err, os.WriteFile(path, content, 0o600))
	}}
}

const (
	once      = 1 << 20
	everyNode = 32
)

func (h harm) to(s *sealing) *sealing {
	must(s.t, h.do(filepath.Join(filepath.Dir(s.Sealed), h.file)))
	return s
}

type damageTest struct {
	name string
	task storiface.TaskType
	harm harm
	want storiface.SectorFileType
}

func testDamage(t *testing.T, whole *sealing, tests []damageTest) {
	for _, test := range tests {
		t.Run(test.task.Short()+" with "+test.name, func(t *testing.T) {
			_, err := test.harm.to(whole.clone(t)).try(test.task)
			if got := Damaged(err); got != test.want {
				t.Errorf("blamed %q instead of %q: %v", got, test.want, err)
			}
		})
	}
}

func TestSealingNamesTheDamagedFiles(t *testing.T) {
	const unsealed, sealed, cache = storiface.FTUnsealed, storiface.FTSealed, storiface.FTCache
	const layer, treeD = "cache/sc-02-data-layer-1.dat", "cache/sc-02-data-tree-d.dat"
	s := preCommitted(t)
	testDamage(t, s, []damageTest{
		{"no data", storiface.TTPreCommit1, removed("unsealed"), unsealed},
		{"short data", storiface.TTPreCommit1, cut("unsealed"), unsealed},
		{"a flipped data bit", storiface.TTPreCommit1, flipped("unsealed", 5, once, 1), unsealed},
		{"a flipped padding bit", storiface.TTPreCommit1, flipped("unsealed", 31, once, 0x80), unsealed},
		{"no cache", storiface.TTPreCommit2, removed("cache"), cache},
		{"a short layer", storiface.TTPreCommit2, cut(layer), cache},
		{"a label out of range", storiface.TTPreCommit2, flipped(layer, 63, once, 0x80), cache},
		{"a wrong label", storiface.TTPreCommit2, flipped(layer, 0, once, 1), cache},
		{"a wrong leaf", storiface.TTPreCommit2, flipped(treeD, 40, once, 1), cache},
		{"a short replica", storiface.TTCommit1, cut("sealed"), sealed},
		{"a wrong replica", storiface.TTCommit1, flipped("sealed", 0, everyNode, 1), sealed | cache},
		{"wrong roots", storiface.TTCommit1, flipped("cache/p_aux", 0, once, 1), cache},
		{"no tree-c", storiface.TTCommit1, removed("cache/sc-02-data-tree-c.dat"), sealed | cache},
		{"no tree", storiface.TTFinalize, removed("cache/sc-02-data-tree-r-last.dat"), cache},
	})

	must(t, os.Remove(s.Unsealed))
	s.Range = storiface.Range{Size: 127}
	testDamage(t, s, []damageTest{
		{"no replica", storiface.TTUnseal, removed("sealed"), sealed},
		{"a flipped bit", storiface.TTUnseal, flipped("sealed", 5, once, 1), sealed},
	})
}

func TestUpdatesNameTheDamagedFiles(t *testing.T) {
	const key, update = storiface.FTSealed | storiface.FTCache, storiface.FTUpdate | storiface.FTUpdateCache
	s := updated(t)
	testDamage(t, s, []damageTest{
		{"a flipped data bit", storiface.TTReplicaUpdate, flipped("unsealed", 5, once, 1), storiface.FTUnsealed},
		{"a short key", storiface.TTReplicaUpdate, cut("sealed"), storiface.FTSealed},
		{"a wrong key", storiface.TTProveReplicaUpdate1, flipped("sealed", 0, everyNode, 1), key},
		{"a wrong update", storiface.TTProveReplicaUpdate1, flipped("update", 0, everyNode, 1), update},
		{"no tree-d", storiface.TTProveReplicaUpdate1, removed("update-cache/sc-02-data-tree-d.dat"), storiface.FTUpdateCache},
		{"no cache", storiface.TTFinalizeReplicaUpdate, removed("update-cache"), storiface.FTUpdateCache},
		{"a flipped data bit", storiface.TTRegenSectorKey, flipped("unsealed", 5, once, 1), storiface.FTUnsealed},
		{"a flipped update bit", storiface.TTRegenSectorKey, flipped("update", 5, once, 1), storiface.FTUpdate},
	})
	must(t, os.Remove(s.Unsealed))
	testDamage(t, s, []damageTest{
		{"a flipped update bit", storiface.TTUnseal, flipped("update", 5, once, 1), storiface.FTUpdate},
		{"a flipped key bit", storiface.TTUnseal, flipped("sealed", 5, once, 1), key},
	})
}

func TestPreCommit2MendsItsCopyOfTheData(t *testing.T) {
	s := preCommitted(t)
	s.do(storiface.TTPreCommit1)
	if got := flipped("sealed", 5, once, 1).to(s).do(storiface.TTPreCommit2).Cids; got != s.Cids {
		t.Errorf("got %v, want %v", got, s.Cids)
	}
}

// Each task gets a small disk, in a mount namespace of its own, for what it writes.
func TestAFullDiskIsNoDamage(t *testing.T) {
	if output, err := exec.Command("unshare", "-Urm", "mount", "-t", "tmpfs", "none", t.TempDir()).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a small disk: %v: %s", err, output)
	}
	disk := t.TempDir()
	t.Setenv("DISK", disk)
	wantNoSpace := func(req Request, pages int, prepare string) {
		command := fmt.Sprintf(`exec unshare -Urm sh -c 'mount -t tmpfs -o nr_blocks=%d none "$DISK" && %s && exec "$SEALYARD_EXECUTOR_DEFAULT" execute'`, pages, prepare)
		if _, err := run(t, command, req); !errors.Is(err, syscall.ENOSPC) || Damaged(err) != storiface.FTNone {
			t.Errorf("%s on %d pages blamed %q: %v", req.Task.Short(), pages, Damaged(err), err)
		}
	}
	start := updated(t)
	for task, onDisk := range map[storiface.TaskType]func(*Request){
		storiface.TTPreCommit1:     func(r *Request) { r.Sealed, r.Cache = disk+"/sealed", disk+"/cache" },
		storiface.TTReplicaUpdate:  func(r *Request) { r.Update, r.UpdateCache = disk+"/update", disk+"/cache" },
		storiface.TTUnseal:         func(r *Request) { r.Unsealed, r.Sealed, r.Scratch = disk+"/unsealed", "", disk },
		storiface.TTRegenSectorKey: func(r *Request) { r.Scratch = disk },
	} {
		for _, pages := range []int{1, 2} {
			req := start.Request
			req.Task = task
			onDisk(&req)
			wantNoSpace(req, pages, "true")
		}
	}

	s := newSealing(t, abi.RegisteredSealProof_StackedDrg2KiBV1_1_Feat_SyntheticPoRep)
	s.Input = s.do(storiface.TTPreCommit1).Output
	t.Setenv("CACHE", s.Cache)
	s.Task, s.Cache = storiface.TTPreCommit2, disk
	for _, pages := range []int{3, 4, 5, 8} { // short of tree-c, tree-r-last, the roots and the synthetic proofs
		wantNoSpace(s.Request, pages, `cp "$CACHE"/* "$DISK"`)
	}
}

// The instants differ from run to run, but the outcome must not.
func TestKilledTasksCanBeRepeated(t *testing.T) {
	start := updated(t)
	for task, before := range map[storiface.TaskType]harm{
		storiface.TTReplicaUpdate:  removed("update"),
		storiface.TTUnseal:         removed("unsealed"),
		storiface.TTRegenSectorKey: removed("update-cache"), // it is not needed, and the key stays in place
	} {
		s := before.to(start.clone(t))
		s.Task, s.Scratch = task, t.TempDir()
		began := time.Now()
		s.do(task)
		took := time.Since(began)
		want, key := contents(t, filepath.Dir(s.Sealed)), contents(t, s.Sealed, s.Cache)

		before.to(s)
		for _, percent := range []time.Duration{60, 80, 95} {
			ctx, cancel := context.WithTimeout(t.Context(), took*percent/100)
			_, _ = Child{Dir: t.TempDir()}.Run(ctx, s.Request)
			cancel()
			wantSame(t, contents(t, s.Sealed, s.Cache), key)
		}
		s.do(task)
		wantSame(t, contents(t, filepath.Dir(s.Sealed), s.Scratch), want)
	}
}
