// Package doctor checks whether a box is fit to run a worker. It needs no miner,
// and each finding that is not in order says what to mend.
package doctor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/proof/ffi"
	"github.com/sealyard/sealyard/internal/proof/flavour"
	"github.com/sealyard/sealyard/internal/proof/parents"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/storiface"
)

// Status is how serious a finding is.
type Status string

// A worker runs despite a Warning, though slowly or without some task. A Failure stops it or breaks its work.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failure Status = "failure"
)

// A Finding is one fact about the box.
type Finding struct {
	Check  string
	Status Status
	Detail string
	// Mend is what to do, unless Status is OK or Detail says so itself.
	Mend string
}

// titles has the checks whose names, which scripts know from the JSON, are not the manual's words.
var titles = map[string]string{"host": "box", "machine ID": "box ID"}

// Title is the check's name for people.
func (f Finding) Title() string { return cmp.Or(titles[f.Check], f.Check) }

// A Report is all that Examine found.
type Report struct {
	Findings []Finding
	GPUs     []storiface.GPU
}

// Options describe the worker that is meant to run.
type Options struct {
	Repo       string
	SectorSize abi.SectorSize
	IgnoreGPUs []string
	// NativePasses is zero unless the native engine does PC1.
	NativePasses int
	// Tasks are those whose parameters are checked.
	Tasks []storiface.TaskType
}

// Examine checks this box, under this process's environment and limits.
func Examine(ctx context.Context, options Options) Report {
	monitor := hardware.NewGPUMonitor(hardware.GPUOptions{Ignore: options.IgnoreGPUs})
	defer monitor.Close()
	gpus := monitor.Report()
	host, hostErr := hardware.ReadHost()
	overrides, overridesErr := flavour.Own().ReadOverrides()
	if overridesErr == nil && options.NativePasses > 0 {
		sdr.SetResources(overrides, options.NativePasses)
	}

	return Report{GPUs: gpus.GPUs, Findings: slices.Concat(
		[]Finding{checkBuild(ffi.Check()), checkHost(host, hostErr)},
		checkMachine(host),
		[]Finding{checkSHA(hardware.HasSHAExtensions())},
		checkVariables(flavour.CheckVariables()),
		checkMulticore(flavour.Own()),
		checkGPUs(gpus, flavour.Own(), func(gpu storiface.GPU) (time.Duration, error) { return proveCard(ctx, gpu) }),
		checkOverrides(overrides, overridesErr),
		checkMemory(host, overrides.Table, options.SectorSize),
		checkOwnParams(options.Tasks, options.SectorSize),
		[]Finding{checkOpenFiles(openFileLimit())},
		checkDisks(options.Repo, options.SectorSize),
		[]Finding{checkParentCache(parents.DefaultDir(), options.SectorSize, sdr.PlanFiles(options.SectorSize, options.NativePasses)...)},
	)}
}

// Failed names the checks that found a Failure.
func (r Report) Failed() []string {
	var checks []string
	for _, finding := range r.Findings {
		if finding.Status == Failure {
			checks = append(checks, finding.Title())
		}
	}
	return slices.Compact(checks)
}
