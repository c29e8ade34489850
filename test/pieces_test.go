//go:build ffi

package test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/proof/piece"
)

// A webServer serves the cluster's directory, and counts the bytes that each client asks for.
type webServer struct {
	url string

	mu       sync.Mutex
	requests []string
}

func (c *cluster) serveFiles() *webServer {
	listener := c.listen()
	s := &webServer{url: "http://" + listener.Addr().String() + "/"}
	server := &http.Server{ReadHeaderTimeout: patience, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, strings.TrimSpace(fmt.Sprintln(r.URL.Path, r.Header.Get("Range"), r.Header.Get("X-Key"))))
		s.mu.Unlock()
		http.ServeFile(w, r, c.path(r.URL.Path))
	})}
	go func() { _ = server.Serve(listener) }()
	c.t.Cleanup(func() { _ = server.Close() })
	return s
}

func (s *webServer) seen() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func commP(t *testing.T, content []byte) abi.PieceInfo {
	info, err := piece.Commit(bytes.NewReader(content), piece.SizeFor(int64(len(content))).Unpadded())
	must(t, err)
	return info
}

func cidOf(t *testing.T, content []byte) string { return commP(t, content).PieceCID.String() }

func (c *cluster) write(name, text string) {
	must(c.t, os.WriteFile(c.path(name), []byte(text), 0o600))
}

func (c *cluster) awaitPiece(id int, state api.PieceState) (found api.PieceInfo) {
	c.t.Helper()
	for beats, deadline := time.Tick(heartbeat/4), time.Now().Add(patience); found.State != state; <-beats {
		all, err := c.api.PieceFind(c.t.Context(), fmt.Sprint(id))
		must(c.t, err)
		if found = all[0]; time.Now().After(deadline) {
			c.t.Fatalf("piece %d never came to be %s: %+v", id, state, found)
		}
	}
	return found
}

func (c *cluster) expectPiece(content []byte) {
	c.t.Helper()
	if got := c.miner.ok("pieces", "read", cidOf(c.t, content)); got != string(content) {
		c.t.Errorf("got %d bytes that are not the file's %d", len(got), len(content))
	}
}

func (c *cluster) uploadsIn(dir string) []string {
	found, err := filepath.Glob(c.path(dir, "pieces", "*"))
	must(c.t, err)
	return found
}

