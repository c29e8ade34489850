package transfer

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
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

// BenchmarkTransfer copies a file over loopback. The CPU time is that of both ends.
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
		return (&copier{target: target, limit: size}).run(b.Context(), []Source{{file, "a", server.URL + "/remote"}})
	}
	bare := func() error { return bareCopy(original, target) }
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
					check(b, syncFile(target))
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

func syncFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
