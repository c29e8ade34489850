//go:build ffi

package scale

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/internal/testkit/chaintest"
	"github.com/sealyard/sealyard/storiface"
)

// handOverProof is 2KiB's, because a miner starts no C2 without the verifying key, and that of 32GiB cannot be generated.
const handOverProof = abi.RegisteredSealProof_StackedDrg2KiBV1_1

// The sizes are those of a 32GiB sector, but for the replica: 256 whole ones would be 8 TiB.
const (
	commit1Size = 50_000_000
	proofSize   = 1920
	treeFiles   = 8
	treeSize    = 9_586_976
	replicaSize = 16 << 20
)

var (
	batchSize    = flag.Int("hand-overs", 256, "how many sectors BenchmarkHandOvers hands over at once")
	commit1Count = flag.Int("commit1s", 16, "how many further sectors run C1 and start C2 during each of its phases")
)

// BenchmarkHandOvers makes lotus-miner's requests for a batch of sectors: all the downloads at once, then all
// the C1 callbacks, then all the C2 callbacks. The batch has its proofs already, since the miner would verify new ones.
// So during each phase further sectors get their seed, whose C1 outputs come in over RPC and go out again to C2.
func BenchmarkHandOvers(b *testing.B) {
	key := params.Find(2048, params.Verifying)
	if key.Problem != "" {
		b.Skip(key.Problem)
	}
	chain := chaintest.New(b)
	// The double would keep every download in memory, so it only answers the miner's polls.
	chain.Set(func(s *chaintest.Settings) { s.HoldAt = lotus.ReceiveSector })
	fullNode, lotusMiner := chain.Serve(b)
	flags := []string{"--fullnode", fullNode.String(), "--lotus-miner", lotusMiner.String()}
	m, workerProgram := startMiner(b, buildProgram(b, "miner"), flags...), buildProgram(b, "worker")
	m.stop()

	commit1 := randomBytes(commit1Size)
	client := newLotusClient(b, m, commit1)
	phases := []struct {
		name    string
		request func(context.Context, sector.Record) error
	}{{"download", client.getFiles}, {"commit1", client.askCommit1}, {"commit2", client.askCommit2}}

	scratch := newStoragePath(b, storiface.PathConfig{CanSeal: true})
	records := make([]sector.Record, *batchSize+len(phases)**commit1Count)
	for i := range records {
		path := scratch.id
		if i >= *batchSize {
			path = storiface.PathID(uuid.NewString()) // a light worker's, since the real one would refuse C1 on made-up files
		}
		records[i] = offeredSector(b, chain, abi.SectorNumber(i+1), path)
	}
	batch, unproved := records[:*batchSize], records[*batchSize:]
	for i := range batch {
		batch[i].Step, batch[i].Seed, batch[i].Proof = sector.StepChainDeliver, client.seed, randomBytes(proofSize)
	}
	scratch.linkReplicas(b, batch)
	m.linkCommit1(batch, commit1)
	m.record(records)

	m.env = []string{"SEALYARD_INSECURE_PARAMS=" + key.Dir}
	if !key.Insecure {
		m.env = []string{"FIL_PROOFS_PARAMETER_CACHE=" + key.Dir}
	}
	m.start(b, flags...)
	m.startWorker(workerProgram, scratch.dir)
	provers := m.attachProvers(unproved, commit1, key.ParamsStatus)
	b.ReportMetric(m.peakMiB(), "idle-MiB")
	for i, phase := range phases {
		began, cpuBefore := time.Now(), m.cpuTime()
		seeded := unproved[i**commit1Count:][:*commit1Count]
		must(b, atOnce(b.Context(), len(batch)+len(seeded), func(ctx context.Context, i int) error {
			if i < len(seeded) {
				return client.askCommit1(ctx, seeded[i])
			}
			return phase.request(ctx, batch[i-len(seeded)])
		}))
		m.await("start C2", func() bool { return provers.starts.Load() >= int64(2*(i+1)*len(seeded)) })
		b.Logf("%s: %s, with %s of the miner's CPU; its peak so far is %.0f MiB", phase.name, time.Since(began).Round(time.Second), (m.cpuTime() - cpuBefore).Round(time.Second), m.peakMiB())
	}
	b.ReportMetric(m.cpuTime().Seconds(), "cpu-s")
	b.ReportMetric(m.peakMiB(), "peak-MiB")
	b.ReportMetric(0, "ns/op")
	m.saveProfile("heap", "heap")
	must(b, provers.firstFault())
}

