package doctor

import (
	"fmt"

	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/hardware"
	"github.com/sealyard/sealyard/internal/params"
)

func checkBuild(linkErr error) Finding {
	if linkErr != nil {
		return Finding{"build", Failure, linkErr.Error(), ""}
	}
	return Finding{"build", OK, build.UserVersion(), ""}
}

func checkGPUs(report hardware.GPUReport, buildUsesGPU bool) []Finding {
	const check = "GPUs"
	var findings []Finding
	for _, problem := range report.Problems {
		findings = append(findings, Finding{check, Warning, problem, "compare with nvidia-smi or clinfo, then mend the driver or the setting"})
	}
	healthy := 0
	for _, gpu := range report.GPUs {
		if gpu.Fault == "" {
			healthy++
			continue
		}
		findings = append(findings, Finding{check, Warning, gpu.UUID + " is out of service: " + gpu.Fault,
			"look for Xids in dmesg, or leave it out with --ignore-gpu " + gpu.UUID})
	}
	switch {
	case len(report.GPUs) > 0 && !buildUsesGPU:
		return append(findings, Finding{check, Warning, "this box has GPUs, but this is a CPU-only build and will not use them",
			"rebuild with `make GPU=cuda` or `make GPU=opencl`"})
	case healthy == 0:
		return append(findings, Finding{check, OK, "none to use; PC2 and C2 run on the CPU", ""})
	}
	return append(findings, Finding{check, OK, fmt.Sprintf("%d healthy", healthy), ""})
}

func checkParams(set params.Set) Finding {
	const check = "parameters"
	switch {
	case set.Problem != "":
		return Finding{check, Warning, "C2 cannot run: " + set.Problem, ""}
	case set.Insecure:
		return Finding{check, Warning, "insecure ones in " + set.Dir + ", whose proofs no network accepts", "unless this box is for development, run `worker params fetch`"}
	}
	return Finding{check, OK, "the official ones in " + set.Dir, ""}
}
