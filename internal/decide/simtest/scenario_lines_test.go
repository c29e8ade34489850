package simtest

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// These are the lines of a scenario that make something happen. Each function reports whether it knows the line.

const (
	// moment is too short for any timeout, and for any message that takes time.
	moment = 50 * time.Millisecond
	// patience bounds every wait of a scenario.
	patience = 30 * time.Minute
	forever  = 1000 * time.Hour
)

func (s *scenario) setUp(name string, args arguments) bool {
	switch name {
	case "scratch", "long-term", "dual":
		for _, id := range args.words {
			s.addDisk(id, name != "long-term", name != "scratch")
		}
	case "only":
		args.disk(0).config.AllowTypes = strings.Split(args.word(1), "+")
	case "favour":
		args.disk(0).config.Weight = 100
	case "jam":
		args.disk(0).jammed = true
	case "box":
		s.join(args)
	case "attach":
		b, d := args.box(0), args.disk(1)
		b.disks = append(b.disks, d)
		s.spawn(func() { b.announce(s.miner, d) })
		s.pass(moment)
	case "detach":
		b, d := args.box(0), args.disk(1)
		b.disks = without(b.disks, d)
		delete(b.announced, d)
		s.miner.index.detach(b, d)
		s.pass(moment)
	case "attach-unscanned":
		s.miner.index.attach(args.box(0), args.disk(1))
	default:
		return false
	}
	return true
}

// join adds a box, and waits until the miner has it. One without scratch space only stores.
func (s *scenario) join(args arguments) {
	b := s.addBox(args.word(0), storageTasks)
	b.stock = args.has("stock")
	for _, id := range args.list("paths") {
		d := s.disk(storiface.PathID(id))
		b.disks = append(b.disks, d)
		if d.config.CanSeal {
			b.tasks = sealingTasks
		}
	}
	for _, task := range args.list("without") {
		b.tasks = without(b.tasks, parse(args, task, storiface.ParseTaskType))
	}
	s.waitUntil(func() bool { return s.miner.links[b.session] != nil })
	s.pass(moment)
}

func (s *scenario) command(name string, args arguments) bool {
	var result *error
	text, limit := strings.Join(args.words, " "), patience
	switch name {
	case "do", "send":
		if verbs[args.word(0)] == nil {
			s.fail("the operator's commands are %v", verbNames)
		}
		result = s.operate(args.word(0), args.number(1))
		if name == "send" {
			limit = moment
		}
	case "seal":
		text = name
		result = s.operateWith(name, func(m *miner) error { return m.submit(args.has("data"), true, nil) })
	case "download":
		text = name + " " + text
		order := &sector.Download{Files: map[storiface.SectorFileType]storiface.SectorLocation{args.files(1): {URL: backupURL}}}
		number := args.number(0)
		result = s.operateWith(text, func(m *miner) error { return m.command(number, order).Err })
	case "take-in":
		text = name
		result = s.operateWith(name, (*miner).takeInEmpty)
	default:
		return false
	}
	if !s.runUntil(limit, func() bool { return !errors.Is(*result, errUnanswered) }) {
		s.printf("%s: no answer yet", text)
	}
	// That a sector has been submitted goes without saying.
	if text != name || *result != nil {
		s.unanswered = append(s.unanswered, sentCommand{text, result})
	}
	return true
}

// takeInEmpty downloads an empty sector that was sealed elsewhere, without its ticket.
func (m *miner) takeInEmpty() error {
	reply := m.exchange(nil, func(id sector.CommandID) sector.Event { return sector.Reserve{ID: id, Count: 1} })
	if reply.Err != nil {
		return reply.Err
	}
	backup := storiface.SectorLocation{URL: backupURL}
	record := sector.Record{
		Number: reply.Numbers[0], ProofType: proofType, Step: sector.StepDownload, CommD: emptyCommD.String(),
		Download: map[storiface.SectorFileType]storiface.SectorLocation{sealed: backup, cache: backup},
	}
	m.db.records[record.Number] = record
	return m.exchange(nil, func(id sector.CommandID) sector.Event { return sector.Added{ID: id, Records: []sector.Record{record}} }).Err
}

