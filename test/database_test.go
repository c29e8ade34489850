//go:build ffi

package test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/testkit/pgtest"
)

const (
	saysEmpty   = "is empty"
	saysOld     = "is older than this miner's files"
	saysForeign = "belongs to another miner"
)

// contentsUnder has each file under some of the cluster's directories, but those that hold nothing lasting.
func (c *cluster) contentsUnder(dirs ...string) map[string]string {
	c.t.Helper()
	contents := map[string]string{}
	for _, dir := range dirs {
		must(c.t, filepath.WalkDir(c.path(dir), func(path string, entry fs.DirEntry, err error) error {
			// A description is written some time after its sector is sealed, under a hidden name until it is whole.
			if unfinished, _ := filepath.Match("descriptions/*/.*", strings.TrimPrefix(path, c.path(dir)+"/")); unfinished {
				return nil
			}
			if err == nil && entry.Type().IsRegular() && !slices.Contains([]string{"api", "repo.lock", "miner.db-shm"}, entry.Name()) {
				contents[strings.TrimPrefix(path, c.dir+"/")] = string(readFile(c.t, path))
			}
			return err
		}))
	}
	return contents
}

func (c *cluster) expectUnchanged(before map[string]string) {
	c.t.Helper()
	for name, content := range before {
		if now, err := os.ReadFile(c.path(name)); err != nil || string(now) != content {
			c.t.Errorf("%s has changed or gone (%v)", name, err)
		}
	}
}

// expectRefusedDatabase checks that a miner says what is wrong and how to go on, and ends with its repo as it was.
func (c *cluster) expectRefusedDatabase(texts ...string) {
	c.t.Helper()
	before := c.contentsUnder("miner")
	run := c.miner.start("refused miner", "run", "--listen", c.anyPort)
	c.eventually("the miner start or end", func() bool { return !run.running() || strings.Contains(run.output(), "listening") })
	if run.running() || run.wait() != 1 {
		c.t.Fatal("the miner has not refused its database")
	}
	expectIn(c.t, run.output(), append(texts, "miner database accept")...)
	if diff := cmp.Diff(before, c.contentsUnder("miner")); diff != "" {
		c.t.Errorf("the repo has changed:\n%s", diff)
	}
}

func (c *cluster) putBack(name string, content []byte) {
	c.t.Helper()
	must(c.t, os.WriteFile(c.path("miner", name), content, 0o600))
}

// copyDatabase restarts the miner, and returns its database as it was in between.
func (c *cluster) copyDatabase() []byte {
	c.t.Helper()
	c.daemon.stop(syscall.SIGTERM)
	defer c.startMiner()
	return readFile(c.t, c.path("miner", "miner.db"))
}

// dropWatermarks makes a stopped miner's repo like one that an earlier release ran last.
func (c *cluster) dropWatermarks() {
	c.t.Helper()
	must(c.t, os.RemoveAll(c.path("miner", "watermark.json")))
}

func (c *cluster) upload(name string, flags ...string) (number string) {
	c.t.Helper()
	c.file(name, 1000)
	return strings.TrimSpace(c.miner.ok(append([]string{"sectors", "seal", name, "--seed", "later"}, flags...)...))
}

func (c *cluster) revokedToken() string {
	c.t.Helper()
	token := c.token("read")
	c.miner.ok("auth", "revoke", token)
	return token
}

func (c *cluster) expectRefusedToken(token string) {
	c.t.Helper()
	client, hangUp := api.DialMiner(api.Endpoint{Address: c.endpoint.Address, Token: token})
	defer hangUp()
	if _, err := client.Session(c.t.Context()); !errors.Is(err, api.ErrUnauthorized) {
		c.t.Errorf("with a revoked token: got %v", err)
	}
}

func databaseOfAnotherMiner(c *cluster) []byte {
	other := c.miner.with("SEALYARD_MINER_PATH="+c.path("other")).start("other", "run", "--listen", c.anyPort)
	other.awaitLog("listening")
	other.stop(syscall.SIGTERM)
	return readFile(c.t, c.path("other", "miner.db"))
}

