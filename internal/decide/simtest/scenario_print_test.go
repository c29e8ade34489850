package simtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// print plays a line that only tells, and reports whether it knows it. None prints an ID or a time.
func (s *scenario) print(name string, args arguments) bool {
	switch name {
	case "show":
		s.printState(args.number(0))
	case "attempts":
		s.printAttempts(args.number(0))
	case "calls":
		s.printCalls(args.box(0))
	case "disks":
		s.printDisks()
	case "log":
		s.printLog()
	case "lotus":
		h := s.lotus.sectors[args.number(0)]
		s.printf("lotus-miner has %d in %s, with %s and the %s", args.number(0), h.State, h.seed(), h.Proof)
	default:
		return false
	}
	return true
}

// printState goes by the view, as the operator's commands do.
func (s *scenario) printState(number abi.SectorNumber) {
	s.pass(moment) // in which the latest change is stored
	view := s.miner.views[number]
	if view == nil {
		s.printf("there is no sector %d", number)
		return
	}
	wait := s.miner.machine.Why(sectorID(number))
	detail := cmp.Or(view.Error, wait.Reason)
	if wait.Task != uuid.Nil {
		detail = s.miner.core.Why(wait.Task).Summary
	}
	if a := view.Activity; detail == "" && a != nil && a.Attempt != nil {
		detail = a.Attempt.Task.Short() + " is running on " + a.Attempt.Worker
	}
	if detail != "" {
		detail = ": " + detail
	}
	s.printf("sector %d is %s%s", number, cmp.Or(view.State(), "removed"), detail)
}

// printAttempts leaves out the outcome of those that are done, and a worker that is the one before.
func (s *scenario) printAttempts(number abi.SectorNumber) {
	var text, worker string
	for _, a := range s.db.attempts {
		switch {
		case a.Sector != number:
			continue
		case a.Worker != worker:
			text, worker = text+"; "+a.Worker+":", a.Worker
		}
		text += " " + a.Task.Short()
		if a.Outcome != sector.OutcomeDone {
			text += " (" + string(a.Outcome) + ")"
		}
	}
	s.printf("attempts on %s", cmp.Or(strings.TrimPrefix(text, "; "), "no worker"))
}

func (s *scenario) printCalls(b *box) {
	var calls []string
	for _, c := range b.calls {
		if !c.over {
			calls = append(calls, fmt.Sprint(c.Task.Short(), " of ", c.number))
		}
	}
	s.printf("%s runs %s", b.name, cmp.Or(strings.Join(calls, ", "), "nothing"))
}

// printDisks has a line for each disk, each trash and the miner's uploads, unless that is empty.
func (s *scenario) printDisks() {
	before := s.output.Len()
	for _, d := range s.disks {
		var files, trash []describedFile
		for _, key := range d.keys() {
			remarks := remarksOn(d.files[key].content)
			if !s.miner.index.lists(d, key) {
				remarks = append(remarks, "unlisted")
			}
			files = append(files, describedFile{key, strings.Join(remarks, ", ")})
		}
		for _, t := range d.trash {
			trash = append(trash, describedFile{fileKey{t.Sector.Number, t.Type}, strings.Join(remarksOn(t.content), ", ")})
		}
		slices.SortStableFunc(trash, func(a, b describedFile) int { return compareKeys(a.fileKey, b.fileKey) })
		s.printFiles(string(d.config.ID), files)
		s.printFiles("the trash of "+string(d.config.ID), trash)
	}
	for number := range abi.SectorNumber(highestNumber + 1) {
		if s.uploadProblem(number, false) == nil {
			s.printf("the miner has the upload of %d", number)
		}
	}
	if s.output.Len() == before {
		s.printf("no disk has a file")
	}
}

type describedFile struct {
	fileKey
	remarks string
}

// remarksOn is empty for a finished file of this miner's.
func remarksOn(held content) (remarks []string) {
	if held.source == foreign {
		remarks = append(remarks, foreign)
	}
	if held.rotten {
		remarks = append(remarks, "rotten")
	}
	if slices.Contains([]form{unfinished, labelled, torn}, held.form) {
		remarks = append(remarks, string(held.form))
	}
	return remarks
}

// printFiles joins the neighbours that differ only in their type.
func (s *scenario) printFiles(place string, files []describedFile) {
	var groups []string
	for len(files) > 0 {
		first := files[0]
		var types storiface.SectorFileType
		for len(files) > 0 && files[0].sector == first.sector && files[0].remarks == first.remarks && !types.Has(files[0].file) {
			types, files = types|files[0].file, files[1:]
		}
		group := fmt.Sprint(types, " of ", first.sector)
		if first.remarks != "" {
			group += " (" + first.remarks + ")"
		}
		groups = append(groups, group)
	}
	if groups != nil {
		s.printf("%s has %s", place, strings.Join(groups, "; "))
	}
}

// printLog sorts what the machine has logged since the last time, because deletions end in any order.
func (s *scenario) printLog() {
	var lines []string
	for _, line := range s.trace[s.logged:] {
		if _, message, ok := strings.Cut(line, "  log: "); ok {
			lines = append(lines, message)
		}
	}
	s.logged = len(s.trace)
	slices.Sort(lines)
	for _, line := range slices.Compact(lines) {
		s.printf("log: %s", line)
	}
}
