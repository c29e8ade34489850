// Command proofs-timer makes one call of the proofs library, and prints the CPU
// time that it took, in nanoseconds, and a digest of its result. The benchmarks
// link it with each build of the library.
//
//	proofs-timer pc1|pc2|c2 PROOF-TYPE DIR
//
// Each task reads what the one before it has left in DIR.
package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"
)

const (
	number abi.SectorNumber = 1
	miner  abi.ActorID      = 1000
)

var randomness = bytes.Repeat([]byte{0x1a}, abi.RandomnessLength)

// A sector is an empty one. What the library does is the same for any data.
type sector struct {
	proof              abi.RegisteredSealProof
	dir, sealed, cache string
	pieces             []abi.PieceInfo
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: proofs-timer pc1|pc2|c2 PROOF-TYPE DIR")
	}
	proof, dir := abi.RegisteredSealProof(must(strconv.Atoi(os.Args[2]))), os.Args[3]
	s := sector{proof: proof, dir: dir, sealed: filepath.Join(dir, "sealed"), cache: filepath.Join(dir, "cache")}
	s.pieces = []abi.PieceInfo{{Size: abi.PaddedPieceSize(must(proof.SectorSize())), PieceCID: must(ffi.GenerateUnsealedCID(proof, nil))}}
	task := map[string]func() (time.Duration, string){"pc1": s.preCommit1, "pc2": s.preCommit2, "c2": s.commit2}[os.Args[1]]
	if task == nil {
		log.Fatalf("there is no task %q", os.Args[1])
	}
	took, digest := task()
	fmt.Println(took.Nanoseconds(), digest)
}

func (s sector) preCommit1() (time.Duration, string) {
	check(cmp.Or(os.RemoveAll(s.cache), os.Mkdir(s.cache, 0o755), os.WriteFile(s.sealed, nil, 0o644)))
	before := cpuTime()
	output := must(ffi.SealPreCommitPhase1(s.proof, s.cache, "/dev/zero", s.sealed, number, miner, randomness, s.pieces))
	took := cpuTime() - before
	check(os.WriteFile(filepath.Join(s.dir, "pc1"), output, 0o644))

	layer, hash := must(os.Open(filepath.Join(s.cache, "sc-02-data-layer-2.dat"))), sha256.New()
	must(io.Copy(hash, layer))
	return took, fmt.Sprintf("%x", hash.Sum(nil))
}

func (s sector) preCommit2() (time.Duration, string) {
	input := must(os.ReadFile(filepath.Join(s.dir, "pc1")))
	before := cpuTime()
	commR, commD, err := ffi.SealPreCommitPhase2(input, s.cache, s.sealed)
	took := cpuTime() - before
	check(err)
	check(os.WriteFile(filepath.Join(s.dir, "pc2"), must(json.Marshal([2]cid.Cid{commR, commD})), 0o644))
	return took, commR.String()
}

// commit2 has no digest, since each proof is different. The library verifies it.
func (s sector) commit2() (time.Duration, string) {
	var cids [2]cid.Cid
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(s.dir, "pc2"))), &cids))
	input := must(ffi.SealCommitPhase1(s.proof, cids[0], cids[1], s.cache, s.sealed, number, miner, randomness, randomness, s.pieces))
	before := cpuTime()
	must(ffi.SealCommitPhase2(input, number, miner))
	return cpuTime() - before, "-"
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
