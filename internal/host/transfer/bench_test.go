package transfer

import (
	"cmp"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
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

// BenchmarkTransfer copies a file over loopback and syncs it, in turns with a bare copy
// that syncs. It reports medians. The CPU time is that of both ends.
func BenchmarkTransfer(b *testing.B) {
	const size = 512 << 20
	dir, file := b.TempDir(), sectorfile.ID{Sector: sector, Type: sealed}
	original, content := filepath.Join(dir, "original"), make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // never fails
	check(b, errors.Join(os.WriteFile(original, content, 0o644), syncFile(original)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := ServeCopy(w, r, file, original); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}))
	defer server.Close()
	target := filepath.Join(dir, "copy")

	ours := func() error {
		return cmp.Or((&copier{target: target, limit: size}).run(b.Context(), []Source{{file, "a", server.URL + "/remote"}}), syncFile(target))
	}
	methods := []struct {
		name      string
		copy      func() error
		took, cpu []time.Duration
	}{
		{name: "ours", copy: ours},
		{name: "bare+sync", copy: func() error { return cmp.Or(bareCopy(original, target), syncFile(target)) }},
	}
	for b.Loop() {
		for i := range methods {
			m := &methods[i]
			began, cpuBefore := time.Now(), cpuTime()
			check(b, m.copy())
			m.took, m.cpu = append(m.took, time.Since(began)), append(m.cpu, cpuTime()-cpuBefore)
			check(b, cmp.Or(os.Remove(target), syncFile(dir)))
		}
	}
	for _, m := range methods {
		b.ReportMetric(size/(1<<20)/median(m.took).Seconds(), m.name+"-MiB/s")
		b.ReportMetric(float64(median(m.cpu).Milliseconds()), m.name+"-cpu-ms")
	}
	b.ReportMetric(median(methods[1].took).Seconds()/median(methods[0].took).Seconds(), "ratio")
	b.ReportMetric(0, "ns/op")
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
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

func syncFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
