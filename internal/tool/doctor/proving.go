package doctor

import (
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/proof/flavour"
	"github.com/sealyard/sealyard/internal/proof/params"
)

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
