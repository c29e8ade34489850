//go:build ffi

package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
)

// awaitDescriptions waits until a path has so many descriptions of a sector.
func (c *cluster) awaitDescriptions(dir string, number abi.SectorNumber, count int) []string {
	c.t.Helper()
	var found []string
	c.eventually("the description", func() bool {
		found, _ = filepath.Glob(c.path(dir, "descriptions", "*", sectorName(number)+".*.json"))
		return len(found) == count
	})
	return found
}

// loseMinersRepo stops the miner, and leaves it nothing but its address.
func (c *cluster) loseMinersRepo() {
	c.daemon.stop(syscall.SIGKILL)
	must(c.t, os.RemoveAll(c.path("miner")))
}

// expectSameSector compares all that a sector is, and not how it came about.
func (c *cluster) expectSameSector(want api.Sector) {
	c.t.Helper()
	got := c.awaitState(want.Number, api.StateSealed)
	got.Attempts, got.Revision, got.OutOfReach = want.Attempts, want.Revision, want.OutOfReach
	if !reflect.DeepEqual(got, want) {
		c.t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestABackupAndTheDisksGiveBackEverySector(t *testing.T) {
	c, gate := startCluster(t), newGate(t)
	c.dropMinersPath()
	box := c.startWorker("box", c.stamp(sealCircuit), c.stamp(updateCircuit), gate.on("C1"))
	box.ok("storage", "attach", "--init", "--store", "vault")
	before, during, after, deal := c.file("before", 1000), c.file("during", 900), c.file("after", 800), c.file("deal", 700)
	c.miner.ok("sectors", "seal", "before")
	gate.next().pass()
	c.miner.ok("sectors", "pledge")
	gate.next().pass()
	c.awaitState(1, api.StateSealed)
	c.awaitState(2, api.StateSealed)
	c.miner.ok("sectors", "seal", "during")
	unfinished, reader, revoked := gate.next(), c.token("read"), c.revokedToken()

	c.miner.shows("backup copy.tar.gz", "Wrote ")

	unfinished.pass()
	c.miner.ok("sectors", "seal", "after")
	gate.next().pass()
	c.miner.ok("sectors", "update", "2", "deal", "--wait")
	var sectors []api.Sector
	for number, descriptions := range map[abi.SectorNumber]int{1: 1, 2: 2, 3: 1, 4: 1} {
		sectors = append(sectors, c.awaitState(number, api.StateSealed))
		c.awaitDescriptions("vault", number, descriptions)
	}
	stored := c.contentsUnder("vault/sealed", "vault/cache", "vault/update", "vault/unsealed")
	c.loseMinersRepo()

	c.miner.shows("restore copy.tar.gz", "unfinished, and are stopped: 3", "miner sectors import")
	c.startMiner()
	c.awaitWorkers("box") // with the token that it had
	c.expectRefusedToken(revoked)
	c.miner.with("MINER_API_INFO="+api.Endpoint{Address: c.endpoint.Address, Token: reader}.String()).ok("sectors", "list")
	c.miner.shows("sectors import", "Sector 2 is imported", "Sector 3 is imported", "Sector 4 is imported")
	c.miner.shows("sectors import", "nothing to import")
	for _, sector := range sectors {
		c.expectSameSector(sector)
	}
	for number, data := range map[string][]byte{"1": before, "2": deal, "3": during, "4": after} {
		c.expectData(number, data)
		c.miner.ok("sectors", "verify", number)
	}
	c.miner.shows("sectors check", "In order: 4")
	c.miner.shows("sectors pledge", "5")
	c.expectUnchanged(stored)
}

func TestABackupOfPostgreSQLGoesBackIntoAnotherDatabase(t *testing.T) {
	c, server := postgresCluster(t)
	c.startMiner("--shared", c.path("pool"))
	c.startWorker("box", c.stamp(sealCircuit))
	data := c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data", "--wait")
	c.file("waits", 100)
	c.miner.ok("pieces", "add", "waits")
	sector, pieces := c.awaitState(1, api.StateSealed), c.miner.ok("pieces", "list", "--json")
	c.miner.ok("backup", "copy.tar.gz")
	c.miner.ok("sectors", "pledge", "--wait")
	c.awaitDescriptions("pool", 2, 1)
	c.loseMinersRepo()

	c.miner = c.miner.with("SEALYARD_DB=" + server.Database(t))
	c.miner.shows("restore copy.tar.gz --shared pool", "newer than the backup: 2")
	c.startMiner("--db-import", "--shared", c.path("pool"))
	c.awaitWorkers("box")
	c.expectSameSector(sector)
	c.expectData("1", data)
	expectList(t, []string{c.miner.ok("pieces", "list", "--json")}, pieces)
	c.miner.shows("sectors import", "Sector 2 is imported")
}

func TestARestoreInTheSameRepoKeepsLaterRevocations(t *testing.T) {
	c := startCluster(t)
	token := c.token("read")
	c.miner.ok("backup", "copy.tar.gz")
	c.miner.ok("auth", "revoke", token)
	c.pledge("2")
	c.miner.refuses("is locked by a daemon", "restore", "copy.tar.gz")
	c.daemon.stop(syscall.SIGKILL)
	c.miner.refuses("miner.db exists", "restore", "copy.tar.gz")

	must(t, os.Remove(c.path("miner", "miner.db")))
	c.miner.shows("restore copy.tar.gz", "newer than the backup: 1-2", "revoked again", "write-ahead log")
	c.startMiner()
	c.expectRefusedToken(token)
	c.miner.shows("sectors pledge", "3")
}

func TestARestoreIntoANewRepoFindsTheOldOnesSectors(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", c.stamp(sealCircuit))
	data := c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data", "--wait")
	c.miner.ok("backup", "copy.tar.gz")
	c.miner.ok("stop")
	box.ok("stop")

	must(t, os.Rename(c.path("miner"), c.path("old")))
	c.miner.shows("restore copy.tar.gz", "old repo")
	c.startMiner()
	c.miner.ok("storage", "attach", c.path("old"))
	c.expectData("1", data)
}

func TestOnlyAWholeBackupIsRestored(t *testing.T) {
	c := startCluster(t)
	c.write("notes", "not a backup")
	c.miner.refuses("is not a backup", "backup", "notes")
	c.miner.refuses("is not a backup", "backup", c.path("miner", "miner.db"))
	c.miner.refuses("give the name of a file", "backup", ".")
	c.miner.refuses("give the name of a file", "backup", "-")
	c.miner.refuses("cannot write", "backup", "no/such/folder")
	c.miner.ok("backup", "copy.tar.gz")
	c.miner.ok("backup", "copy.tar.gz")
	if info, err := os.Stat(c.path("copy.tar.gz")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup has the secret: got %v, %v", info, err)
	}
	unpack := exec.CommandContext(t.Context(), "sh", "-c", "tar -xzf ../copy.tar.gz && sha256sum -c SHA256SUMS")
	unpack.Dir = c.path("unpacked")
	must(t, os.Mkdir(unpack.Dir, 0o700))
	must(t, unpack.Run())

	whole, other := string(readFile(t, c.path("copy.tar.gz"))), c.miner.with("SEALYARD_MINER_PATH="+c.path("other"))
	c.write("cut", whole[:len(whole)-5])
	other.refuses("damaged or cut short", "restore", "cut")
	other.refuses("not a backup", "restore", "notes")
	if _, err := os.Stat(c.path("other")); err == nil {
		t.Error("a refused restore has made a repo")
	}
}

func TestAutomaticBackupsReplaceOnlyTheirOwnKind(t *testing.T) {
	c := newCluster(t)
	must(t, os.Mkdir(c.path("kept"), 0o700))
	others := []string{"auto-0000000000000000-20200101T000000.000Z.tar.gz", "notes"}
	for _, name := range others {
		c.write(filepath.Join("kept", name), "another's")
	}
	c.startMiner("--backup-interval", "1s", "--backups", "2", "--backup-dir", "kept")
	c.eventually("a fourth backup", func() bool { return strings.Count(c.daemon.output(), "backup written") >= 4 })
	expectIn(t, c.minerMetrics(), "\nsealyard_backup_timestamp_seconds 1.")
	c.daemon.stop(syscall.SIGTERM)

	names, _ := filepath.Glob(c.path("kept", "[an]*"))
	own := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, filepath.Base(name)) })
	// The stop may have come between a new backup and the deletion of an old one.
	if len(own) < 2 || len(own) > 3 || len(names) != len(own)+2 {
		t.Fatalf("got %q", names)
	}
	c.miner.with("SEALYARD_MINER_PATH="+c.path("other")).ok("restore", own[0])
}