func TestADatabaseThatIsOldOrLostCostsNoUploadNumberOrRevocation(t *testing.T) {
	remove := func(name string) func(*cluster, []byte) {
		return func(c *cluster, _ []byte) { must(c.t, os.Remove(c.path("miner", name))) }
	}
	putOld := func(c *cluster, old []byte) { c.putBack("miner.db", old) }
	for name, test := range map[string]struct {
		stop  syscall.Signal
		fault func(c *cluster, old []byte)
		says  string
	}{
		"deleted":                  {syscall.SIGTERM, remove("miner.db"), saysEmpty},
		"emptied":                  {syscall.SIGTERM, func(c *cluster, _ []byte) { c.putBack("miner.db", nil) }, saysEmpty},
		"an old copy":              {syscall.SIGTERM, putOld, saysOld},
		"another miner's":          {syscall.SIGTERM, func(c *cluster, _ []byte) { c.putBack("miner.db", databaseOfAnotherMiner(c)) }, saysForeign},
		"without its WAL":          {syscall.SIGKILL, remove("miner.db-wal"), saysOld},
		"deleted beside its WAL":   {syscall.SIGKILL, remove("miner.db"), "write-ahead log"},
		"an old copy beside a WAL": {syscall.SIGKILL, putOld, "write-ahead log"},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t)
			c.upload("first")
			old := c.copyDatabase()
			c.upload("second")
			c.copyDatabase() // the WAL begins anew
			c.upload("third", "--number", "7")
			revoked := c.revokedToken()
			if name == "an old copy beside a WAL" {
				c.eventually("the file's header in the WAL, as a revision puts it there", func() bool {
					return strings.Contains(string(readFile(t, c.path("miner", "miner.db-wal"))), "SQLite format 3")
				})
			}
			c.daemon.stop(test.stop)
			uploads := c.contentsUnder("miner/staging")

			test.fault(c, old)
			c.expectRefusedDatabase(test.says)
			c.miner.shows("database accept", "Lost sectors", "7", api.TokenID(revoked))
			if kept, _ := filepath.Glob(c.path("miner", "miner.db-wal.kept-*")); test.says == "write-ahead log" && len(kept) != 1 {
				t.Errorf("the log that does not belong is kept as %q", kept)
			}
			c.miner.shows("database accept", "nothing to accept")
			c.startMiner()
			c.miner.refuses("locked", "database", "accept")

			c.expectRefusedToken(revoked)
			c.miner.refuses("already used", "sectors", "seal", "first", "--number", "7")
			for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
				if number := c.upload(name); slices.Contains([]string{"1", "2", "7"}, number) {
					t.Errorf("the number %s was given out again", number)
				}
			}
			c.expectUnchanged(uploads)
			c.daemon.stop(syscall.SIGKILL)
			c.startMiner()
		})
	}
}

func TestTheRightDatabaseCanBePutBackAfterARefusal(t *testing.T) {
	c := startCluster(t, "--actor", "f01234")
	c.upload("data")
	c.daemon.stop(syscall.SIGKILL)
	right := readFile(t, c.path("miner", "miner.db"))
	c.putBack("miner.db", nil)
	c.expectRefusedDatabase()
	c.putBack("miner.db", right)
	c.startMiner()
	c.expectData("1", c.file("data", 1000))

	c.daemon.stop(syscall.SIGTERM)
	c.putBack("miner.db", []byte(strings.Repeat("no database ", 1000)))
	c.expectRefusedDatabase("is damaged")
	must(t, os.Remove(c.path("miner", "miner.db")))
	c.miner.shows("database accept", "No earlier token is valid")
	c.startMiner()
	if actor, err := c.api.ActorAddress(t.Context()); err != nil || !strings.HasSuffix(actor.String(), "01234") {
		t.Errorf("the actor is %s, %v", actor, err)
	}
}

func TestACopyFromTheMiddleOfSealingCostsNoReplica(t *testing.T) {
	for name, earlierRelease := range map[string]bool{"with watermarks": false, "after an earlier release": true} {
		t.Run(name, func(t *testing.T) {
			c, gate := startCluster(t), newGate(t)
			box := c.startWorker("box", c.stamp(sealCircuit), gate.on("PC2"))
			c.miner.ok("sectors", "pledge")
			task := gate.next()
			old := c.copyDatabase()
			task.pass()
			c.awaitState(1, api.StateSealed)
			c.daemon.stop(syscall.SIGTERM)
			stored := c.contentsUnder("miner/sealed", "miner/cache")

			if c.putBack("miner.db", old); earlierRelease {
				c.dropWatermarks()
			}
			c.expectRefusedDatabase(saysOld)
			c.miner.shows("database accept", "stopped until `miner sectors retry`: 1")
			c.startMiner()
			c.awaitWorkers("box")
			expectIn(t, c.awaitState(1, api.StateFailed).Error, "the database has gone back")
			// The worker would be busy with the old sector before it had sealed a new one.
			c.miner.ok("sectors", "pledge")
			gate.next().pass()
			c.awaitState(2, api.StateSealed)
			box.stop(syscall.SIGTERM)
			gate.expectArrivals(2)
			c.expectUnchanged(stored)
		})
	}
}

