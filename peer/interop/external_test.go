package interop

import (
	"encoding/base64"
	"log"
	"os"
	"testing"

	ffi "github.com/filecoin-project/filecoin-ffi"

	"github.com/sealyard/sealyard/peer/lotusminer"
	"github.com/sealyard/sealyard/peer/rig"
)

// externalPC2Main is what this binary does when a worker runs it as its --external-pc2.
func externalPC2Main() {
	preCommit1, err := base64.StdEncoding.DecodeString(os.Getenv("EXTSEAL_PC2_PC1OUT"))
	if err == nil {
		_, _, err = ffi.SealPreCommitPhase2(preCommit1, os.Getenv("EXTSEAL_PC2_CACHE"), os.Getenv("EXTSEAL_PC2_SEALED"))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// externalPC2 is the flag that has either kind of worker do PC2 behind a gate.
// It is the only way to hold a task of lotus-worker's.
func externalPC2(t *testing.T, gate rig.Gate) string {
	t.Helper()
	self, err := os.Executable()
	rig.Must(t, err)
	return "--external-pc2=" + gate.Before("'"+self+"'")
}

func TestOneExternalPC2ServesBothWorkers(t *testing.T) {
	for name, program := range map[string]rig.Program{"ours": rig.Worker, "stock": rig.LotusWorker} {
		t.Run(name, func(t *testing.T) {
			site, gate := newSite(t), rig.NewGate(t)
			gate.Open()
			miner := lotusminer.Start(t, site, sectorSize)
			site.StartWorker(program, name, miner.Info(), externalPC2(t, gate))
			s := newSector(t, site, miner, 1)
			s.addData()
			s.seal()
			s.expectProvable()
			expectRuns(t, gate, 1)
		})
	}
}
