package simtest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

const (
	stormLength   = 16 * time.Minute
	longestPause  = 25 * time.Second
	longestOutage = 150 * time.Second
	calmLimit     = 2 * time.Hour
)

// A storm is the faults and commands of one seed. Each seed turns on only some kinds, so that the rare ones get their chance.
type storm struct {
	*world
	faults []func()
	backup *tables
	// spare is a disk that no box has attached yet.
	spare *disk
}

func runSeed(seed uint64, tracing bool) *world {
	s := &storm{world: newWorld(seed, tracing)}
	defer s.close()
	s.build()
	s.configureStores(seed)
	s.startMiner()
	for s.elapsed < stormLength && s.broken == nil {
		s.pass(s.upTo(longestPause))
		s.giveCommand()
		if len(s.faults) > 0 && s.oneIn(2) {
			pick(s.world, s.faults...)()
		}
	}
	s.calm()
	return s.world
}

func (s *storm) build() {
	s.trouble = pick(s.world, 0, 0.02, 0.08)
	s.slowDisk = pick(s.world, 0, time.Second, 25*time.Second)
	s.addBox("store", storageTasks, s.addDisk("pool", false, true))
	if s.oneIn(2) {
		s.addBox("store2", storageTasks, s.addDisk("pool2", false, true)).stock = s.oneIn(5)
	}
	var previous *box
	for i := range 2 + s.dice.IntN(2) {
		b := s.addBox(fmt.Sprint("box", i), sealingTasks)
		b.stock, b.threads = i > 0 && s.oneIn(5), 1+s.dice.IntN(2)
		if previous != nil && !previous.stock && !b.stock && s.oneIn(3) {
			b.disks = []*disk{previous.disks[0]}
		} else {
			b.disks = []*disk{s.addDisk(fmt.Sprint("scratch", i), true, s.oneIn(6))}
		}
		if !b.stock && s.oneIn(5) {
			b.disks = append(b.disks, s.disks[0])
		}
		// Without PC2 and C2 on a box, files have to move.
		if i == 1 && s.oneIn(2) {
			b.tasks = without(without(b.tasks, storiface.TTPreCommit2), storiface.TTCommit2)
		}
		previous = b
	}
	for _, fault := range []func(){
		s.crashMiner, s.crashAtAWrite, s.fillDatabase, s.cutOff, s.cutOff, s.freeze, s.restartBox, s.restartBox, s.unmount, s.read,
	} {
		if !s.oneIn(3) {
			s.faults = append(s.faults, fault)
		}
	}
	for _, fault := range []func(){s.loseFile, s.rotFile, s.moveByHand, s.moveByHand, s.attachSpare, s.curse, s.goBack, s.loseStaged, s.hangUp} {
		if s.oneIn(4) {
			s.faults = append(s.faults, fault)
		}
	}
	if s.oneIn(5) {
		s.addLotus()
		s.faults = append(s.faults, s.troubleChain, s.troubleChain, s.troubleChain)
	}
}

// configureStores has a quarter of the seeds keep unsealed files on a box of their own, and another quarter favour one pool.
func (s *storm) configureStores(seed uint64) {
	switch pool := &s.disk("pool").config; seed % 4 {
	case 0:
		pool.DenyTypes = []string{"unsealed"}
		data := s.addDisk("data", false, true)
		data.config.AllowTypes = pool.DenyTypes
		s.addBox("store3", storageTasks, data).stock = s.oneIn(3)
	case 1:
		pool.Weight = 100
	}
}

func (s *storm) anySector() abi.SectorNumber {
	if numbers := s.db.numbers(); len(numbers) > 0 && !s.oneIn(30) {
		return pick(s.world, numbers...)
	}
	return abi.SectorNumber(1 + s.dice.IntN(highestNumber))
}

func (s *storm) outage() time.Duration { return s.upTo(longestOutage).Truncate(time.Second) }

// giveCommand mostly gives one that suits a sector's state, and now and then any.
func (s *storm) giveCommand() {
	number := s.anySector()
	record, known := s.db.records[number]
	switch {
	case len(s.db.records) < 3 || s.oneIn(60):
		s.submitAny()
	case !known:
		s.operate(pick(s.world, verbNames...), number)
	case record.Error == sector.GoneBackCause && s.truth(number).finished != nil && !s.oneIn(4):
		s.operate("cancel", number)
	case record.Error != "" && s.oneIn(2):
		s.operate("retry", number)
	case record.State() == sector.StateWaitSeed:
		s.operate("seed", number)
	case record.Step == sector.StepRemoved:
		s.operate("restore", number)
	case record.Step == sector.StepSealed && !s.oneIn(6):
		s.operate(pick(s.world, "release-unsealed", "unseal", "update", "update", "release-key", "regen-key", "check", "download-any", "rebuild", "move", "move"), number)
	case record.Stored != noFiles && s.oneIn(8):
		s.operate("cancel", number)
	case s.oneIn(6):
		s.operate(pick(s.world, verbNames...), number)
	}
}

func (s *storm) submitAny() {
	var first *abi.SectorNumber
	if s.oneIn(4) {
		first = new(abi.SectorNumber(1 + s.dice.IntN(highestNumber)))
	}
	withData, withSeed, elsewhere := s.oneIn(2), !s.oneIn(6), s.oneIn(10) && s.lotus == nil
	s.operateWith("a submission", func(m *miner) error {
		if elsewhere {
			return m.takeIn()
		}
		return m.submit(withData, withSeed, first)
	})
}

// calm ends the faults, and has the operator do what the failed sectors ask for. Every sector must then finish.
func (s *storm) calm() {
	s.trouble, s.db.crashIn = 0, 0
	last := s.boxes[len(s.boxes)-1]
	last.dead = s.oneIn(4) && !slices.ContainsFunc(last.disks, func(d *disk) bool { return d.config.CanStore })
	s.logf("calm; %s is dead: %v", last.name, last.dead)
	retries := map[abi.SectorNumber]int{}
	var problems []string
	for s.pass(longestOutage); s.elapsed < calmLimit && s.broken == nil; s.pass(3 * heartbeat) {
		if s.miner == nil {
			continue
		}
		problems = nil
		for _, number := range s.db.numbers() {
			if record := s.db.records[number]; record.InFlow() || record.Error != "" {
				problems = append(problems, fmt.Sprintf("sector %d is stranded in %s: %+v %s", number, record.Step, s.miner.machine.Why(sectorID(number)), record.Error))
				s.helpAlong(&record, retries)
			}
		}
		if problems == nil {
			problems = s.leftBehind()
		}
		if problems == nil {
			return
		}
	}
	if s.broken == nil {
		s.breakf("%s", strings.Join(problems, "; "))
	}
}

// helpAlong gives a sector up only if something outside the product has made it hopeless.
func (s *storm) helpAlong(record *sector.Record, retries map[abi.SectorNumber]int) {
	number, t := record.Number, s.truth(record.Number)
	var stuck bool
	if activity := s.miner.views[number].Activity; activity != nil {
		stuck = activity.Stuck != ""
	}
	hopeless := t.wentBack || (t.mayFail() && retries[number] > 2) || (t.tampered && s.elapsed > calmLimit/2)
	switch {
	case record.State() == sector.StateWaitSeed && record.Chain == nil:
		s.operate("seed", number)
	case (hopeless || stuck) && record.Stored != noFiles && record.InFlow():
		s.operate("cancel", number)
	case hopeless || (stuck && t.mayFail()):
		s.operate("remove-now", number)
	case record.Error != "":
		retries[number]++
		s.operate("retry", number)
	}
}