func TestTheUploadOfAnUpdateOutlivesADatabaseFromBeforeIt(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--wait")
	box.stop(syscall.SIGTERM)
	old, data := c.copyDatabase(), c.file("data", 1000)
	c.miner.ok("sectors", "update", "1", "data")
	c.daemon.stop(syscall.SIGTERM)

	c.putBack("miner.db", old)
	c.expectRefusedDatabase(saysOld)
	kept := view[struct{ Kept []string }](c.miner, "database", "accept").Kept
	c.startMiner()
	if len(kept) != 1 || string(readFile(t, filepath.Join(kept[0], "1", "piece-at-0"))) != string(data) {
		t.Errorf("the upload is not in %q", kept)
	}
}

func TestAFinishedUpdateOutlivesADatabaseFromBeforeIt(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit), c.stamp(updateCircuit))
	c.miner.ok("sectors", "pledge", "--wait")
	old := c.copyDatabase()
	c.file("data", 1000)
	c.miner.ok("sectors", "update", "1", "data", "--wait")
	c.daemon.stop(syscall.SIGTERM)
	stored := c.contentsUnder("miner/update", "miner/update-cache", "miner/unsealed")

	c.putBack("miner.db", old)
	c.expectRefusedDatabase(saysOld)
	c.miner.ok("database", "accept")
	c.startMiner()
	// Sealing a sector takes several sweeps.
	c.miner.ok("sectors", "pledge", "--wait")
	c.expectUnchanged(stored)

	// The unsealed copy that this makes has no room beside the update's.
	expectIn(t, c.miner.try("sectors", "unseal", "1", "--wait").stderr, "not a file that the miner knows")
	c.miner.ok("sectors", "remove", "1")
	c.awaitFiles(1, "miner/unsealed", "miner/update", "miner/update-cache")
	c.expectUnchanged(stored)
}

func TestAWholeRepoThatIsPutBackIsBehindItsPaths(t *testing.T) {
	c := startCluster(t)
	c.miner.ok("storage", "attach", "--init", "--store", c.path("pool"))
	c.daemon.stop(syscall.SIGTERM)
	must(t, os.CopyFS(c.path("snapshot"), os.DirFS(c.path("miner"))))
	c.startMiner()
	c.pledge("3")
	c.daemon.stop(syscall.SIGTERM)

	must(t, os.RemoveAll(c.path("miner")))
	must(t, os.Rename(c.path("snapshot"), c.path("miner")))
	c.expectRefusedDatabase(saysOld, c.path("pool"), "missing sectors: 1-3")
	c.miner.ok("database", "accept")
	c.startMiner()
	if number := c.upload("data"); number != "4" {
		t.Errorf("the next sector is %s", number)
	}
}

func TestARepoWithoutWatermarksIsCheckedByItsOtherFiles(t *testing.T) {
	c := startCluster(t)
	c.upload("first")
	beforeTwo := c.copyDatabase()
	c.upload("second")
	beforeOne := c.copyDatabase()
	c.upload("third")
	c.daemon.stop(syscall.SIGTERM)
	latest, uploads := readFile(t, c.path("miner", "miner.db")), c.contentsUnder("miner/staging")

	c.dropWatermarks()
	for says, database := range map[string][]byte{saysEmpty: nil, saysOld: beforeTwo, saysForeign: databaseOfAnotherMiner(c)} {
		c.putBack("miner.db", database)
		c.expectRefusedDatabase(says)
	}
	c.putBack("miner.db", latest)
	c.startMiner()
	c.daemon.stop(syscall.SIGTERM)

	// A crash too can leave one upload without a sector.
	c.dropWatermarks()
	c.putBack("miner.db", beforeOne)
	c.startMiner()
	expectIn(t, c.daemon.output(), "an upload that the database does not know")
	if number := c.upload("fourth"); number != "4" {
		t.Errorf("the next sector is %s", number)
	}
	c.expectUnchanged(uploads)

	// The repo's token shows that the one before it was revoked.
	beforeRevocation, revoked := c.copyDatabase(), c.endpoint.Token
	c.miner.ok("auth", "revoke", revoked)
	c.daemon.stop(syscall.SIGTERM)
	c.dropWatermarks()
	c.putBack("miner.db", beforeRevocation)
	c.expectRefusedDatabase(saysOld)
	c.miner.ok("database", "accept")
	c.startMiner()
	c.expectRefusedToken(revoked)
}

func TestAMinerThatIsKilledWhileItWritesRaisesNoAlarm(t *testing.T) {
	c := startCluster(t)
	for round := range 8 {
		client, written := c.api, make(chan struct{})
		go func() {
			defer close(written)
			for {
				_, err := client.SectorSubmit(t.Context(), api.SealRequest{Files: []api.File{{Name: "data", Size: 4}}}, strings.NewReader("data"))
				if err != nil {
					return
				}
				written <- struct{}{}
			}
		}()
		for range 1 + round {
			if _, open := <-written; !open {
				t.Fatal("the miner took no sector")
			}
		}
		c.daemon.stop(syscall.SIGKILL)
		for open := true; open; {
			_, open = <-written
		}
		c.startMiner()
	}
}

