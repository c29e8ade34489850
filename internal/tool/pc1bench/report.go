package pc1bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/internal/units"
)

// Options say what to try.
type Options struct {
	// Scratch is a directory on the disk that sealing uses.
	Scratch    string
	SectorSize abi.SectorSize
	// Passes are the native engine's runs. If there are none, it runs with 1, and then with the best number if that is another.
	Passes []int
	Say    func(step string)
}

// A Report is what was measured, and what follows from it.
type Report struct {
	SectorSize abi.SectorSize
	Box        Box
	// Runs ends with the library's.
	Runs []Run
	// Differing names the runs whose files are not the library's.
	Differing []string
	// Outlooks are for sectors of OutlookSize, which is a production size.
	OutlookSize abi.SectorSize
	Outlooks    []Outlook
	// Passes is the best of them, or zero if the box has too little memory for any.
	Passes int
}

// Measure takes as long as its PC1s do, one after the other.
func Measure(ctx context.Context, options Options) (_ Report, err error) {
	r := Report{SectorSize: options.SectorSize, OutlookSize: max(options.SectorSize, 32<<30)}
	if r.Box, err = readBox(); err != nil {
		return r, err
	}
	if err := checkRoom(options.Scratch, options.SectorSize); err != nil {
		return r, err
	}
	options.Say("making a sector of arbitrary data")
	sector, err := NewSector(ctx, options.Scratch, proofOf(options.SectorSize), false)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, sector.Close()) }()
	options.Say("working in " + sector.dir + ", which is deleted at the end")
	sector.Say = options.Say
	if r.Box.Disk, err = sector.MeasureDisk(ctx); err != nil {
		return r, err
	}

	wanted := slices.Clone(options.Passes)
	if len(wanted) == 0 {
		wanted = []int{1}
	}
	for i := 0; i < len(wanted); i++ {
		run, err := sector.Label(ctx, wanted[i], "")
		if err != nil {
			return r, err
		}
		r.Runs = append(r.Runs, run)
		r.model()
		if len(options.Passes) == 0 && r.Passes > 0 && !slices.Contains(wanted, r.Passes) {
			wanted = append(wanted, r.Passes)
		}
	}
	library, err := sector.Label(ctx, 0, "")
	if err != nil {
		return r, err
	}
	for _, run := range r.Runs {
		if !run.SameBytes(library) {
			r.Differing = append(r.Differing, run.Engine())
		}
	}
	r.Runs = append(r.Runs, library)
	return r, nil
}

// checkRoom counts the layers, the unsealed and the sealed file, and tree-d, which is twice as large.
func checkRoom(scratch string, size abi.SectorSize) error {
	_, free, err := hardware.FreeDisk(scratch)
	if need := int64(sdr.LayerCount(size)+4) * int64(size); err == nil && free < need {
		return fmt.Errorf("a %s sector needs %s in %s, which has %s free", size.ShortString(), units.Bytes(need), scratch, units.Bytes(free))
	}
	return err
}

// model uses the time of the run with the same passes, or else that of the first.
func (r *Report) model() {
	r.Outlooks = nil
	for _, passes := range sdr.Passes() {
		run := r.Runs[max(0, slices.IndexFunc(r.Runs, func(run Run) bool { return run.Passes == passes }))]
		r.Outlooks = append(r.Outlooks, OutlookOf(r.Box, r.OutlookSize, passes, max(run.NodeTime, time.Nanosecond)))
	}
	r.Passes = Best(r.Outlooks).Passes
}

// proofOf is -1 for a size that has none.
func proofOf(size abi.SectorSize) abi.RegisteredSealProof {
	for proof := abi.RegisteredSealProof_StackedDrg2KiBV1_1; proof <= abi.RegisteredSealProof_StackedDrg64GiBV1_1; proof++ {
		if own, _ := proof.SectorSize(); own == size {
			return proof
		}
	}
	return -1
}

func readBox() (Box, error) {
	host, err := hardware.ReadHost()
	if err != nil {
		return Box{}, err
	}
	topology, err := hardware.ReadTopology()
	cores := map[int]bool{}
	for _, cpu := range topology {
		cores[cpu.Core] = true
	}
	return Box{Cores: min(len(cores), host.CPUs), Memory: host.MemPhysical}, err
}
