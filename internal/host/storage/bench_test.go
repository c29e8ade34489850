package storage

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkTransfer copies a file over loopback. The CPU time is that of both ends.
func BenchmarkTransfer(b *testing.B) {
	const size = 512 << 20
	dir, file := b.TempDir(), sectorFile{sector, sealed}
	check(b, errors.Join(InitRepo(dir, new(sealing("a"))), os.Mkdir(filepath.Dir(file.in(dir)), 0o755)))
	check(b, errors.Join(os.WriteFile(file.in(dir), randomBytes(size), 0o644), Sync(file.in(dir))))
	local, err := Open(Config{Repo: dir})
	check(b, err)
	server := httptest.NewServer(local.Handler())
	defer server.Close()
	target := filepath.Join(dir, "copy")

	ours := func() error {
		return (&transfer{target: target, limit: size}).run(b.Context(), []source{{file, "a", server.URL + "/remote"}})
	}
	bare := func() error { return bareCopy(file.in(dir), target) }
	for _, method := range []struct {
		name    string
		copy    func() error
		durable bool
	}{{"checksummed+sync", ours, true}, {"bare+sync", bare, true}, {"bare", bare, false}} {
		b.Run(method.name, func(b *testing.B) {
			b.SetBytes(size)
			var cpu time.Duration
			for b.Loop() {
				began := cpuTime()
				check(b, method.copy())
				if method.durable {
					check(b, Sync(target))
				}
				cpu += cpuTime() - began
				b.StopTimer()
				check(b, os.Remove(target))
				b.StartTimer()
			}
			b.ReportMetric(float64(cpu.Milliseconds())/float64(b.N), "cpu-ms/op")
		})
	}
}

// bareCopy is the least that a copy over TCP can be: sendfile at one end, and splice at the other.
func bareCopy(from, to string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	sending, sendingErr := net.Dial("tcp", listener.Addr().String())
	in, inErr := os.Open(from)
	out, outErr := os.Create(to)
	if err := errors.Join(sendingErr, inErr, outErr); err != nil {
		return err
	}
	receiving, err := listener.Accept()
	if err != nil {
		return err
	}
	sent := make(chan error)
	go func() {
		_, err := io.Copy(sending, in)
		sent <- errors.Join(err, sending.Close(), in.Close())
	}()
	_, err = io.Copy(out, receiving)
	return errors.Join(err, receiving.Close(), <-sent, out.Close())
}

type deafObserver struct{}

func (deafObserver) PathChanged(storiface.PathConfig, storiface.HealthReport)                   {}
func (deafObserver) PathRemoved(storiface.PathID)                                               {}
func (deafObserver) FilesChanged(abi.SectorID, map[storiface.SectorFileType][]storiface.PathID) {}

// BenchmarkIndex has 1,000 paths and 100,000 sectors.
func BenchmarkIndex(b *testing.B) {
	const paths, sectors = 1000, 100_000
	ctx, index := b.Context(), NewIndex(deafObserver{}).API()
	fill := func(number int) (err error) {
		id := storiface.PathID(fmt.Sprint("path", number))
		err = index.StorageAttach(ctx, storiface.StorageInfo{PathConfig: sealing(id), URLs: []string{urlA}}, storiface.FsStat{Available: int64(number) << 30})
		for ; number < sectors && err == nil; number += paths {
			err = index.StorageDeclareSector(ctx, id, abi.SectorID{Miner: sector.Miner, Number: abi.SectorNumber(number)}, sealed|cache, true)
		}
		return err
	}
	for number := range paths {
		check(b, fill(number))
	}
	run := func(name string, call func() (any, error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := call()
				check(b, err)
			}
		})
	}
	run("find", func() (any, error) { return index.StorageFindSector(ctx, sector, sealed, 0, false) })
	run("best-alloc", func() (any, error) {
		return index.StorageBestAlloc(ctx, sealed, 2048, storiface.PathSealing, sector.Miner)
	})
	run("health", func() (any, error) { return nil, index.StorageReportHealth(ctx, "path0", storiface.HealthReport{}) })
	run("detach-and-refill-a-path", func() (any, error) { return nil, errors.Join(index.StorageDetach(ctx, "path0", urlA), fill(0)) })
	run("list", func() (any, error) { return index.StorageList(ctx) })
}
