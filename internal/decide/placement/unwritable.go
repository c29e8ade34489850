package placement

// canChangeItsFiles keeps a task that writes to its input from the worker that has the input on a path
// which takes no writes. Another worker can still fetch the files from there.
func (c *Core) canChangeItsFiles(b *bid) bool {
	cl, w := b.entry.class, b.offer.worker
	for i := range cl.files {
		f := &cl.files[i]
		if !f.read || !cl.kind.changes.Has(f.fileType) {
			continue
		}
		if own := f.on(w); own != nil && own.Health.Stat.Unwritable != "" {
			return b.record(verdict{rule: RulePaths, detail: "it must write to its files, and %v", subject: own.Health.Stat.Unwritable})
		}
	}
	return true
}
