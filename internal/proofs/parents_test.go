//go:build ffi

package proofs

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/gofrs/flock"
)

const (
	guardedProof = abi.RegisteredSealProof_StackedDrg2KiBV1_1
	newGraph     = "v28-sdr-parent-new.cache"
	otherGraph   = "v28-sdr-parent-other.cache"
)

func touch(t *testing.T, path string) {
	t.Helper()
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Error(err)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c parentCache) isLocked(t *testing.T) bool {
	t.Helper()
	lock := flock.New(c.path("sealyard.lock"))
	defer func() { _ = lock.Close() }()
	free, err := lock.TryLock()
	if err != nil {
		t.Error(err)
	}
	return !free
}

func TestGraphOfAnInterruptedRunIsDeleted(t *testing.T) {
	cache, layer := parentCache(t.TempDir()), filepath.Join(t.TempDir(), "layer")
	touch(t, cache.path(otherGraph))
	interrupted := errors.New("interrupted")
	err := cache.guard(guardedProof, layer, func() error {
		touch(t, cache.path(newGraph))
		return interrupted
	})
	if !errors.Is(err, interrupted) {
		t.Fatalf("got %v", err)
	}
	err = cache.guard(guardedProof, layer, func() error { return nil })
	if err != nil || exists(cache.path(newGraph)) || !exists(cache.path(otherGraph)) {
		t.Errorf("got graphs %v and error %v, want only %s", cache.graphs(), err, otherGraph)
	}
}

func TestFirstRunHoldsTheLockUntilItsFirstLayer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, layer := parentCache(t.TempDir()), filepath.Join(t.TempDir(), "layer")
		err := cache.guard(guardedProof, layer, func() error {
			touch(t, cache.path(newGraph))
			time.Sleep(time.Hour)
			if !cache.isLocked(t) {
				t.Error("the lock is free while the graph may be partial")
			}
			touch(t, layer)
			time.Sleep(2 * layerPollInterval)
			if cache.isLocked(t) {
				t.Error("the lock is held after the first layer")
			}
			return nil
		})
		if err != nil || !cache.isReady(guardedProof) {
			t.Fatalf("the graph is not ready (error %v)", err)
		}
		if cache.isReady(abi.RegisteredSealProof_StackedDrg8MiBV1_1) {
			t.Error("another proof type is ready too")
		}
		if err := os.Remove(cache.path(newGraph)); err != nil || cache.isReady(guardedProof) {
			t.Errorf("a deleted graph is still ready (error %v)", err)
		}
	})
}
