package simtest

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

var aimedSeeds = flag.Uint64("aimed-seeds", 20, "how many seeds TestAimedStorms runs")

// Some rules matter only after a coincidence that random faults all but never bring about.
// An aimed storm has few of those, and one fault that waits for its moment.

type aim struct {
	// fault returns nil unless this is the moment for it to hit a sector.
	fault func(*storm, *sector.Record) (strike func())
	// withCuts has boxes given up now and then, which leaves second copies of files.
	withCuts bool
}

var aims = []aim{
	{(*storm).loseSurvivor, true},
	{(*storm).loseAllButALeftover, true},
	{(*storm).attachUnmounted, true},
	// A stored file without a checksum can only be seen to be there, which is then enough for a second copy to go.
	{(*storm).rotUnread, false},
}

func TestAimedStorms(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*aimedSeeds; seed++ {
		if runAimedSeed(seed, false).broken != nil {
			w := runAimedSeed(seed, true)
			t.Fatalf("%s\n\nseed %d: %s\nrun it again with -run Aimed -first-seed %[2]d -aimed-seeds 1", strings.Join(w.trace, "\n"), seed, w.broken[0])
		}
	}
}

func runAimedSeed(seed uint64, tracing bool) *world {
	s := &storm{world: newWorld(seed, tracing)}
	defer s.close()
	s.build()
	// No message is late, so a fault can tell that no deletion is on its way.
	s.trouble, s.lotus = 0, nil
	s.startMiner()
	chosen := aims[seed%uint64(len(aims))]
	for s.elapsed < stormLength && s.broken == nil {
		var strike func()
		s.runUntil(s.upTo(longestPause), func() bool {
			strike = s.takeAim(chosen)
			return strike != nil
		})
		if strike != nil {
			strike()
		}
		s.giveCommand()
		if chosen.withCuts && s.oneIn(8) {
			s.cutOffForLong()
		}
	}
	s.calm()
	return s.world
}

// takeAim hits no sector twice.
func (s *storm) takeAim(chosen aim) (strike func()) {
	for _, number := range s.db.numbers() {
		if record, t := s.db.records[number], s.truth(number); !t.tampered {
			if fault := chosen.fault(s, &record); fault != nil {
				return func() {
					t.tampered = true
					fault()
				}
			}
		}
	}
	return nil
}

func (s *storm) cutOffForLong() {
	b := pick(s.world, s.boxes...)
	b.cutUntil = s.elapsed + workerTimeout + 2*s.outage()
	s.logf("%s is cut off until %s", b.name, b.cutUntil)
}

// loseSurvivor takes a stored replica away that has just been read for a leftover's sake, while the cache is being read.
func (s *storm) loseSurvivor(record *sector.Record) func() {
	var open []sector.Request
	for _, r := range s.miner.requests {
		if r.number == record.Number {
			open = append(open, r.Request)
		}
	}
	if len(open) != 1 || record.Step != sector.StepSealed {
		return nil
	}
	look, _ := open[0].(sector.Look)
	if look.File != cache || look.For != sector.Checksum || look.Lane != sector.ForCleanUp {
		return nil
	}
	return func() {
		key := fileKey{record.Number, sealed}
		s.logf("%s loses %s", look.Path, key)
		delete(s.disk(look.Path).files, key)
	}
}

// loseAllButALeftover leaves a sector's data only in an old unsealed file on a box that is away.
func (s *storm) loseAllButALeftover(record *sector.Record) func() {
	key := fileKey{record.Number, unsealed}
	if record.Step != sector.StepPreCommit2 || !record.HasData() {
		return nil
	}
	at := slices.IndexFunc(s.disks, func(d *disk) bool { return d.files[key] != nil && d.host() == nil && !s.miner.index.lists(d, key) })
	if at < 0 {
		return nil
	}
	return func() {
		s.logf("the data of %d is lost, except on %s", record.Number, s.disks[at].config.ID)
		s.staging[record.Number].hasUpload = false
		for _, d := range without(s.disks, s.disks[at]) {
			delete(d.files, key)
		}
	}
}

// attachUnmounted gives a box a path with another miner's sector, which is not scanned until tasks have been assigned there.
func (s *storm) attachUnmounted(record *sector.Record) func() {
	if s.spare != nil || record.Step != sector.StepPreCommit1 {
		return nil
	}
	return func() {
		b := s.box("box0")
		s.spare = s.addDisk(spareDisk, true, false)
		s.spare.plant(record.Number, replica)
		s.spare.setMounted(false)
		s.logf("%s attaches the disk %s", b.name, spareDisk)
		b.disks = append(b.disks, s.spare)
		s.after(2*s.outage(), func() { s.spare.setMounted(true) })
	}
}

// rotUnread damages files that have just been stored, on a path whose host is alive but serves the miner nothing.
func (s *storm) rotUnread(record *sector.Record) func() {
	if record.Step != sector.StepRecord || !record.HasData() {
		return nil
	}
	holders := slices.DeleteFunc(slices.Clone(s.disks), func(d *disk) bool {
		return !slices.ContainsFunc(d.keys(), func(key fileKey) bool { return key.sector == record.Number })
	})
	if len(holders) != 1 {
		return nil
	}
	return func() {
		d := holders[0]
		s.logf("the files of %d rot on %s, which the miner cannot read", record.Number, d.config.ID)
		d.unservedUntil = s.elapsed + 6*time.Minute
		for key, file := range d.files {
			file.rotten = file.rotten || key.sector == record.Number
		}
	}
}
