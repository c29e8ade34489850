//go:build ffi

package ffi

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/renameio/v2"
)

// shapesFile tells the library the sizes of a cache's layers and trees.
const shapesFile = "t_aux"

// anyDirectory stands for the cache's directory in shapesFile. The library replaces that whenever it reads the file.
const anyDirectory = "."

// A shape is one entry of shapesFile.
type shape struct {
	name  string
	nodes uint64
	// discardedRows are those above the leaves that the tree's file leaves out.
	discardedRows uint64
}

// writeShapes makes the file as the library's PC2 does under its default
// settings. SupraSeal's PC2 builds the same trees, but does not write it.
func writeShapes(cache string, size abi.SectorSize) error {
	leaves := uint64(size) / nodeSize
	layers := layerFiles(size)
	var shapes []shape
	for i := range layers {
		shapes = append(shapes, shape{fmt.Sprint("layer-", i+1), leaves, 0})
	}

	// A large sector's tree-c and tree-r-last are each split into files, which the entries describe.
	const arity, defaultDiscardedRows = 8, 2
	var treeNodes, rows uint64
	for width := leaves / uint64(len(treeRFiles(size))); width > 0; width /= arity {
		treeNodes += width
		rows++
	}
	shapes = append(shapes,
		shape{"tree-d", 2*leaves - 1, 0},
		shape{"tree-r-last", treeNodes, min(defaultDiscardedRows, rows-2)},
		shape{"tree-c", treeNodes, 0})

	// The encoding is Rust's bincode, of a list of the layers followed by the three trees.
	file := binary.LittleEndian.AppendUint64(nil, uint64(len(layers)))
	for _, s := range shapes {
		file = appendText(appendText(file, anyDirectory), s.name)
		const present = 1
		file = binary.LittleEndian.AppendUint64(append(file, present), s.nodes)
		file = binary.LittleEndian.AppendUint64(file, s.discardedRows)
	}
	return replaceShapes(cache, file)
}

// forgetDirectories takes the names of a task's directories out of the shapesFile that the library has written.
// They are private to the attempt, so a cache that is made again would otherwise have another checksum.
func forgetDirectories(cache string, directories ...string) error {
	file, err := os.ReadFile(filepath.Join(cache, shapesFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the library can be built to do without it
	} else if err != nil {
		return err
	}
	for _, directory := range directories {
		file = bytes.ReplaceAll(file, appendText(nil, directory), appendText(nil, anyDirectory))
	}
	return replaceShapes(cache, file)
}

func appendText(file []byte, text string) []byte {
	return append(binary.LittleEndian.AppendUint64(file, uint64(len(text))), text...)
}

func replaceShapes(cache string, file []byte) error {
	return renameio.WriteFile(filepath.Join(cache, shapesFile), file, 0o644, renameio.WithTempDir(cache))
}
