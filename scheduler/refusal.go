package scheduler

import (
	"fmt"

	"github.com/sealyard/sealyard/internal/units"
)

// A Rule is one reason why a worker may refuse a task.
type Rule string

// The rules. The first six compare amounts.
const (
	RuleConcurrency   Rule = "concurrency"
	RuleMemory        Rule = "memory"
	RuleVirtualMemory Rule = "virtual memory"
	RuleThreads       Rule = "threads"
	RuleGPU           Rule = "GPU"
	RuleDisk          Rule = "disk"
	RuleDisabled      Rule = "disabled"
	RuleTask          Rule = "task"
	RuleFiles         Rule = "files"
	RulePaths         Rule = "paths"
	RuleHeld          Rule = "held"
	RuleCordoned      Rule = "cordoned"
)

// A Refusal says why a task cannot start on a worker now.
type Refusal struct {
	Rule Rule
	// Need and Free are in the rule's unit: slots, bytes, threads or devices.
	Need, Free float64
	Detail     string `json:",omitempty"`
}

func (r Refusal) String() string {
	var amounts string
	switch r.Rule {
	case RuleMemory, RuleVirtualMemory, RuleDisk:
		amounts = fmt.Sprintf("needs %s, %s free", units.Bytes(int64(r.Need)), units.Bytes(int64(r.Free)))
	case RuleConcurrency, RuleThreads, RuleGPU:
		amounts = fmt.Sprintf("needs %g, %g free", r.Need, r.Free)
	default:
		return fmt.Sprintf("%s: %s", r.Rule, r.Detail)
	}
	if r.Detail != "" {
		amounts += " (" + r.Detail + ")"
	}
	return fmt.Sprintf("%s: %s", r.Rule, amounts)
}

func refuse(rule Rule, format string, args ...any) *Refusal {
	return &Refusal{Rule: rule, Detail: fmt.Sprintf(format, args...)}
}
