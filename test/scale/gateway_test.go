//go:build ffi

package scale

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/filecoin-project/go-commp-utils/v2/zerocomm"
	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

const (
	readers         = 64
	pieceLength     = 32 << 20 / 128 * 127
	largeSectorSize = 32 << 30
	largeProof      = abi.RegisteredSealProof_StackedDrg32GiBV1_1

	// fileServerVariable makes the test binary a server of the directory that it names, so that its CPU time can be told from the readers'.
	fileServerVariable = "SEALYARD_BENCH_SERVE"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(fileServerVariable); dir != "" {
		listener, err := net.FileListener(os.Stdin)
		if err == nil {
			err = http.Serve(listener, http.FileServer(http.Dir(dir)))
		}
		log.Fatal(err)
	}
	m.Run()
}

// A contender serves the same pieces as the others.
type contender struct {
	name string
	// processes are those that the bytes pass through.
	processes []daemon
	// urls and files have one for each reader.
	urls, files []string
	header      http.Header
}

// BenchmarkGateway has 64 readers fetch a piece each: from http.FileServer, from the gateway with the unsealed
// files on the miner's own path, and from the gateway with them on a worker's. All the files are on one disk.
func BenchmarkGateway(b *testing.B) {
	m, workerProgram := startMiner(b, buildProgram(b, "miner"), "--sector-size", "32GiB"), buildProgram(b, "worker")
	own, err := m.StorageLocal(b.Context())
	must(b, err)
	m.stop()
	plainDir := b.TempDir()
	minerPath, workerPath := storagePath{dir: m.dir}, newStoragePath(b, storiface.PathConfig{CanStore: true})
	for id := range own {
		minerPath.id = id
	}

	plain, local, remote := &contender{name: "file-server"}, &contender{name: "miner-path"}, &contender{name: "worker-path"}
	var records []sector.Record
	var hashes []uint64
	for i := range readers {
		data := randomBytes(pieceLength)
		hashes = append(hashes, xxh3.Hash(data))
		plain.files = append(plain.files, filepath.Join(plainDir, fmt.Sprint(i, ".car")))
		must(b, os.WriteFile(plain.files[i], data, 0o644))
		for _, side := range []struct {
			*contender
			path storagePath
		}{{local, minerPath}, {remote, workerPath}} {
			record := side.path.storePiece(b, abi.SectorNumber(len(records)+1), data)
			records = append(records, record)
			side.files = append(side.files, side.path.file(b, record.Number, storiface.FTUnsealed))
			side.urls = append(side.urls, api.GatewayRoute+record.Pieces[0].CID.String())
		}
	}
	m.record(records)

	m.start(b)
	box := m.startWorker(workerProgram, workerPath.dir)
	token, err := m.AuthNew(b.Context(), []api.Permission{"retrieve"})
	must(b, err)
	gateway := api.Endpoint{Address: m.endpoint.Address, Token: string(token)}
	local.processes, remote.processes = []daemon{m.daemon}, []daemon{m.daemon, box}
	local.header, remote.header = gateway.Header(), gateway.Header()
	server, serverURL := startFileServer(b, plainDir)
	plain.processes, plain.header = []daemon{server}, http.Header{}
	for i := range readers {
		plain.urls = append(plain.urls, serverURL+filepath.Base(plain.files[i]))
		local.urls[i], remote.urls[i] = gateway.URL(local.urls[i]), gateway.URL(remote.urls[i])
	}

	contenders := []*contender{plain, local, remote}
	for _, c := range contenders {
		c.evict(b) // so that no round shares the disk with the writing of these files
		c.checkBytes(b, hashes)
	}
	for _, cache := range []string{"warm", "cold"} {
		b.Run("cache="+cache, func(b *testing.B) {
			compare(b, contenders, cache == "cold")
			b.ReportMetric(m.peakMiB(), "peak-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
	m.saveProfileDuring("cpu", func() { local.readAll(b) })
}

// compare reports medians over the rounds. A ratio is to the first contender's rate in the same round.
func compare(b *testing.B, contenders []*contender, cold bool) {
	const mib = float64(readers*pieceLength) / (1 << 20)
	figures := map[string][]float64{}
	note := func(unit string, value float64) { figures[unit] = append(figures[unit], value) }
	for round := range *rounds {
		var rates []float64
		for _, c := range contenders {
			if cold {
				c.evict(b)
			}
			began, cpuBefore := time.Now(), c.cpuTime()
			c.readAll(b)
			rate := mib / time.Since(began).Seconds()
			rates = append(rates, rate)
			note(c.name+"-MiB/s", rate)
			note(c.name+"-cpu-s/GiB", (c.cpuTime()-cpuBefore).Seconds()/(mib/1024))
			if c != contenders[0] {
				note(c.name+"-ratio", rate/rates[0])
			}
		}
		b.Logf("round %d: %.0f MiB/s", round+1, rates)
	}
	for unit, values := range figures {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}

func (c *contender) cpuTime() (sum time.Duration) {
	for _, process := range c.processes {
		sum += process.cpuTime()
	}
	return sum
}

func (c *contender) readAll(b *testing.B) {
	must(b, atOnce(b.Context(), readers, func(ctx context.Context, i int) error { return c.read(ctx, i, io.Discard) }))
}

func (c *contender) checkBytes(b *testing.B, hashes []uint64) {
	must(b, atOnce(b.Context(), readers, func(ctx context.Context, i int) error {
		hash := xxh3.New()
		if err := c.read(ctx, i, hash); err != nil || hash.Sum64() == hashes[i] {
			return err
		}
		return fmt.Errorf("%s gave other bytes than its piece has", c.urls[i])
	}))
}

func (c *contender) read(ctx context.Context, reader int, to io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.urls[reader], http.NoBody)
	if err != nil {
		return err
	}
	request.Header = c.header
	return download(request, to, pieceLength)
}

// evict takes the contender's files out of the page cache, and no others.
func (c *contender) evict(b *testing.B) {
	for _, name := range c.files {
		file, err := os.Open(name)
		must(b, err)
		must(b, file.Sync()) // dirty pages would stay
		must(b, unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
		must(b, file.Close())
	}
}

func startFileServer(b *testing.B, dir string) (_ daemon, url string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(b, err)
	defer listener.Close()
	socket, err := listener.File()
	must(b, err)
	defer socket.Close()
	self, err := os.Executable()
	must(b, err)
	cmd := exec.Command(self)
	cmd.Env, cmd.Stdin = []string{fileServerVariable + "=" + dir}, socket
	return startDaemon(b, cmd, dir), fmt.Sprintf("http://%s/", listener.Addr())
}

// storePiece writes a sealed sector with one piece, whose CID is made up. Its unsealed file is sparse, and its other files are empty.
func (p storagePath) storePiece(b *testing.B, number abi.SectorNumber, data []byte) sector.Record {
	record := sealedSector(number, storiface.PathID(uuid.NewString()), p.id)
	record.ProofType, record.Pieces = largeProof, nil
	slots, err := piece.Layout(largeSectorSize, []int64{int64(len(data))})
	must(b, err)
	for _, slot := range slots {
		placed := sector.Piece{Offset: slot.Offset, Size: slot.Size, CID: zerocomm.ZeroPieceCommitment(slot.Size.Unpadded())}
		if slot.File != piece.Filler {
			placed.Name, placed.Length = fmt.Sprint(number, ".car"), int64(len(data))
			placed.CID, err = commcid.DataCommitmentV1ToCID(randomBytes(32))
			must(b, err)
		}
		record.Pieces = append(record.Pieces, placed)
	}
	must(b, os.WriteFile(p.file(b, number, storiface.FTSealed), nil, 0o644))
	must(b, os.Mkdir(p.file(b, number, storiface.FTCache), 0o755))
	written := storiface.Range{Size: abi.UnpaddedPieceSize(len(data))}
	must(b, piece.Fill(p.file(b, number, storiface.FTUnsealed), largeSectorSize, written, func(int64) io.Reader { return bytes.NewReader(data) }))
	return record
}
