package workers

import (
	"errors"
	"fmt"

	"github.com/sealyard/sealyard/storiface"
)

// Limits on what a worker says of itself, far above any real box.
const (
	maxNameLength = 255
	maxTextLength = 8 << 10
	maxGPUs       = 1024
	maxCPUs       = 1 << 20
	maxMemory     = 1 << 56
	maxTasks      = 256
	maxProofs     = 256
	maxPaths      = 4096
	maxCalls      = 16 << 10
	maxWarnings   = 256
)

var errTooMuchHardware = errors.New("it reports more hardware than any box has")

// A limits collects the first value that is out of bounds.
type limits struct{ err error }

func (c *limits) count(what string, n, limit int) {
	if c.err == nil && n > limit {
		c.err = fmt.Errorf("it reports %d %s, and the limit is %d", n, what, limit)
	}
}

func (c *limits) text(what string, limit int, texts ...string) {
	for _, text := range texts {
		if c.err == nil && len(text) > limit {
			c.err = fmt.Errorf("%s is longer than %d bytes", what, limit)
		}
	}
}

func checkInfo(info storiface.WorkerInfo) error {
	box := info.Resources
	if len(box.GPUs) > maxGPUs || box.CPUs > maxCPUs || max(box.MemPhysical, box.MemSwap, box.MemUsed, box.MemSwapUsed) > maxMemory {
		return errTooMuchHardware
	}
	var c limits
	c.text("its name", maxNameLength, info.Hostname)
	c.text("a GPU's name", maxNameLength, box.GPUs...)
	c.count("tasks in its resource table", len(box.Resources), maxTasks)
	for task, rows := range box.Resources {
		c.text("a task's name", maxNameLength, string(task))
		c.count("proofs in its resource table", len(rows), maxProofs)
	}
	return c.err
}

func checkReport(report storiface.WorkerReport) error {
	if len(report.GPUs) > maxGPUs || max(report.MemUsed, report.MemSwapUsed) > maxMemory {
		return errTooMuchHardware
	}
	var c limits
	c.text("its version", maxNameLength, report.Version, report.Params.Digest)
	c.text("the name of its repo", maxTextLength, report.Repo)
	c.count("warnings", len(report.Warnings), maxWarnings)
	c.text("a warning", maxTextLength, report.Warnings...)
	c.text("a warning", maxTextLength, report.Params.Problem)
	c.count("sets of parameters", len(report.TaskParams), maxTasks)
	for task, status := range report.TaskParams {
		c.text("the status of its parameters", maxTextLength, string(task), status.Digest, status.Problem)
	}
	c.count("tasks", len(report.Tasks), maxTasks)
	for _, task := range report.Tasks {
		c.text("a task's name", maxNameLength, string(task))
	}
	c.count("paths", len(report.Paths), maxPaths)
	for _, id := range report.Paths {
		c.text("a path's ID", maxNameLength, string(id))
	}
	c.count("tasks that are not ready", len(report.Unready), maxTasks)
	for task, reason := range report.Unready {
		c.text("why a task is not ready", maxTextLength, string(task), reason)
	}
	c.count("calls", len(report.Calls), maxCalls)
	for _, call := range report.Calls {
		c.text("a call's status", maxTextLength, string(call.Task), call.Waiting, call.Warning)
		c.count("GPUs for one call", len(call.GPUs), maxGPUs)
		c.text("a GPU's name", maxNameLength, call.GPUs...)
		c.count("cores for one call", len(call.CPUs), maxCPUs)
	}
	seen := map[string]bool{}
	for _, gpu := range report.GPUs {
		c.text("a GPU's name", maxNameLength, gpu.UUID, gpu.Model)
		c.text("a GPU's fault", maxTextLength, gpu.Fault)
		if c.err == nil && seen[gpu.UUID] {
			return fmt.Errorf("it reports the GPU %q twice", gpu.UUID)
		}
		seen[gpu.UUID] = true
	}
	return c.err
}