// offeredSector is an empty sector that lotus-miner has, and that waits for its seed.
func offeredSector(b *testing.B, chain *chaintest.Lotus, number abi.SectorNumber, scratch storiface.PathID) sector.Record {
	ticket := sector.Ticket{Value: chain.Ticket(chaintest.FirstHeight), Epoch: chaintest.FirstHeight}
	skipped := &storiface.SectorLocation{Local: true}
	must(b, chain.Miner().SectorReceive(b.Context(), lotus.SectorMeta{
		State: lotus.PreCommitting, Sector: abi.SectorID{Miner: 1000, Number: number}, Type: handOverProof,
		TicketValue: ticket.Value, TicketEpoch: ticket.Epoch, CommD: &emptySector, CommR: &someCommR,
		DataUnsealed: skipped, DataSealed: skipped, DataCache: skipped,
	}))
	return sector.Record{
		Number: number, ProofType: handOverProof, Step: sector.StepChainWaitSeed, Pieces: []sector.Piece{{Size: 2048, CID: emptySector}},
		Ticket: ticket.Value, PreCommit1: somePreCommit1, CommD: emptySector.String(), CommR: someCommR.String(),
		UsedPaths: []storiface.PathID{scratch}, Locations: sector.Locations{storiface.FTSealed: {scratch}, storiface.FTCache: {scratch}},
		Chain: &sector.Chain{Secret: fmt.Sprintf("%x", randomBytes(16)), Tickets: []sector.Ticket{ticket}, Offered: someCommR.String(), Downloaded: true},
	}
}

// linkReplicas gives sectors hard links to one replica and one cache.
func (p storagePath) linkReplicas(b *testing.B, sectors []sector.Record) {
	dir := b.TempDir()
	replica := filepath.Join(dir, "replica")
	must(b, os.WriteFile(replica, randomBytes(replicaSize), 0o644))
	cache := map[string]int{"p_aux": 64, "t_aux": 1 << 10}
	for i := range treeFiles {
		cache[fmt.Sprintf("sc-02-data-tree-r-last-%d.dat", i)] = treeSize
	}
	for name, size := range cache {
		must(b, os.WriteFile(filepath.Join(dir, name), randomBytes(size), 0o644))
	}
	for _, record := range sectors {
		must(b, os.Link(replica, p.file(b, record.Number, storiface.FTSealed)))
		cacheDir := p.file(b, record.Number, storiface.FTCache)
		must(b, os.Mkdir(cacheDir, 0o755))
		for name := range cache {
			must(b, os.Link(filepath.Join(dir, name), filepath.Join(cacheDir, name)))
		}
	}
}

// linkCommit1 puts hard links to one output of C1 where the miner keeps those of some sectors.
func (m *miner) linkCommit1(sectors []sector.Record, output []byte) {
	original := filepath.Join(m.b.TempDir(), "commit1")
	must(m.b, os.WriteFile(original, output, 0o600))
	for _, record := range sectors {
		dir := filepath.Join(m.dir, "staging", record.Number.String())
		must(m.b, os.MkdirAll(dir, 0o700))
		must(m.b, os.Link(original, filepath.Join(dir, "commit1")))
	}
}

// A lotusClient makes lotus-miner's requests, and discards the replies.
type lotusClient struct {
	miner *miner
	seed  []byte
	// commit1JSON is shared by the bodies of all C2 callbacks.
	commit1JSON []byte
}

func newLotusClient(b *testing.B, m *miner, commit1 []byte) lotusClient {
	encoded, err := json.Marshal(commit1)
	must(b, err)
	return lotusClient{miner: m, seed: bytes.Repeat([]byte{1}, abi.RandomnessLength), commit1JSON: encoded}
}

func (c lotusClient) request(ctx context.Context, method string, record sector.Record, part string, body io.Reader, replyLength int64) error {
	request, err := http.NewRequestWithContext(ctx, method, lotus.URL(c.miner.endpoint.URL(""), record.Number, record.Chain.Secret, part), body)
	if err != nil {
		return err
	}
	return download(request, io.Discard, replyLength)
}

func (c lotusClient) getFiles(ctx context.Context, record sector.Record) error {
	if err := c.request(ctx, http.MethodGet, record, storiface.FTSealed.String(), http.NoBody, replicaSize); err != nil {
		return err
	}
	return c.request(ctx, http.MethodGet, record, storiface.FTCache.String(), http.NoBody, treeFiles*treeSize)
}

func (c lotusClient) askCommit1(ctx context.Context, record sector.Record) error {
	body, err := json.Marshal(lotus.Commit1Request{Ticket: record.Ticket, Seed: c.seed, Unsealed: emptySector, Sealed: someCommR, ProofType: handOverProof})
	if err != nil {
		return err
	}
	return c.request(ctx, http.MethodPost, record, lotus.Commit1Part, bytes.NewReader(body), commit1Size)
}

func (c lotusClient) askCommit2(ctx context.Context, record sector.Record) error {
	withoutOutput, err := json.Marshal(lotus.Commit2Request{Sector: abi.SectorID{Miner: 1000, Number: record.Number}, ProofType: handOverProof})
	if err != nil {
		return err
	}
	before, after, _ := bytes.Cut(withoutOutput, []byte("null"))
	body := io.MultiReader(bytes.NewReader(before), bytes.NewReader(c.commit1JSON), bytes.NewReader(after))
	return c.request(ctx, http.MethodPost, record, lotus.Commit2Part, body, proofSize)
}