func TestAPostgreSQLDatabaseThatIsRestoredDroppedOrAnothersIsRefused(t *testing.T) {
	c, server := newCluster(t), pgtest.New(t)
	url, empty, others := server.Database(t), server.Database(t), server.Database(t)
	on := func(url string) { c.miner = c.miner.with("SEALYARD_DB=" + url) }
	on(others)
	other := c.miner.with("SEALYARD_MINER_PATH="+c.path("other")).start("other", "run", "--listen", c.anyPort)
	other.awaitLog("listening")

	on(url)
	shared := "--shared=" + c.path("shared")
	c.startMiner(shared)
	c.upload("first")
	c.daemon.stop(syscall.SIGTERM)
	pgtest.Exec(t, empty, "CREATE DATABASE dump TEMPLATE test1")
	c.startMiner(shared)
	c.upload("second")
	revoked := c.revokedToken()
	second := c.startStandby()
	second.stop(syscall.SIGTERM)
	c.daemon.stop(syscall.SIGTERM)
	uploads := c.contentsUnder("shared/staging")

	on(others)
	c.expectRefusedDatabase(saysForeign, "this repo last ran on")
	c.miner.refuses("another miner is in charge", "database", "accept")
	on(empty)
	c.expectRefusedDatabase(saysEmpty)
	// A standby that has never been in charge knows its database too.
	second.shell.with("SEALYARD_DB="+empty).refuses(saysEmpty, "run", "--listen", c.anyPort)

	pgtest.Exec(t, empty, "DROP DATABASE test1 WITH (FORCE)")
	pgtest.Exec(t, empty, "ALTER DATABASE dump RENAME TO test1")
	on(url)
	c.expectRefusedDatabase(saysOld, "missing sectors: 2")
	// So does a miner on a new box, from the shared directory.
	c.miner.with("SEALYARD_MINER_PATH="+c.path("new")).refuses(saysOld, "run", "--listen", c.anyPort)

	for _, step := range []struct{ url, next string }{{url, "3"}, {empty, "4"}} {
		on(step.url)
		c.miner.ok("database", "accept")
		c.startMiner(shared)
		c.expectRefusedToken(revoked)
		if number := c.upload("data"); number != step.next {
			t.Errorf("the next sector is %s, want %s", number, step.next)
		}
		c.expectUnchanged(uploads)
		// One decision holds for the standbys.
		c.startStandby().stop(syscall.SIGTERM)
		c.daemon.stop(syscall.SIGTERM)
	}
}

func TestAMinerWhoseDatabaseIsRestoredUnderItEnds(t *testing.T) {
	c, server := newCluster(t), pgtest.New(t)
	url, spare := server.Database(t), server.Database(t)
	c.miner = c.miner.with("SEALYARD_DB=" + url)
	c.startMiner()
	c.daemon.stop(syscall.SIGTERM)
	pgtest.Exec(t, spare, "CREATE DATABASE dump TEMPLATE test1")
	c.startMiner()
	c.upload("data")

	// It is frozen so that it never finds the database missing.
	must(t, c.daemon.cmd.Process.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = c.daemon.cmd.Process.Signal(syscall.SIGCONT) })
	pgtest.Exec(t, spare, "DROP DATABASE test1 WITH (FORCE)")
	pgtest.Exec(t, spare, "ALTER DATABASE dump RENAME TO test1")
	must(t, c.daemon.cmd.Process.Signal(syscall.SIGCONT))
	c.daemon.awaitLog("stepped down")
	c.eventually("the miner serve or end", func() bool { return !c.daemon.running() || strings.Count(c.daemon.output(), "listening") > 1 })
	expectIn(t, c.daemon.output(), saysOld)
}

func TestAnImportChecksItsSourceAndSurvivesBeingCutOff(t *testing.T) {
	c := startCluster(t)
	old := c.copyDatabase()
	c.upload("data")
	c.daemon.stop(syscall.SIGTERM)
	latest, db := readFile(t, c.path("miner", "miner.db")), "--db="+pgtest.New(t).Database(t)
	c.putBack("miner.db", old)
	c.miner.refuses(saysOld, "run", "--listen", c.anyPort, db, "--db-import")

	c.putBack("miner.db", latest)
	c.startMiner(db, "--db-import")
	c.daemon.stop(syscall.SIGTERM)
	must(t, os.Rename(c.path("miner", "miner.db.imported"), c.path("miner", "miner.db")))
	c.startMiner(db, "--db-import")
	c.upload("more")
	c.daemon.stop(syscall.SIGTERM)

	// The file that the import left is an old copy by now.
	must(t, os.Rename(c.path("miner", "miner.db.imported"), c.path("miner", "miner.db")))
	c.expectRefusedDatabase(saysOld, "missing sectors: 2")
}
