package simtest

import (
	"testing"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

var contractFile = fileKey{1, sealed}

// A modelMount is a disk of the simulation. Its miner does not know the sector, and so lists whatever is declared.
type modelMount struct {
	*disk
	t *testing.T
}

func newModelMount(t *testing.T, longTerm bool) modelMount {
	w := newWorld(1, false)
	t.Cleanup(w.close)
	d := w.addDisk("mount", true, longTerm)
	w.addBox("first", sealingTasks, d)
	w.addBox("second", sealingTasks, d)
	w.startMiner()
	w.pass(heartbeat)
	return modelMount{d, t}
}

// inProcess runs a model that may wait.
func (m modelMount) inProcess(body func() error) (err error) {
	done := false
	m.spawn(func() { err, done = body(), true })
	if !m.runUntil(patience, func() bool { return done }) {
		m.t.Fatalf("the model is stuck, or has broken a check: %q", m.broken)
	}
	return err
}

func (m modelMount) newCall(host int) *call {
	return &call{box: m.boxes[host], id: m.newID(), number: contractFile.sector, StartCall: sector.StartCall{Task: storiface.TTPreCommit1}}
}

func (m modelMount) end(c *call) {
	c.cleanUp()
	_ = m.inProcess(func() error { c.finish(nil); return nil })
}

func (m modelMount) place(text string, declared bool) {
	m.files[contractFile] = &inode{content: content{source: text}}
	if declared {
		m.miner.index.set(m.disk, contractFile.sector, sealed, true, true)
	}
}

func (m modelMount) create(host int) (output, error) {
	c := m.newCall(host)
	return func(text string) error {
		defer m.end(c)
		return m.inProcess(func() error {
			if err := c.publish(sealed, content{source: text}); err != nil {
				return err
			}
			return c.declare(m.disk, sealed, true)
		})
	}, m.inProcess(func() error { return c.create(sealed) })
}

func (m modelMount) use(host int) (release func()) {
	c := m.newCall(host)
	must(m.t, m.inProcess(func() error { return c.fetch(sealed, storiface.PathSealing, true) }))
	return func() { m.end(c) }
}

func (m modelMount) name() (arrive func() error) {
	seen := m.files[contractFile]
	return func() error { return m.removeNamed(m.boxes[0], contractFile, seen, "the test", false) }
}

func (m modelMount) removeNow() error {
	return m.removeNamed(m.boxes[0], contractFile, m.files[contractFile], "the test", true)
}

func (m modelMount) restore() error {
	return m.inProcess(func() error {
		return m.miner.untrash(sector.Trashed{TrashedFile: m.trash[0].TrashedFile, Session: m.boxes[0].session})
	})
}

func (m modelMount) state() (text string, trashed int) {
	if file := m.files[contractFile]; file != nil {
		text = file.source
	}
	return text, len(m.trash)
}
