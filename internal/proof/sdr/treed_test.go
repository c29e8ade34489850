package sdr

import (
	"bytes"
	"io"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTreeDOfDataWithZerosAndATrailer(t *testing.T) {
	const size = 4 * subtreeSize
	data := counted(size / labelSize)
	clear(data[subtreeSize-100 : 2*subtreeSize+100])
	want := slices.Clone(data)
	for pair := 0; len(want) < 2*size-labelSize; pair += 2 * labelSize {
		parent := trimmedHash(want[pair:][:2*labelSize])
		want = append(want, parent[:]...)
	}

	dir := t.TempDir()
	unsealed, sealed := filepath.Join(dir, "unsealed"), filepath.Join(dir, "sealed")
	must(t, os.WriteFile(unsealed, append(slices.Clone(data), "trailer"...), 0o644))
	for _, old := range []string{sealed, filepath.Join(dir, TreeDName)} {
		must(t, os.WriteFile(old, bytes.Repeat([]byte{1}, 3*size), 0o644))
	}
	root, err := WriteTreeD(t.Context(), size, unsealed, sealed, dir, "")
	must(t, err)
	if !bytes.Equal(readFile(t, dir, TreeDName), want) || !bytes.HasSuffix(want, root[:]) {
		t.Error("tree-d is wrong")
	}
	if !bytes.Equal(readFile(t, sealed), data) {
		t.Error("the sealed file is not the data")
	}
}

func TestDecodeUndoesTheFieldsAddition(t *testing.T) {
	field, _ := new(big.Int).SetString("52435875175126190479447740508185965837690552500527637822603658699938581184513", 10)
	number := func(littleEndian []byte) *big.Int {
		bigEndian := slices.Clone(littleEndian)
		slices.Reverse(bigEndian)
		return new(big.Int).SetBytes(bigEndian)
	}
	nodes := counted(decodeNodes + 2)
	data, key := nodes[labelSize:], nodes[:len(nodes)-labelSize]
	replica := make([]byte, len(data))
	for at := 0; at < len(data); at += labelSize {
		sum := new(big.Int).Add(number(data[at:][:labelSize]), number(key[at:][:labelSize]))
		slices.Reverse(sum.Mod(sum, field).FillBytes(replica[at:][:labelSize]))
	}
	got, err := io.ReadAll(Decode(bytes.NewReader(replica), bytes.NewReader(key)))
	if err != nil || !bytes.Equal(got, data) {
		t.Errorf("the data did not come back: %v", err)
	}
	if _, err := io.ReadAll(Decode(bytes.NewReader(replica), bytes.NewReader(key[labelSize:]))); err == nil {
		t.Error("a short key passed")
	}
}