func (s shell) feed(input []byte, args ...string) result {
	var stdout, stderr strings.Builder
	cmd := s.command(s.t.Context(), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	_ = cmd.Run() // the status says
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func TestPiecesOfEveryKindFillASectorAndComeBack(t *testing.T) {
	c := startCluster(t)
	web := c.serveFiles()
	must(t, os.MkdirAll(c.path("folder", "inner"), 0o700))
	files := [][]byte{c.file("small", 100), c.file("folder/a", 1000), c.file("folder/inner/b", 200), c.file("piped", 127), c.file("far", 500)}
	c.write("folder/.DS_Store", "not the user's")
	c.miner.refuses("miner pieces add", "sectors", "seal", "small", "folder/a", "folder/inner/b", "piped", "far")

	add := []string{"pieces", "add", "small", "folder", "-", web.url + "far", "--header", "X-Key: secret"}
	got := c.miner.feed(files[3], add...)
	expectIn(t, got.stdout, cidOf(t, files[0])+"  small\n", cidOf(t, files[2])+"  inner/b\n", cidOf(t, files[3]), "no CID until it is fetched")
	c.awaitPiece(5, api.PieceSealing)
	c.expectPiece(files[1]) // from its upload

	c.daemon.stop(syscall.SIGKILL)
	c.startMiner()
	expectIn(t, c.miner.feed(files[3], add...).stderr, "had 5 of these 5 pieces already")
	c.startWorker("box", c.stamp(sealCircuit))
	got = c.miner.feed(files[3], append(add, "--wait")...)
	expectIn(t, got.stdout, cidOf(t, files[4]))
	expectList(t, web.seen(), "/far bytes=0-0 secret", "/far  secret")
	c.eventually("the uploads go", func() bool { return c.uploadsIn("miner") == nil })

	for i, listed := range view[[]api.PieceInfo](c.miner, "pieces", "list") {
		if listed.State != api.PieceSealed || *listed.Sector != 1 || listed.PieceCID != cidOf(t, files[i]) {
			t.Errorf("got %+v", listed)
		}
		c.expectPiece(files[i])
	}
	if sectors := view[[]api.Sector](c.miner, "sectors", "list"); len(sectors) != 1 {
		t.Errorf("got the sectors %+v", sectors)
	}
	if shown := c.daemon.output() + c.miner.ok("pieces", "status", "5", "--json"); strings.Contains(shown, "secret") {
		t.Errorf("a header is shown:\n%s", shown)
	}

	unsealed := readFile(t, c.stored("unsealed", 1))
	unsealed[10] ^= 1
	must(t, os.WriteFile(c.stored("unsealed", 1), unsealed, 0o600))
	c.miner.refuses("is damaged", "pieces", "read", cidOf(t, files[1]), "-o", "out")
}

func TestABadPieceIsRejectedAlone(t *testing.T) {
	c := startCluster(t)
	web := c.serveFiles()
	good, local, wrong := c.file("good", 500), c.file("local", 500), c.file("wrong", 500)
	c.file("gone", 500)
	c.file("lying", 100)
	list := fmt.Sprintf("url,piece cid,size\n%[1]sgood,,\n%[1]swrong,%[2]s,500\n%[1]sgone,,500\nlocal,,\n%[1]snever,,\n", web.url, cidOf(t, c.file("other", 500)))

	c.write("list.csv", list+"missing,,\n")
	c.miner.refuses("list.csv, row 7", "pieces", "add", "--from", "list.csv")
	c.write("list.csv", list+web.url+"huge,,3000\n")
	c.miner.refuses("row 7: it is too large", "pieces", "add", "--from", "list.csv")
	c.miner.shows("pieces list", "No pieces")

	c.write("list.csv", list+"lying,"+cidOf(t, c.file("third", 100))+",\n")
	if got := c.miner.try("pieces", "add", "--from", "list.csv"); got.status != 1 || !strings.Contains(got.stderr, "row 7: its bytes give the piece CID") {
		t.Errorf("got %+v", got)
	}
	must(t, os.Remove(c.path("gone")))
	c.startWorker("box", c.stamp(sealCircuit))
	for id, cause := range map[int]string{2: "its bytes give the piece CID " + cidOf(t, wrong), 3: "answered 404", 5: "answered 404"} {
		expectIn(t, c.awaitPiece(id, api.PieceRejected).Reason, cause)
	}
	if first, second := c.awaitPiece(1, api.PieceSealed), c.awaitPiece(4, api.PieceSealed); *first.Sector != *second.Sector {
		t.Errorf("the neighbours are in the sectors %d and %d", *first.Sector, *second.Sector)
	}
	c.expectPiece(good)
	c.expectPiece(local)
	if shown := c.miner.ok("sealing", "workers"); strings.Contains(shown, "aside") {
		t.Errorf("the worker is blamed:\n%s", shown)
	}

	back := c.file("gone", 500)
	c.miner.ok("pieces", "retry", "3")
	c.miner.ok("pieces", "flush", "--wait")
	c.expectPiece(back)
}

func TestASilentSourceIsGivenUpAfterTheSourceTimeout(t *testing.T) {
	c := startCluster(t, "--source-timeout", "50ms")
	c.startWorker("box")
	// Nothing accepts its connections, so they stay open and get no answer.
	silent := c.listen()
	defer silent.Close()
	url := "http://" + silent.Addr().String()
	c.write("list.csv", "url,size\n"+url+"/stated,2000\n")
	c.miner.ok("pieces", "add", "--from", "list.csv")
	c.miner.ok("pieces", "flush")
	c.miner.ok("pieces", "add", url+"/unstated")
	expectIn(t, c.awaitPiece(1, api.PieceRejected).Reason, "no progress for 50ms")
	expectIn(t, c.awaitPiece(2, api.PieceRejected).Reason, "asking for its length")
}

func TestASourceThatDisappearsAfterAPCostsNothing(t *testing.T) {
	c := startCluster(t)
	web, gate := c.serveFiles(), newGate(t)
	c.startWorker("first", "--no-default", "--addpiece")
	content := c.file("far", 2000)
	c.miner.ok("pieces", "add", web.url+"far")
	c.awaitPiece(1, api.PieceSealing)
	c.awaitState(1, api.StatePreCommit1)
	must(t, os.Remove(c.path("far")))
	c.expectPiece(content) // from the worker

	c.startWorker("second", "--addpiece=false", gate.on("PC1"), gate.on("C1"), c.stamp(sealCircuit))
	gate.next().fail("a PC1 that fails keeps its input")
	gate.next().pass()
	c1 := gate.next()
	must(t, os.Remove(c.path("second", "unsealed", "s-t01000-1")))
	c1.pass()
	if sector := c.awaitState(1, api.StateSealed); !slices.Equal(sector.Stored, []string{"sealed", "cache"}) {
		t.Errorf("got %+v", sector)
	}
	c.expectPiece(content) // from the replica
}

func TestASectorWaitsForTheWorkerThatHasAVanishedPiece(t *testing.T) {
	c := startCluster(t, "--worker-timeout", "1s")
	web := c.serveFiles()
	holder := c.startWorker("holder", "--no-default", "--addpiece")
	content := c.file("far", 2000)
	c.miner.ok("pieces", "add", web.url+"far")
	c.awaitPiece(1, api.PieceSealing)
	c.awaitState(1, api.StatePreCommit1)
	must(t, os.Remove(c.path("far")))
	holder.stop(syscall.SIGKILL)

	c.startWorker("other", c.stamp(sealCircuit))
	before := len(web.seen())
	c.eventually("more tries than fail a sector", func() bool { return len(web.seen()) > before+3 })
	c.awaitReason(1, api.StateAddPiece, "answered 404")
	c.startWorker("holder", "--no-default", "--addpiece")
	c.awaitState(1, api.StateSealed)
	c.expectPiece(content)
}

func TestAFullPathHoldsUploadsBack(t *testing.T) {
	c := newCluster(t)
	c.startMiner("--piece-path", c.path("inbox"))
	c.file("first", 2000)
	second := c.file("second", 2000)
	expectIn(t, c.miner.try("pieces", "add", "first").stderr, "is none of the miner's own paths")
	c.miner.ok("storage", "attach", "--init", "--seal", "--max-storage", "3000", c.path("inbox"))

	adding := c.miner.start("pieces add", "pieces", "add", "first", "second")
	adding.awaitLog("it waits for room")
	if held := c.uploadsIn("inbox"); len(held) != 1 || c.uploadsIn("miner") != nil {
		t.Errorf("the path has %q", held)
	}
	c.startWorker("box", c.stamp(sealCircuit))
	if status := adding.wait(); status != 0 {
		t.Errorf("got the status %d", status)
	}
	c.expectPiece(second)
}

func TestRemovingASectorKeepsItsUploads(t *testing.T) {
	c := startCluster(t)
	content := c.file("data", 100)
	c.miner.ok("pieces", "add", "data")
	c.write("longer", string(content)+"\x00")
	expectIn(t, c.miner.try("pieces", "add", "longer").stderr, "only in the zeros at its end")
	c.miner.shows("pieces status 1", "waiting", "miner pieces flush")
	c.miner.shows("pieces flush", "1")
	c.miner.refuses("is in sector 1", "pieces", "remove", "1")
	c.miner.ok("sectors", "remove", "1")
	expectIn(t, c.awaitPiece(1, api.PieceRejected).Reason, "sector 1 was removed")

	c.miner.ok("pieces", "retry", cidOf(t, content))
	c.expectPiece(content)
	c.miner.ok("pieces", "remove", "1")
	expectList(t, c.uploadsIn("miner"))
	c.miner.ok("pieces", "add", "data")
	c.expectPiece(content)
}

func TestAPieceStartsItsSectorOnceItHasWaited(t *testing.T) {
	c := startCluster(t, "--piece-wait", "1s")
	c.miner.ok("sectors", "pledge")
	c.file("data", 100)
	c.miner.ok("pieces", "add", "data")
	c.awaitPiece(1, api.PieceSealing)
	gate := newGate(t)
	c.startWorker("box", gate.on("AP"), "AP_2K_MAX_CONCURRENT=1")
	if first := gate.next(); first.sector != 2 {
		t.Errorf("sector %d goes before the one with data", first.sector)
	}
}

func TestAWrongUseOfPiecesIsRefused(t *testing.T) {
	c := startCluster(t)
	c.file("data", 100)
	c.file("large", 2033)
	for cause, args := range map[string]string{
		"missing argument":    "add",
		"not both":            "add data --from list.csv",
		"does not exist":      "add data absent",
		"too large":           "add data large",
		"http or https":       "add ftp://host/file",
		"describes one piece": "add data data --deal 5",
		"need the chain":      "add data --duration 400d",
		"only once":           "add - -",
		"not a piece CID":     "status bafy",
		"there is no piece":   "read 9",
		"not a piece's state": "list --state lost",
	} {
		c.miner.refuses(cause, append([]string{"pieces"}, strings.Fields(args)...)...)
	}
	expectIn(t, c.miner.feed(nil, "pieces", "add", "-").stderr, "it is empty")
	expectIn(t, c.miner.feed(make([]byte, 2033), "pieces", "add", "-").stderr, "more than the 2032 bytes")
	c.miner.shows("pieces list", "No pieces")
	expectList(t, c.uploadsIn("miner"))
}

// retrieve asks the gateway, with headers as names and values in turn.
func (c *cluster) retrieve(method, pieceCID string, headers ...string) (*http.Response, string) {
	c.t.Helper()
	r, err := http.NewRequestWithContext(c.t.Context(), method, c.endpoint.URL(api.GatewayRoute+pieceCID), http.NoBody)
	must(c.t, err)
	r.Header, r.Close = api.Endpoint{Token: c.token("retrieve")}.Header(), true
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(r)
	must(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(c.t, err)
	return response, string(body)
}

func (c *cluster) expectRetrieval(status int, want, method, pieceCID string, headers ...string) http.Header {
	c.t.Helper()
	response, body := c.retrieve(method, pieceCID, headers...)
	if isData := status < http.StatusBadRequest; response.StatusCode != status || (isData && body != want) || !strings.Contains(body, want) {
		c.t.Errorf("%s %q: got %s with %d bytes: %.100q", method, headers, response.Status, len(body), body)
	}
	return response.Header
}

func TestTheGatewayServesRangesAndUnsealsOnDemand(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	c.startWorker("box", c.stamp(sealCircuit), gate.on("UNS"))
	c.file("first", 1000)
	content := string(c.file("second", 900))
	c.miner.ok("sectors", "seal", "first", "second", "--wait")
	id := cidOf(t, []byte(content))
	c.miner.shows("pieces status "+id, "second", "1, in Sealed")

	header := c.expectRetrieval(http.StatusOK, content, http.MethodGet, id)
	expectIn(t, fmt.Sprint(header), "immutable", "nosniff", "Accept-Ranges:[bytes]", `attachment; filename="`+id, "application/octet-stream")
	expectIn(t, fmt.Sprint(c.expectRetrieval(http.StatusOK, "", http.MethodHead, id)), "Content-Length:[900]")
	c.expectRetrieval(http.StatusNotModified, "", http.MethodGet, id, "If-None-Match", header.Get("Etag"))
	for ranges, want := range map[string]string{"0-0": content[:1], "126-127": content[126:128], "300-": content[300:], "-5": content[895:], "850-2000": content[850:]} {
		c.expectRetrieval(http.StatusPartialContent, want, http.MethodGet, id, "Range", "bytes="+ranges, "If-Range", header.Get("Etag"))
	}
	_, parts := c.retrieve(http.MethodGet, id, "Range", "bytes=10-19,500-699")
	expectIn(t, parts, content[10:20], content[500:700])
	c.expectRetrieval(http.StatusRequestedRangeNotSatisfiable, "", http.MethodGet, id, "Range", "bytes=900-")
	c.expectRetrieval(http.StatusRequestedRangeNotSatisfiable, "", http.MethodGet, id, "Range", "bytes=-0")
	c.expectRetrieval(http.StatusPartialContent, content[:2], http.MethodGet, id, "Range", "bytes=-00, 0-1")
	c.expectRetrieval(http.StatusNotFound, "no piece", http.MethodGet, cidOf(t, []byte("other")))
	c.expectRetrieval(http.StatusBadRequest, "not a piece CID", http.MethodGet, "bafy")
	c.expectRetrieval(http.StatusMethodNotAllowed, "", http.MethodDelete, id)

	c.miner.ok("sectors", "release-unsealed", "1", "--wait")
	c.expectRetrieval(http.StatusServiceUnavailable, "", http.MethodHead, id)
	c.awaitState(1, api.StateSealed)
	for range 2 {
		if header := c.expectRetrieval(http.StatusServiceUnavailable, "being unsealed", http.MethodGet, id); header.Get("Retry-After") == "" {
			t.Errorf("got the header %v", header)
		}
	}
	gate.next().pass()
	c.awaitState(1, api.StateSealed)
	c.expectRetrieval(http.StatusOK, content, http.MethodGet, id)
	gate.expectArrivals(1)
}