func TestAMigrationComesAfterABackup(t *testing.T) {
	c := unpackReleasedRepos(t)
	released := c.contentsUnder("miner")
	c.write("a-file", "")
	c.miner.refuses("is not migrated, since its backup failed", "run", "--listen", c.anyPort, "--backup-dir", "a-file/backups")
	c.expectUnchanged(map[string]string{"miner/miner.db": released["miner/miner.db"]})

	c.startMiner()
	want := c.miner.ok("auth", "list", "--json")
	c.miner.ok("stop")
	names, _ := filepath.Glob(c.path("miner", "backups", "schema-*"))
	if len(names) != 1 {
		t.Fatalf("got %q", names)
	}
	must(t, os.Remove(c.path("miner", "miner.db")))
	c.miner.ok("restore", names[0])
	c.startMiner()
	expectList(t, []string{c.miner.ok("auth", "list", "--json")}, want)
}

func TestActorAndSizeCanChangeUntilThereIsASector(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", "--precommit1=false")
	c.daemon.stop(syscall.SIGTERM)
	c.startMiner("--actor", "f01234", "--sector-size", "8MiB")
	c.awaitWorkers("box") // with the token that it had
	c.miner.shows("info", "f01234", "8MiB")
	c.pledge("1")
	c.awaitState(1, api.StatePreCommit1)
	c.daemon.stop(syscall.SIGTERM)
	c.miner.refuses("belongs to actor f01234", "run", "--listen", c.anyPort, "--actor", "f01000")
	c.miner.refuses("sector size is 8MiB", "run", "--listen", c.anyPort, "--sector-size", "2KiB")
}

func TestABackupStaysOutOfAnotherDaemonsRepo(t *testing.T) {
	c := startCluster(t)
	c.pledge("1")
	c.startWorker("box").ok("stop")
	c.miner.ok("stop")
	c.daemon.wait()
	other := c.miner.with("SEALYARD_MINER_PATH=" + c.path("other"))
	other.start("other", "run", "--listen", c.anyPort, "--actor", "f03000").awaitLog("listening")
	other.ok("backup", "copy.tar.gz")

	must(t, os.Rename(c.path("miner", "miner.db"), c.path("moved.db")))
	c.miner.refuses("is that of another miner, f01000", "restore", "copy.tar.gz")
	c.miner.refuses("is a worker's repo", "--repo", "box", "restore", "copy.tar.gz")
	must(t, os.Rename(c.path("moved.db"), c.path("miner", "miner.db")))
	c.startMiner()
}

func TestAFailingBackupIsShown(t *testing.T) {
	c := newCluster(t)
	c.write("a-file", "")
	c.startMiner("--backup-interval", "1s", "--backup-dir", "a-file")
	c.daemon.awaitLog("the automatic backup failed")
	c.miner.shows("info", "the automatic backup has failed")
}
