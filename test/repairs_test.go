//go:build ffi

package test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sealyard/sealyard/api"
)

// expectPieces checks the states of all pieces as they are at this moment.
func (c *cluster) expectPieces(states ...api.PieceState) []api.PieceInfo {
	c.t.Helper()
	page, err := c.api.PieceList(c.t.Context(), api.PieceQuery{Limit: api.MaxPieceBatch})
	must(c.t, err)
	var got []api.PieceState
	for _, p := range page.Pieces {
		got = append(got, p.State)
	}
	if fmt.Sprint(got) != fmt.Sprint(states) {
		c.t.Fatalf("got the pieces %+v, want %s", page.Pieces, states)
	}
	return page.Pieces
}

// addPieces returns what the command has remarked.
func (c *cluster) addPieces(args ...string) string {
	c.t.Helper()
	got := c.miner.try(append([]string{"pieces", "add"}, args...)...)
	if got.status != 0 {
		c.t.Fatalf("adding %q: %+v", args, got)
	}
	return got.stderr
}

func (c *cluster) addList(format string, values ...any) string {
	c.t.Helper()
	c.write("list.csv", fmt.Sprintf(format, values...))
	return c.addPieces("--from", "list.csv")
}

func TestPiecesOutlastARestartDuringAP(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	c.startWorker("box", "--precommit1=false", gate.on("AP"))
	c.file("data", 2000)
	c.addPieces("data")
	gate.next()
	c.daemon.stop(syscall.SIGKILL)
	c.startMiner()
	c.miner.ok("pieces", "flush")
	c.expectPieces(api.PieceSealing)
}

func TestFetchedFilesWithOneCIDReadBackByTheirIDs(t *testing.T) {
	c := startCluster(t)
	web := c.serveFiles()
	short := string(c.file("short", 100))
	long := short + strings.Repeat("\x00", 10)
	c.write("long", long)
	c.startWorker("box", c.stamp(sealCircuit))
	c.addPieces(web.url+"short", web.url+"long")
	c.awaitPiece(1, api.PieceWaiting)
	c.awaitPiece(2, api.PieceWaiting)
	c.miner.ok("pieces", "flush", "--wait")
	for id, want := range map[string]string{"1": short, "2": long, cidOf(t, []byte(short)): short} {
		if got := c.miner.try("pieces", "read", id); got.stdout != want || got.status != 0 {
			t.Errorf("piece %s: got %d bytes and %q", id, len(got.stdout), got.stderr)
		}
	}
}

func TestAKnownCIDDoesNotVouchForOtherBytes(t *testing.T) {
	c := startCluster(t)
	id := cidOf(t, c.file("first", 100))
	c.file("second", 100)
	c.file("larger", 500)
	c.write("list.csv", fmt.Sprintf("path,piece cid\nfirst,%[1]s\nsecond,%[1]s\nlarger,%[1]s\n", id))
	got := c.miner.try("pieces", "add", "--from", "list.csv")
	expectIn(t, got.stderr, "row 3: its bytes give the piece CID", "row 4: its bytes give the piece CID", "2 of 3 pieces were refused")
	expectIn(t, c.miner.feed([]byte("other"), "pieces", "add", "-", "--piece-cid", id).stderr, "its bytes give the piece CID")

	web, other := c.serveFiles(), cidOf(t, []byte("other"))
	for range 2 {
		expectIn(t, c.addList("url,piece cid,size\n%[1]sa,%[2]s,5\n%[1]sb,%[2]s,5\n", web.url, other), "row 3: it is ignored")
	}
	if listed := c.expectPieces(api.PieceWaiting, api.PieceWaiting); listed[1].URL != web.url+"a" {
		t.Errorf("got %+v", listed[1])
	}
}

