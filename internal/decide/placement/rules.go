package placement

// A phase is a group of filters that answers one question about a task and a worker.
type phase int

const (
	// workerPhase asks whether the worker could take the task, whatever its load.
	workerPhase phase = iota
	// fleetPhase asks whether it should, given the other workers and stages.
	fleetPhase
	// One of the next three follows, and looks at the worker's load. May the task
	// enter a window? May it run now? May it begin to fetch its files now?
	windowPhase
	runPhase
	fetchPhase
	// winnerPhase is too costly for every worker, and checks only the best bid.
	winnerPhase
	phaseCount
)

// A filter is one check that a task must pass on a worker.
type filter struct {
	// check reports whether the bid passes. If not, it records why in the bid.
	check func(*Core, *bid) bool
	// key copies what check must know of a task into the task's class key. It is nil
	// if the task's kind and the keys of the filters before this one say enough.
	key func(c *Core, task *Task, key *classKey)
	// rules are those by which check may refuse.
	rules []ruleUse
}

// A ruleUse says what one filter's refusal by one rule means.
type ruleUse struct {
	rule  Rule
	scope scope
	quote quote
}

// A scope is which other tasks a worker would refuse for the same reason.
type scope bool

const (
	// thisClass is always safe: the worker goes on to the family's next class.
	thisClass scope = false
	// wholeFamily makes the worker skip the family's other classes.
	wholeFamily scope = true
)

// A quote is how readily a one-line reason quotes a refusal.
type quote bool

const (
	// quoteFirst is for a worker that will take the task once it has room.
	quoteFirst quote = true
	// quoteLast is for a worker that is not the place for the task, which says little.
	quoteLast quote = false
)

// filters has every rule of placement, in the order of checking. Decisions, the
// answers of Why and the class key all come from here.
var filters [phaseCount][]filter

// The table is filled at run time because some of its filters run other filters.
func init() {
	resources := []ruleUse{
		{RuleConcurrency, wholeFamily, quoteFirst},
		{RuleMemory, wholeFamily, quoteFirst},
		{RuleVirtualMemory, wholeFamily, quoteFirst},
		{RuleThreads, wholeFamily, quoteFirst},
		{RuleGPU, wholeFamily, quoteFirst},
	}
	concurrency := ruleUse{RuleConcurrency, wholeFamily, quoteFirst}
	urgent := ruleUse{RuleHeld, wholeFamily, quoteFirst}
	pace := ruleUse{RulePace, wholeFamily, quoteFirst}
	disk := ruleUse{RuleDisk, wholeFamily, quoteFirst}
	sooner := ruleUse{RuleSooner, thisClass, quoteLast}
	cordoned := ruleUse{RuleCordoned, wholeFamily, quoteLast}
	tooSlow := ruleUse{RuleTask, wholeFamily, quoteLast}
	failedHere := ruleUse{RuleTask, thisClass, quoteLast}

	filters = [phaseCount][]filter{
		workerPhase: {
			{(*Core).takesTaskType, nil, []ruleUse{{RuleTask, wholeFamily, quoteLast}, {RuleDisabled, wholeFamily, quoteLast}}},
			{(*Core).mayTakeTicket, (*Core).keyTicket, []ruleUse{tooSlow}},
			{(*Core).passesCordon, (*Core).keyFiles, []ruleUse{cordoned}},
			{(*Core).canChangeItsFiles, nil, []ruleUse{{RulePaths, thisClass, quoteFirst}}},
			{(*Core).planFiles, (*Core).keyDestination, []ruleUse{{RuleFiles, thisClass, quoteLast}, {RulePaths, wholeFamily, quoteLast}, disk}},
			{(*Core).allowsForOtherChoices, nil, []ruleUse{disk}},
			{(*Core).keepsRoomForNextStep, nil, []ruleUse{disk, pace}},
		},
		fleetPhase: {
			{(*Core).hasNotFailedHere, (*Core).keyFailures, []ruleUse{failedHere}},
			{(*Core).yieldsToFasterWorker, nil, []ruleUse{failedHere}},
			{(*Core).passesDrain, nil, []ruleUse{cordoned}},
			{(*Core).storesOnBestPath, nil, []ruleUse{{RuleWeight, thisClass, quoteLast}}},
			{(*Core).keepsPace, (*Core).keyIntake, []ruleUse{pace}},
		},
		windowPhase: {
			{(*Core).fitsWhenIdle, nil, resources},
			{(*Core).staysWithFiles, nil, []ruleUse{sooner}},
			{(*Core).keepsPaceBehindWindows, nil, []ruleUse{pace}},
		},
		runPhase: {
			{(*Core).fitsNow, nil, resources},
			{(*Core).keepsFetchLimit, nil, []ruleUse{concurrency}},
			{(*Core).mayOvertake, nil, []ruleUse{urgent}},
			{(*Core).keepsRoomForC2, nil, []ruleUse{urgent}},
		},
		fetchPhase: {
			{(*Core).fetchIsDue, nil, append([]ruleUse{urgent}, resources...)},
			{(*Core).ownFilesFirst, nil, []ruleUse{sooner}},
			{(*Core).worthMoving, nil, []ruleUse{sooner}},
			{(*Core).keepsFetchLimit, nil, []ruleUse{concurrency}},
			{(*Core).sourceLinkFree, nil, []ruleUse{{RuleNetwork, thisClass, quoteFirst}}},
			{(*Core).ownLinkFree, nil, []ruleUse{{RuleNetwork, thisClass, quoteFirst}}},
			{(*Core).fetchMayOvertake, nil, []ruleUse{urgent}},
		},
		winnerPhase: {
			{(*Core).worthStarting, nil, []ruleUse{sooner}},
		},
	}
}
