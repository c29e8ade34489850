package placement

func (c *Core) fitsWhenIdle(b *bid) bool { return b.record(b.offer.worker.idle.admit(b.offer)) }

func (c *Core) fitsNow(b *bid) bool { return b.record(b.offer.admitNow()) }

// fetchIsDue lets a task fetch if there will be room for it about when its files
// arrive. An earlier fetch would tie the task to this worker, when another may come free.
func (c *Core) fetchIsDue(b *bid) bool {
	o, w := b.offer, b.offer.worker
	opening, duration := c.openingOf(o), o.duration()
	early := b.transfer * 3 / 2
	if opening.at-c.now <= early+duration/4 && c.localFinish(b.entry) >= never {
		early += duration / 4 // the files must move anyway, and the task before this one may end early
	}
	due := opening.at-c.now <= early
	if duration == 0 {
		due = opening.at == c.now || opening.at < never && w.incoming.count(o.kind) == 0
	}
	if !due || !o.mayFetch {
		return b.record(w.lackOfRoom(o))
	}
	return true
}

// lackOfRoom names what a worker lacks once the tasks that it has fetched run too.
func (w *worker) lackOfRoom(o *offer) verdict {
	v := w.active.admit(o)
	if v.ok() {
		load := w.active.clone()
		for _, e := range w.preparing {
			load.add(w.offerFor(e))
		}
		v = load.admit(o)
	}
	if v.ok() {
		return verdict{rule: RuleHeld, detail: "it has other tasks to fetch and run first"}
	}
	return v
}
