package pc1bench

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	// diskStreams stand for a box's PC1s, which ask at the same time.
	diskStreams = 8
	maxRequest  = 16 << 20
)

// A Disk is what a directory gave to several sequential streams at once, in bytes a second.
type Disk struct {
	ReadRate, WriteRate float64
	// Direct is false if the file system lacks direct I/O, so that a cache may have served the reads.
	Direct bool
}

// MeasureDisk writes and reads twice the sector's size, and at least 8 MiB.
func (s *Sector) MeasureDisk(ctx context.Context) (disk Disk, err error) {
	s.say("measuring the scratch disk")
	size := max(2*int64(s.size), 8<<20)
	file, err := os.Create(filepath.Join(s.dir, "disk"))
	if err != nil {
		return disk, err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }() // or else it goes with the directory
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_DIRECT)
	disk.Direct = err == nil
	_ = unix.Fallocate(int(file.Fd()), 0, 0, size) // as the engine does; a lack of room shows below

	request := min(size/diskStreams, maxRequest)
	buffers, err := unix.Mmap(-1, 0, int(request*diskStreams), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return disk, err
	}
	defer func() { _ = unix.Munmap(buffers) }()
	_ = unix.Madvise(buffers, unix.MADV_HUGEPAGE)
	_, _ = rand.NewChaCha8([32]byte{}).Read(buffers) // which no disk can compress

	rate := func(transfer func([]byte, int64) (int, error)) (float64, error) {
		began := time.Now()
		streams, ctx := errgroup.WithContext(ctx)
		for stream := range int64(diskStreams) {
			streams.Go(func() error {
				for at := int64(0); at < size/diskStreams && ctx.Err() == nil; at += request {
					if _, err := transfer(buffers[stream*request:][:request], stream*size/diskStreams+at); err != nil {
						return err
					}
				}
				return ctx.Err()
			})
		}
		if err := streams.Wait(); err != nil {
			return 0, err
		}
		err := file.Sync()
		return float64(size) / time.Since(began).Seconds(), err
	}
	if disk.WriteRate, err = rate(file.WriteAt); err != nil {
		return disk, err
	}
	_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
	disk.ReadRate, err = rate(file.ReadAt)
	return disk, err
}
