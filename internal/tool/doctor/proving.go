package doctor

import (
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/proof/flavour"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/storiface"
)

const paramsCheck = "parameters"

func checkBuild(linkErr error) Finding {
	if linkErr != nil {
		return Finding{"build", Failure, linkErr.Error(), ""}
	}
	return Finding{"build", OK, build.UserVersion(), ""}
}

func checkMulticore(library flavour.Flavour) []Finding {
	if problem := library.MulticoreProblem(); problem != "" {
		return []Finding{{"multicore SDR", Warning, problem, ""}}
	}
	return nil
}

func checkVariables(warnings []string, err error) []Finding {
	const check = "variables"
	var findings []Finding
	if err != nil {
		findings = append(findings, Finding{check, Failure, err.Error(), "correct or unset it; the worker does not start otherwise"})
	}
	for _, warning := range warnings {
		findings = append(findings, Finding{check, Warning, warning, ""})
	}
	return findings
}

func checkOwnParams(tasks []storiface.TaskType, size abi.SectorSize) []Finding {
	var findings []Finding
	for _, task := range tasks {
		if circuit, proves := params.CircuitOf(task); proves {
			findings = append(findings, checkParams(task, circuit.Find(size, params.Proving)))
		}
	}
	if findings == nil {
		return []Finding{{paramsCheck, OK, "none of the worker's tasks needs any", ""}}
	}
	return findings
}

func checkParams(task storiface.TaskType, set params.Set) Finding {
	switch {
	case set.Problem != "" && task.IsPoSt(): // Such a worker has no other task.
		return Finding{paramsCheck, Failure, task.Short() + " cannot run: " + set.Problem, ""}
	case set.Problem != "":
		return Finding{paramsCheck, Warning, task.Short() + " cannot run: " + set.Problem, ""}
	case set.Insecure:
		return Finding{paramsCheck, Warning, task.Short() + " has insecure ones in " + set.Dir + ", whose proofs no network accepts",
			"unless this box is for development, run `worker params fetch`"}
	}
	return Finding{paramsCheck, OK, task.Short() + " has the official ones in " + set.Dir, ""}
}
