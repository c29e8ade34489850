package sdr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A receipt says whose a layer is and what it held. It lies beside the layer until the task is done.
type receipt struct {
	layerID
	// Sum is the file's XXH3-128.
	Sum   string
	Tally tally
}

const receiptPrefix = "sealyard-layer-"

func receiptName(layer int) string { return fmt.Sprintf("%s%d.json", receiptPrefix, layer) }

// Begun reports whether a directory may hold layers to go on from.
func Begun(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, receiptName(1)))
	return err == nil
}

// LastKept is when the last whole layer in a directory was finished, or the zero time.
func LastKept(dir string) time.Time {
	if names := WholeLayerFiles(dir); len(names) > 0 {
		if info, err := os.Stat(filepath.Join(dir, names[len(names)-1])); err == nil {
			return info.ModTime()
		}
	}
	return time.Time{}
}

// WholeLayerFiles names what another run needs of a directory: each finished layer, and then its receipt.
func WholeLayerFiles(dir string) (names []string) {
	for number := 1; ; number++ {
		files := []string{LayerName(number), receiptName(number)}
		for _, name := range files {
			if info, err := os.Lstat(filepath.Join(dir, name)); err != nil || !info.Mode().IsRegular() {
				return names
			}
		}
		names = append(names, files...)
	}
}

// keep names a layer whose partial file is on the disk. A crash may lose the receipt
// or the name, which costs that layer: neither is believed without the checksum.
func (l *labeller) keep(r receipt) error {
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	file, err := createAnew(filepath.Join(l.dir, receiptName(r.Number)), 0)
	if err != nil {
		return err
	}
	_, err = file.Write(encoded)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(l.dir, partialName(r.Number)), filepath.Join(l.dir, LayerName(r.Number))); err != nil {
		return err
	}
	dir, err := os.Open(l.dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// resume returns the layers, from the first on, that an earlier run made for
// this replica and that are still whole. It deletes the layers after them.
func (l *labeller) resume(ctx context.Context) (kept []receipt, err error) {
	defer l.waiting("")
	for number := 1; number <= l.layers; number++ {
		r, ok := l.ownLayer(ctx, layerID{l.replica, number})
		if !ok {
			break
		}
		kept = append(kept, r)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for number := len(kept) + 1; number <= l.layers; number++ {
		for _, name := range []string{receiptName(number), LayerName(number), partialName(number)} {
			if err := removeIfThere(filepath.Join(l.dir, name)); err != nil {
				return nil, err
			}
		}
	}
	return kept, nil
}

func (l *labeller) ownLayer(ctx context.Context, id layerID) (r receipt, ok bool) {
	encoded, err := os.ReadFile(filepath.Join(l.dir, receiptName(id.Number)))
	if err != nil || json.Unmarshal(encoded, &r) != nil || r.layerID != id {
		return r, false
	}
	l.waiting(fmt.Sprintf("checking layer %d, which an earlier run made", id.Number))
	path := filepath.Join(l.dir, LayerName(id.Number))
	info, err := os.Stat(path)
	if err != nil {
		return r, false // a crash can lose its name
	}
	whole := info.Size() == l.layerSize() && l.readBack(ctx, r) == nil && l.audit(id, path) == nil
	if !whole {
		l.noteDamage(fmt.Errorf("layer %d of an earlier run is damaged", id.Number))
	}
	return r, whole
}

// DropReceipts leaves a cache with only the library's files, from which no run goes on.
func DropReceipts(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), receiptPrefix) {
			err = errors.Join(err, removeIfThere(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
