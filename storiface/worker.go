package storiface

import (
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
)

// WorkerInfo is what every worker, ours or stock, says of itself.
type WorkerInfo struct {
	Hostname string
	// IgnoreResources holds the worker to MaxConcurrent only.
	IgnoreResources bool
	Resources       WorkerResources
}

// WorkerResources is a worker's hardware and its resource table.
type WorkerResources struct {
	MemPhysical uint64
	// MemUsed and MemSwapUsed are what programs outside the worker use.
	MemUsed     uint64
	MemSwap     uint64
	MemSwapUsed uint64
	CPUs        uint64
	// GPUs has one model name per device.
	GPUs      []string
	Resources ResourceTable
}

// WorkerReport is what a Sealyard worker adds to WorkerInfo, and all that can
// change while it runs.
type WorkerReport struct {
	// Machine stays the same across restarts, and is shared by the workers of one box.
	Machine uuid.UUID
	// Repo is the worker's directory there, which only one process can hold.
	Repo    string
	Version string
	Tasks   []TaskType
	Paths   []PathID

	MemUsed     uint64
	MemSwapUsed uint64
	GPUs        []GPU
	// NativePasses is zero unless the native engine does its PC1s.
	NativePasses int `json:",omitempty"`
	// CPUFallbacks counts the tasks that were given a GPU and fell back to the CPU, since the worker started.
	CPUFallbacks uint64 `json:",omitempty"`

	// Params says which Groth parameters C2 would use.
	Params ParamsStatus
	// TaskParams says the same for PR2, WDP and WNP, if the worker takes them.
	TaskParams map[TaskType]ParamsStatus `json:",omitempty"`
	// Unready has the reason for each task that the box cannot run at present, apart from its parameters.
	Unready map[TaskType]string `json:",omitempty"`
	// Calls are those whose result the miner has not acknowledged.
	Calls []LiveCall
	// Warnings are for the operator's eyes.
	Warnings []string
}

// ParamsOf says which Groth parameters a task would use. It is blank for a task that needs none.
func (r WorkerReport) ParamsOf(task TaskType) ParamsStatus {
	if task == TTCommit2 {
		return r.Params
	}
	return r.TaskParams[task]
}

// ParamsStatus describes the Groth parameters for one sector size.
type ParamsStatus struct {
	// Digest is that of the verifying key. Prover and verifier must agree on it.
	Digest string
	// Insecure is set unless the key is the official one.
	Insecure bool
	// Problem, unless empty, says why there is no usable set and what to do.
	Problem string
}

// LiveCall is a call that a worker has taken and not yet handed back.
type LiveCall struct {
	ID   CallID
	Task TaskType
	// Waiting, unless empty, says what the call is queued for on the worker.
	Waiting string `json:",omitempty"`
	// Warning is what the operator should know although the work goes on, such as a fallback to the CPU.
	Warning string `json:",omitempty"`
	// Progress is zero unless the native engine is labelling.
	Progress Progress `json:",omitzero"`
	// Started is when its work began, by the worker's clock. It is zero until then,
	// and moves later by the time that a reboot has cost.
	Started time.Time `json:",omitzero"`
	// Elapsed is how long the work has run, or ran, for those whose clock differs.
	Elapsed time.Duration `json:",omitempty"`
	// Done is set once the work has ended, and only its result remains to be handed back.
	Done bool `json:",omitempty"`
	// GPUs and CPUs are those that its child was given for itself.
	GPUs []string `json:",omitempty"`
	CPUs []int    `json:",omitempty"`
}

// WorkerStats is a worker's load, as the scheduler counts it.
type WorkerStats struct {
	Info    WorkerInfo
	Tasks   []TaskType
	Enabled bool

	MemUsedMin uint64
	MemUsedMax uint64
	GpuUsed    float64
	CpuUse     uint64 //nolint:revive // Lotus's JSON name.
	// TaskCounts counts running tasks, under keys of the form "<proof number>:<task type>".
	TaskCounts map[string]int

	// Problem says why the worker is not enabled.
	Problem string `json:",omitempty"`
	// GPUsOutOfService counts those in Info that have a fault or are set aside.
	GPUsOutOfService int `json:",omitempty"`
	// Report is the latest from a Sealyard worker, and nil for a stock one.
	Report *WorkerReport `json:",omitempty"`
}

// UsableGPUs counts the GPUs that tasks can be given.
func (s WorkerStats) UsableGPUs() int { return max(0, len(s.Info.Resources.GPUs)-s.GPUsOutOfService) }

// The values of WorkerJob.RunWait. Above RunWaitAssigned, they count later windows.
const (
	RunWaitRunning  = 0
	RunWaitPrepared = 1
	RunWaitAssigned = 2
)

// WorkerJob is a task that a worker has been given.
type WorkerJob struct {
	// ID is zero until the worker has a call for the task.
	ID       CallID
	Sector   abi.SectorID
	Task     TaskType
	RunWait  int
	Start    time.Time
	Hostname string `json:",omitempty"`
	// AbortPending is set for a task that is aborted, and that its worker has not stopped yet.
	AbortPending bool `json:",omitempty"`
	// GivenUp is set for a task whose worker has been silent for the worker timeout.
	GivenUp bool `json:",omitempty"`
}

// State says how far the task has come.
func (j WorkerJob) State() string {
	switch {
	case j.GivenUp:
		return "given up"
	case j.AbortPending:
		return "abort pending"
	case j.RunWait == RunWaitRunning:
		return "running"
	case j.RunWait == RunWaitPrepared:
		return "prepared"
	case j.RunWait >= RunWaitAssigned:
		return "assigned"
	}
	return "returning"
}
