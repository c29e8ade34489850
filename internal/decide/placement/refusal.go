package placement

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
	RuleWeight        Rule = "weight"
	RuleHeld          Rule = "held"
	RuleCordoned      Rule = "cordoned"
	RulePace          Rule = "pace"
	RuleNetwork       Rule = "network"
	RuleSooner        Rule = "sooner"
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

const notEnabled = "not enabled"

// A verdict is a Refusal that has not been put into words, since few are ever
// shown. The zero value is a yes.
type verdict struct {
	rule       Rule
	need, free float64
	// detail is a format for subject, if there is one.
	detail  string
	subject any
}

func (v verdict) ok() bool { return v.rule == "" }

func shortOf[T int64 | uint64](rule Rule, need, free T) verdict {
	return verdict{rule: rule, need: float64(need), free: float64(free)}
}

func (v verdict) refusal() Refusal {
	r := Refusal{Rule: v.rule, Need: v.need, Free: v.free, Detail: v.detail}
	if v.subject != nil {
		r.Detail = fmt.Sprintf(v.detail, v.subject)
	}
	return r
}

// A size prints in binary units.
type size uint64

func (s size) String() string { return units.Bytes(uint64(s)) }
