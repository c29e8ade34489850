package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/proof/parents"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

const (
	diskCheck   = "disk"
	mendAccess  = "mount it for writing, and give it and its folders to the user that runs the worker"
	sectorFiles = storiface.FTUnsealed | storiface.FTSealed | storiface.FTCache
)

func checkDisks(repo string, size abi.SectorSize) []Finding {
	dirs, err := paths.ReadRepoConfig(repo)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// The first run will make the repo a sealing path.
		return []Finding{checkScratch(hardware.NearestExisting(repo), size)}
	case err != nil:
		return []Finding{{diskCheck, Failure, err.Error(), "correct the repo's storage.json"}}
	}
	findings := slipFindings(paths.RepoWarnings(repo))
	if len(dirs) == 0 {
		return append(findings, Finding{diskCheck, Warning, "the repo has no path, so only C2 and DC can run", "worker storage attach --init --seal DIR"})
	}
	for _, dir := range dirs {
		finding, err := paths.Read(dir, func(dir string) (Finding, error) { return checkPath(dir, size), nil })
		if err != nil {
			finding = Finding{diskCheck, Failure, err.Error(), "mend its mount"}
		}
		findings = append(findings, finding)
		slips, _ := paths.Read(dir, func(dir string) ([]string, error) { return paths.PathWarnings(dir), nil })
		findings = append(findings, slipFindings(slips)...)
	}
	return findings
}

func slipFindings(slips []string) (findings []Finding) {
	for _, slip := range slips {
		findings = append(findings, Finding{diskCheck, Warning, slip, "correct that line"})
	}
	return findings
}

func checkPath(dir string, size abi.SectorSize) Finding {
	config, err := paths.ReadPathConfig(dir)
	switch {
	case err != nil:
		return Finding{diskCheck, Failure, err.Error(), "mount it, or take it out of the repo's storage.json"}
	case config.CanSeal:
		return checkScratch(dir, size)
	case config.CanStore:
		if err := tryWriting(dir); err != nil {
			return Finding{diskCheck, Warning, fmt.Sprintf("%s can be read, but takes no new sector: %v", dir, err), mendAccess}
		}
	}
	return checkSpace(dir, storiface.PathStorage, size)
}

func checkScratch(dir string, size abi.SectorSize) Finding {
	if err := tryWriting(dir); err != nil {
		return Finding{diskCheck, Failure, fmt.Sprintf("%s cannot be written, so every task there would fail: %v", dir, err), mendAccess}
	}
	return checkSpace(dir, storiface.PathSealing, size)
}

// tryWriting writes a file in a path, and asks about the folders of sectors, where a strange
// name would upset a running daemon. A full disk is left to checkSpace.
func tryWriting(dir string) error {
	probe, err := os.CreateTemp(dir, ".doctor-")
	if err == nil {
		_, err = probe.WriteString("\n")
		err = cmp.Or(err, probe.Sync(), probe.Close(), os.Remove(probe.Name()))
	}
	if err != nil && !errors.Is(err, unix.ENOSPC) && !errors.Is(err, unix.EDQUOT) {
		return err
	}
	for _, file := range storiface.FTAll.Each() {
		for _, folder := range []string{filepath.Join(dir, file.String()), filepath.Join(dir, file.String(), sectorfile.StagingDir)} {
			// The slash makes a file in the folder's place an error.
			if err := unix.Access(folder+"/", unix.W_OK|unix.X_OK); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s: %w", folder, err)
			}
		}
	}
	return nil
}

func checkSpace(dir string, kind storiface.PathType, size abi.SectorSize) Finding {
	capacity, available, err := hardware.FreeDisk(dir)
	if err != nil {
		return Finding{diskCheck, Failure, err.Error(), "mount it, and let this user write to it"}
	}
	need := sectorFiles.Space(size, kind)
	detail := fmt.Sprintf("%s has %s of %s free; a %s sector takes %s on a %s path",
		dir, units.Bytes(available), units.Bytes(capacity), size.ShortString(), units.Bytes(need), kind)
	if available < need {
		return Finding{diskCheck, Warning, detail, "free some space, or add a disk with `worker storage attach --init`"}
	}
	return Finding{diskCheck, OK, detail, ""}
}

func checkParentCache(dir parents.Dir, size abi.SectorSize, plan ...parents.Derived) Finding {
	const check = "parent cache"
	if problem := dir.Problem(size, plan...); problem != "" {
		return Finding{check, Warning, "PC1 cannot run: " + problem, ""}
	}
	return Finding{check, OK, fmt.Sprintf("%s has its files, or room for them: %s for each proof type", dir, units.Bytes(parents.Footprint(size, plan...))), ""}
}
