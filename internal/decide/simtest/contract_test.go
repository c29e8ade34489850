package simtest

import "testing"

// A mount is one path that two hosts share, as far as the sealed file of sector 1 goes. The
// simulation proves something only if its disks behave as the real ones do, so both implement this.
type mount interface {
	// place puts the file there by hand. One that is not declared is foreign.
	place(text string, declared bool)
	// create begins a call that makes the file anew, and use one that reads it.
	create(host int) (output, error)
	use(host int) (release func())
	// name sees the file, and returns the delete of it that is then on its way to the first host.
	name() (arrive func() error)
	// removeNow deletes the file past the trash, and restore puts back the oldest in the trash.
	removeNow() error
	restore() error
	// state gives what has Lotus's name, and how many files are in the trash.
	state() (text string, trashed int)
}

// An output ends its call, with the file's content. It fails if the file does not get Lotus's name.
type output func(text string) error

// A contract is one case on one kind of mount.
type contract struct {
	*testing.T
	mount
}

func (c contract) begin(host int) output {
	c.Helper()
	finish, err := c.create(host)
	must(c.T, err)
	return finish
}

func (c contract) refused(err error) {
	c.Helper()
	if err == nil {
		c.Error("it was not refused")
	}
}

func (c contract) expect(wantText string, wantTrashed int) {
	c.Helper()
	if text, trashed := c.state(); text != wantText || trashed != wantTrashed {
		c.Errorf("the file has %q, with %d in the trash; want %q, with %d", text, trashed, wantText, wantTrashed)
	}
}

var contracts = []struct {
	name     string
	longTerm bool
	run      func(contract)
}{
	{"a delete in scratch space is final, and can be repeated", false, func(c contract) {
		c.place("old", true)
		arrive := c.name()
		must(c.T, arrive())
		must(c.T, arrive())
		c.expect("", 0)
	}},
	{"a late delete spares a newer file", false, func(c contract) {
		c.place("old", true)
		arrive := c.name()
		must(c.T, c.begin(1)("new"))
		c.refused(arrive())
		c.expect("new", 0)
	}},
	{"a delete spares a file that a task is using", false, func(c contract) {
		c.place("input", true)
		arrive, release := c.name(), c.use(0)
		c.refused(arrive())
		c.expect("input", 0)
		release()
		must(c.T, c.name()())
		c.expect("", 0)
	}},
	{"a long-term delete can be undone, and its repetition then does nothing", true, func(c contract) {
		c.place("stored", true)
		arrive := c.name()
		must(c.T, arrive())
		c.expect("", 1)
		must(c.T, c.restore())
		c.refused(arrive())
		c.expect("stored", 0)
	}},
	{"a delete can skip the trash", true, func(c contract) {
		c.place("stored", true)
		must(c.T, c.removeNow())
		c.expect("", 0)
	}},
	{"a restore replaces nothing", true, func(c contract) {
		c.place("old", true)
		must(c.T, c.name()())
		c.place("new", true)
		c.refused(c.restore())
		c.expect("new", 1)
	}},
	{"a long-term file that is made anew goes to the trash", true, func(c contract) {
		c.place("old", true)
		finish := c.begin(0)
		c.expect("", 1)
		must(c.T, finish("new"))
		c.expect("new", 1)
	}},
	{"a call that was replaced cannot finish after its replacement", false, func(c contract) {
		first, second := c.begin(0), c.begin(1)
		must(c.T, second("second"))
		c.refused(first("first"))
		c.expect("second", 0)
	}},
	{"a call that was replaced cannot finish before its replacement", false, func(c contract) {
		first, second := c.begin(0), c.begin(1)
		c.refused(first("first"))
		c.expect("", 0)
		must(c.T, second("second"))
		c.expect("second", 0)
	}},
	{"a foreign file in the way stops a call", false, func(c contract) {
		c.place("foreign", false)
		_, err := c.create(0)
		c.refused(err)
		c.expect("foreign", 0)
	}},
	{"a foreign file that comes during a call is not replaced", false, func(c contract) {
		finish := c.begin(0)
		c.place("foreign", false)
		c.refused(finish("ours"))
		c.expect("foreign", 0)
	}},
}

func TestTheModelsDiskAndTheRealOneAgree(t *testing.T) {
	for _, c := range contracts {
		t.Run(c.name+"/model", func(t *testing.T) { c.run(contract{t, newModelMount(t, c.longTerm)}) })
		t.Run(c.name+"/real", func(t *testing.T) { c.run(contract{t, newRealMount(t, c.longTerm)}) })
	}
}
