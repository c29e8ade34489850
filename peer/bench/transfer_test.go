package bench

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/peer/lotusminer"
	"github.com/sealyard/sealyard/peer/rig"
)

const (
	mib = 1 << 20

	largeSector abi.SectorSize = 512 * mib
	largeProof                 = abi.RegisteredSealProof_StackedDrg512MiBV1_1

	sharedMemory = "/dev/shm"

	transferRounds = 5
	transferCap    = 15 * time.Second
)

func largeRef(number abi.SectorNumber) storiface.SectorRef {
	return storiface.SectorRef{ID: abi.SectorID{Miner: rig.Actor, Number: number}, ProofType: largeProof}
}

// replicaFiles are the sealed file and the two layers that PC1 leaves.
func replicaFiles(number abi.SectorNumber) []string {
	name := storiface.SectorName(largeRef(number).ID)
	return []string{"sealed/" + name, "cache/" + name + "/sc-02-data-layer-1.dat", "cache/" + name + "/sc-02-data-layer-2.dat"}
}

func speed(bytes int, took time.Duration) string {
	return fmt.Sprintf("%.0f MiB/s", float64(bytes)/mib/took.Seconds())
}

func measureTransfers(t *testing.T, results *table) {
	t.Run("disk", func(t *testing.T) { measureTransfersOn(t, results, "disk") })
	t.Run("memory", func(t *testing.T) {
		var memory unix.Statfs_t
		if err := unix.Statfs(sharedMemory, &memory); err != nil || memory.Bavail*uint64(memory.Bsize) < 5*uint64(largeSector) {
			results.notef("Not measured in memory: %s lacks %d MiB.", sharedMemory, 5*largeSector/mib)
			return
		}
		t.Setenv("GOTMPDIR", sharedMemory) // for t.TempDir
		measureTransfersOn(t, results, "memory")
	})
	results.notef("Ours checksums the files and syncs them. lotus-worker does neither, so on a disk its copy ends in the page cache.")
}

func measureTransfersOn(t *testing.T, results *table, medium string) {
	site := rig.NewSite(t)
	miner := lotusminer.Start(t, site, largeSector)
	site.File("data", int(largeSector))
	var last abi.SectorNumber
	next := func() abi.SectorNumber { last++; return last }

	times, rounds := inTurns(transferRounds, capped(transferCap),
		fetcher(t, site, miner, rig.Worker, next), fetcher(t, site, miner, rig.LotusWorker, next), copier(t, site, false), copier(t, site, true))
	bytes := len(replicaFiles(0)) * int(largeSector)
	// In memory a sync costs nothing. On a disk, only a copy that syncs does the same work as ours.
	targets := map[string][3]float64{"memory": {1, 0.7, 0}, "disk": {0, 0, 0.95}}[medium]
	for i, other := range []struct {
		name   string
		target float64
	}{{"lotus-worker", targets[0]}, {"bare TCP", targets[1]}, {"bare TCP and fsync", targets[2]}} {
		r := row{measure: fmt.Sprintf("%d MiB in 3 files, %s to %[2]s", bytes/mib, medium), ours: speed(bytes, times[0]),
			against: other.name + " " + speed(bytes, times[i+1]), ratio: times[i+1].Seconds() / times[0].Seconds()}
		if other.target > 0 {
			r.target, r.verdict = fmt.Sprint("≥ ", other.target), verdictOf(r.ratio >= other.target)
		}
		results.add(r)
	}
	results.noteRounds(rounds, transferRounds)
}

// fetcher starts two workers of one kind, and returns a function that times a copy between them.
func fetcher(t *testing.T, site *rig.Site, miner *lotusminer.Miner, program rig.Program, next func() abi.SectorNumber) func() time.Duration {
	from, to := filepath.Base(string(program))+"-from", filepath.Base(string(program))+"-to"
	sender := miner.Dial(site.StartWorker(program, from, miner.Info()))
	receiver := miner.Dial(site.StartWorker(program, to, miner.Info()))
	return func() time.Duration {
		number, ctx := next(), site.Context()
		for _, file := range replicaFiles(number) {
			rig.Must(t, os.MkdirAll(filepath.Dir(site.Path(from, file)), 0o755))
			rig.Must(t, os.Link(site.Path("data"), site.Path(from, file)))
		}
		rig.Must(t, sender.StorageRedeclareLocal(ctx, nil, false))
		unix.Sync() // so that no one pays for another's writes

		took := timed(func() {
			_, err := receiver.Fetch(ctx, largeRef(number), storiface.FTSealed|storiface.FTCache, storiface.PathSealing, storiface.AcquireCopy)
			rig.Must(t, errors.Join(err, receiver.WaitQuiet(ctx)))
		})
		for _, file := range replicaFiles(number) {
			consume(t, site.Path(to, file))
		}
		return took
	}
}

// consume checks that a whole file has arrived, and deletes it.
func consume(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	rig.Must(t, err)
	if info.Size() != int64(largeSector) {
		t.Fatalf("%s has %d bytes", path, info.Size())
	}
	rig.Must(t, os.Remove(path))
}

func copier(t *testing.T, site *rig.Site, durable bool) func() time.Duration {
	return func() (took time.Duration) {
		unix.Sync()
		copies := []string{site.Path("copy-1"), site.Path("copy-2"), site.Path("copy-3")}
		for _, path := range copies {
			took += timed(func() { rig.Must(t, copyOverTCP(site.Path("data"), path, durable)) })
		}
		for _, path := range copies {
			consume(t, path)
		}
		return took
	}
}

// copyOverTCP leaves the work to the kernel: io.Copy uses sendfile and splice.
func copyOverTCP(from, to string, durable bool) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	go sendFile(listener, from)

	connection, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	defer connection.Close()
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, connection); err == nil && durable {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// sendFile's failure shows as a short copy.
func sendFile(listener net.Listener, path string) {
	connection, err := listener.Accept()
	if err != nil {
		return
	}
	defer connection.Close()
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = io.Copy(connection, file)
	}
}
