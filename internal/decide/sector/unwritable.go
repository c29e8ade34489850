package sector

import (
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// isOnUnwritablePaths reports whether some of the files are listed, but only on paths that can be read and not written.
func (s *state) isOnUnwritablePaths(files storiface.SectorFileType) bool {
	return slices.ContainsFunc(files.Each(), func(file storiface.SectorFileType) bool {
		copies := s.listed(file)
		return len(copies) > 0 && !slices.ContainsFunc(copies, func(c fileCopy) bool { return !s.watchPath(c.path).unwritable })
	})
}

// mustMoveInputs reports whether a task that trims its files where they are must fetch them instead.
func (j *job) mustMoveInputs() bool {
	return j.step.task.Files().InPlace && j.step.changesInputs() && j.sector.isOnUnwritablePaths(j.inputs())
}

// leaveUnwritablePaths withdraws a job that has not begun, and that could only fail where its files are.
func (j *job) leaveUnwritablePaths() error {
	s, next := j.sector, *j.sector.record
	switch {
	case j.step.id == StepReleaseUnsealed && s.isOnUnwritablePaths(unsealed):
		// The file becomes a leftover once the sector is stored, and is deleted when the path lets it.
		next.Step = next.nextStep()
	case !j.movesInputs && j.mustMoveInputs():
	default:
		return nil
	}
	return j.withdraw(next, "its files are on a path that cannot be written")
}
