//go:build ffi

package scale

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/storiface"
)

const (
	storedFiles = storiface.FTUnsealed | storiface.FTSealed | storiface.FTCache
	storageBox  = "storage-box"
)

// BenchmarkSealedSectors has a miner with 100,000 sealed sectors, all of which lie on one
// worker. It reports CPU time, which other work on the machine changes little.
func BenchmarkSealedSectors(b *testing.B) {
	const drainStatuses = 4
	sectors, ctx := *sectorCount, b.Context()
	m, workerProgram := startMiner(b, buildProgram(b, "miner")), buildProgram(b, "worker")
	m.stop()
	store, workerRepo := storiface.PathID(uuid.NewString()), b.TempDir()
	recordSealed(b, filepath.Join(m.dir, "miner.db"), store, sectors)
	makeStoragePath(b, workerRepo, store, sectors)

	m.start(b)
	b.ReportMetric(m.cpuTime().Seconds(), "start-cpu-s")

	before := m.cpuTime()
	box := m.startWorker(workerProgram, workerRepo)
	b.ReportMetric((m.cpuTime() - before + box.cpuTime()).Seconds(), "attach-cpu-s")
	b.Logf("attach: %s in the miner, %s in the worker", m.cpuTime()-before, box.cpuTime())

	before = m.cpuTime()
	list, commandCPU := m.runForCPU("sectors list")
	b.ReportMetric((m.cpuTime() - before + commandCPU).Seconds(), "list-cpu-s")
	b.Logf("list: %s in the miner, %s in the command", m.cpuTime()-before, commandCPU)
	if listed := strings.Count(list, string(api.StateSealed)); listed != sectors || strings.Contains(list, "out of reach") {
		b.Fatalf("`sectors list` shows %d sealed sectors of %d, or some out of reach:\n%.500s", listed, sectors, list)
	}

	must(b, m.WorkerCordon(ctx, storageBox, true))
	before = m.cpuTime()
	for range drainStatuses {
		status, err := m.WorkerDrainStatus(ctx, storageBox)
		must(b, err)
		if !status.Safe || status.Stored != sectors {
			b.Fatalf("the drain's status is %+v", status)
		}
	}
	b.ReportMetric(milliseconds(m.cpuTime()-before)/drainStatuses, "drain-cpu-ms")
	b.ReportMetric(milliseconds(m.slowestPage()), "page-ms")

	began, backup := time.Now(), filepath.Join(b.TempDir(), "backup.tar.gz")
	m.runForCPU("backup " + backup)
	b.ReportMetric(time.Since(began).Seconds(), "backup-s")
	info, err := os.Stat(backup)
	must(b, err)
	b.ReportMetric(float64(info.Size())/(1<<20), "backup-MiB")

	b.ReportMetric(m.peakMiB(), "peak-MiB")
	b.ReportMetric(0, "ns/op")
	m.saveProfile("heap", "heap?gc=1")
}

// startWorker returns once a real worker has declared its files and attached.
func (m *miner) startWorker(program, repo string) daemon {
	token, err := m.AuthNew(m.b.Context(), []api.Permission{"read", "worker"})
	must(m.b, err)
	cmd := exec.Command(program, "run", "--listen", "127.0.0.1:0", "--name", storageBox, "--no-default")
	cmd.Env = []string{
		"HOME=" + repo, "SEALYARD_WORKER_PATH=" + repo, "SEALYARD_LOCK_DIR=" + m.b.TempDir(), "CUDA_VISIBLE_DEVICES=-1",
		"MINER_API_INFO=" + api.Endpoint{Address: m.endpoint.Address, Token: string(token)}.String(),
	}
	box := startDaemon(m.b, cmd, repo)
	box.awaitLog("attached to the miner")
	return box
}

// makeStoragePath makes a worker's repo a long-term path, with the names of the sectors' files.
func makeStoragePath(b *testing.B, repo string, id storiface.PathID, sectors int) {
	must(b, paths.InitRepo(repo, &storiface.PathConfig{ID: id, Weight: paths.DefaultWeight, CanStore: true}))
	for _, fileType := range storedFiles.Each() {
		dir := filepath.Join(repo, fileType.String())
		must(b, os.Mkdir(dir, 0o755))
		for number := range abi.SectorNumber(sectors) {
			// A scan reads only names, so an empty file stands for a cache too.
			must(b, os.WriteFile(filepath.Join(dir, storiface.SectorName(abi.SectorID{Miner: 1000, Number: number + 1})), nil, 0o644))
		}
	}
}

// recordSealed adds sectors to the database of a miner that is not running.
func recordSealed(b *testing.B, file string, store storiface.PathID, count int) {
	ctx := b.Context()
	database, err := db.Open(ctx, file)
	must(b, err)
	sectors, scratch := make([]sector.Record, count), storiface.PathID(uuid.NewString())
	for i := range sectors {
		sectors[i] = sealedSector(abi.SectorNumber(i+1), scratch, store)
	}
	must(b, database.AddSectors(ctx, sectors))
	var batch sector.Batch
	for _, record := range sectors {
		for _, attempt := range sealingAttempts(record.Number) {
			batch.Attempts = append(batch.Attempts, *attempt)
		}
	}
	must(b, database.SaveBatch(ctx, batch))
	must(b, database.Close())
}

// sealedSector holds one file. Its outputs have the sizes of a 32GiB sector's.
func sealedSector(number abi.SectorNumber, scratch, store storiface.PathID) sector.Record {
	record := sector.Record{
		Number: number, ProofType: abi.RegisteredSealProof_StackedDrg2KiBV1_1, Step: sector.StepSealed, SealedAt: time.Now().Add(-time.Duration(number) * 10 * time.Second),
		Pieces: []sector.Piece{{Name: fmt.Sprintf("deal-%d.car", number), Length: 2032, Size: 2048, CID: emptySector}},
		Ticket: randomBytes(32), Seed: randomBytes(32), PreCommit1: somePreCommit1, Proof: randomBytes(1920),
		CommD: emptySector.String(), CommR: someCommR.String(),
		Stored: storedFiles, UsedPaths: []storiface.PathID{scratch, store}, Custody: sector.Custody{Finalized: true},
		Locations: map[storiface.SectorFileType][]storiface.PathID{}, Checksums: map[storiface.SectorFileType]string{},
	}
	for _, fileType := range storedFiles.Each() {
		record.Locations[fileType] = []storiface.PathID{store}
		record.Checksums[fileType] = fmt.Sprintf("%x", randomBytes(16))
	}
	return record
}

func sealingAttempts(number abi.SectorNumber) (attempts []*sector.Attempt) {
	for _, task := range []storiface.TaskType{
		storiface.TTAddPiece, storiface.TTPreCommit1, storiface.TTPreCommit2, storiface.TTCommit1,
		storiface.TTCommit2, storiface.TTFinalize, storiface.TTFetch,
	} {
		id := uuid.Must(uuid.NewV7()) // IDs in order are quicker to insert
		attempts = append(attempts, &sector.Attempt{
			ID: id, Call: id, Sector: number, Task: task, Worker: "sealing-box", Outcome: sector.OutcomeDone, Started: time.Now(), Ended: time.Now(),
		})
	}
	return attempts
}

func randomBytes(length int) []byte {
	data := make([]byte, length)
	_, _ = rand.Read(data) // never fails
	return data
}