func (s *scenario) fault(name string, args arguments) bool {
	switch name {
	case "hold":
		args.box(0).held = args.task(1)
	case "let-go":
		args.box(0).held = ""
	case "cut":
		args.box(0).cutUntil = forever
	case "freeze":
		args.box(0).frozenUntil = forever
	case "stop":
		args.box(0).stopCleanly(forever)
	case "kill":
		args.box(0).restart(forever, true)
	case "resume":
		b := args.box(0)
		b.cutUntil, b.frozenUntil, b.downUntil = 0, 0, 0
	case "mount", "unmount":
		args.disk(0).setMounted(name == "mount")
	case "unserve":
		args.disk(0).unservedUntil = s.elapsed + args.duration(1)
	case "restart-miner":
		s.restartMiner(time.Second)
		s.pass(3 * heartbeat)
	case "back-up":
		s.backup = s.db.backUp()
	case "put-back":
		s.restartMiner(time.Second)
		s.putBack(s.backup)
		s.pass(3 * heartbeat)
	case "fill-database":
		s.db.fullUntil = s.elapsed + args.duration(0)
	case "slow-disk":
		s.slowDisk = args.duration(0)
	case "read":
		s.holdLock(args.number(0), args.duration(1))
	case "reorganise":
		s.lotus.sectors[args.number(0)].seeds++
		s.truth(args.number(0)).disturbed = true
	default:
		return false
	}
	return true
}

// byHand changes files behind the product's back.
func (s *scenario) byHand(name string, args arguments) bool {
	switch name {
	case "move", "copy":
		s.move(args.number(0), args.files(1), args.disk(2), args.disk(3), name == "copy")
	case "plant":
		args.disk(2).plant(args.number(0), args.files(1))
	case "lose", "rot":
		s.truth(args.number(0)).tampered = true
		for _, file := range args.files(1).Each() {
			files, key := args.disk(2).files, fileKey{args.number(0), file}
			switch {
			case files[key] == nil:
				s.fail("the path lacks %s", key)
			case name == "lose":
				delete(files, key)
			default:
				files[key].rotten = true
			}
		}
	case "lose-upload":
		s.truth(args.number(0)).tampered = true
		s.staging[args.number(0)].hasUpload = false
	case "rot-upload":
		s.truth(args.number(0)).tampered = true
		s.staging[args.number(0)].rotten = true
	case "redeclare":
		d, done := args.disk(0), false
		s.spawn(func() {
			d.host().redeclare(d)
			done = true
		})
		s.waitUntil(func() bool { return done })
	default:
		return false
	}
	return true
}

func (s *scenario) advance(name string, args arguments) bool {
	switch name {
	case "wait":
		s.pass(args.duration(0))
	case "until":
		number, step := args.number(0), args.word(1)
		s.waitUntil(func() bool {
			record := s.db.records[number]
			return string(record.Step) == step || (step == "failed" && record.Error != "")
		})
	case "until-running":
		b, task := args.box(0), args.task(1)
		s.waitUntil(func() bool {
			return slices.ContainsFunc(b.calls, func(c *call) bool { return c.Task == task && c.inChild && !c.over })
		})
		s.pass(time.Second + moment) // in which the reply to its start arrives
	case "until-asked":
		s.waitUntil(func() bool {
			return slices.ContainsFunc(slices.Collect(maps.Values(s.miner.requests)), func(r *request) bool {
				return !slices.ContainsFunc(args.words, func(word string) bool { return !slices.Contains(wordsFor(r.Request), word) })
			})
		})
	default:
		return false
	}
	return true
}

// wordsFor gives those by which a scenario can pick a request.
func wordsFor(request sector.Request) []string {
	words := []string{reflect.TypeOf(request).Name()}
	switch r := request.(type) {
	case sector.StartCall:
		return append(words, r.Task.Short())
	case sector.Delete:
		return append(words, r.File.String(), string(r.Path))
	case sector.Look:
		if r.For == sector.Checksum {
			words = append(words, "whole")
		}
		return append(words, r.File.String(), string(r.Path))
	}
	return words
}

func (s *scenario) waitUntil(holds func() bool) {
	if !s.runUntil(patience, holds) && s.broken == nil {
		s.fail("it has not happened in %s", patience)
	}
}