func TestAddingAPieceAgainRepairsIt(t *testing.T) {
	c := startCluster(t)
	web := c.serveFiles()
	deleted, damaged, local, resized := c.file("deleted", 100), c.file("damaged", 101), c.file("local", 102), c.file("resized", 200)
	c.addPieces("deleted")
	must(t, os.Remove(c.uploadsIn("miner")[0]))
	c.addPieces("damaged")
	must(t, os.WriteFile(c.uploadsIn("miner")[0], make([]byte, len(damaged)), 0o600))
	c.addList("url,piece cid,size\n%[1]sabsent,%[2]s,102\n%[1]sresized,,100\n", web.url, cidOf(t, local))

	expectIn(t, c.addPieces("deleted", "damaged", "local"), "piece 1 ", "piece 2 ", "piece 3 ")
	expectIn(t, c.addList("url,size\n%sresized,200\n", web.url), "piece 4 ")
	expectIn(t, c.addPieces(web.url+"local", "--piece-cid", cidOf(t, local)), "its URL is ignored")
	if uploads := c.uploadsIn("miner"); len(uploads) != 3 {
		t.Fatalf("got the uploads %q", uploads)
	}
	c.miner.ok("pieces", "flush")
	expectIn(t, c.addList("url,size\n%sresized,201\n", web.url), "its size is ignored")
	c.startWorker("box", c.stamp(sealCircuit))
	c.awaitState(1, api.StateSealed)
	for _, content := range [][]byte{deleted, damaged, local, resized} {
		c.expectPiece(content)
	}
}

func TestAURLIsOnePiece(t *testing.T) {
	c := startCluster(t)
	url, id := c.serveFiles().url+"far", cidOf(t, c.file("far", 100))
	c.addPieces(url, "--header", "X-Key: old")
	c.addPieces(url, "--header", "X-Key: new")
	c.addPieces(url, "--piece-cid", id)
	c.addPieces(url+"?signature=new", "--piece-cid", id)
	c.addPieces(url + "?signature=new")
	c.awaitPiece(1, api.PieceWaiting)
	if listed := c.expectPieces(api.PieceWaiting); listed[0].PieceCID != id {
		t.Errorf("got %+v", listed[0])
	}
}

func TestARestoredSectorHasItsPiecesAgain(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit))
	content := c.file("again", 100)
	c.file("removed", 100)
	c.addPieces("again", "removed")
	c.miner.ok("pieces", "flush", "--wait")
	c.eventually("the uploads go", func() bool { return c.uploadsIn("miner") == nil })
	c.miner.ok("sectors", "remove", "1", "--really-do-it")
	c.addPieces("again")
	c.miner.ok("pieces", "remove", "2")
	c.expectPieces(api.PieceWaiting, api.PieceRemoved)

	c.eventually("the sector back", func() bool { return c.miner.try("storage", "trash", "restore", "1").status == 0 })
	if started := c.miner.ok("pieces", "flush"); started != "" {
		t.Errorf("the piece is packed again, into sector %s", started)
	}
	c.expectPieces(api.PieceSealed, api.PieceSealed)
	c.eventually("the new upload goes", func() bool { return c.uploadsIn("miner") == nil })
	c.expectPiece(content)
}

func TestAnUploadOnADetachedPathIsDeletedLater(t *testing.T) {
	c := newCluster(t)
	c.startMiner("--piece-path", c.path("inbox"))
	c.miner.ok("storage", "attach", "--init", "--seal", c.path("inbox"))
	c.file("data", 100)
	c.addPieces("data")
	expectIn(t, c.miner.try("storage", "detach", c.path("inbox")).stderr, "only copy of the bytes of piece 1")
	if got := c.miner.try("pieces", "remove", "1"); !strings.Contains(got.stderr, "is not deleted yet") {
		t.Fatalf("got %+v", got)
	}
	c.miner.ok("storage", "attach", c.path("inbox"))
	c.eventually("the upload goes", func() bool { return c.uploadsIn("inbox") == nil })
}

func TestPiecesFollowTheRemovalOfTheirSectorAtOnce(t *testing.T) {
	c := startCluster(t)
	c.file("data", 100)
	c.addPieces("data")
	c.miner.ok("pieces", "flush")
	c.miner.ok("sectors", "remove", "1")
	c.expectPieces(api.PieceRejected)

	c.addPieces("data")
	c.miner.ok("pieces", "flush")
	c.miner.ok("sectors", "remove", "2")
	c.addPieces("data")
	c.expectPieces(api.PieceWaiting)
}
