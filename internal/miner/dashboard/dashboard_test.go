package dashboard

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

var pages = []string{"", "workers", "worker?name=" + longName, "storage", "queue", "timeline", "pieces", "sectors", "sectors/1", "sectors/2", "sectors/3"}

func TestNothingIsOpenWithoutSigningIn(t *testing.T) {
	m := newMadeUp(t, 4)
	stranger := m.visitor(t)
	for _, page := range append(pages, "static/style.css", "link", "sign-in", "sign-in?code=guess") {
		stranger.expect(http.StatusUnauthorized, http.MethodGet, Root+page, "")
		stranger.expect(http.StatusUnauthorized, http.MethodGet, Root+page, "", "Authorization", "Bearer worker")
		stranger.expect(http.StatusUnauthorized, http.MethodGet, Root+page, "", "Cookie", newAuthenticator([]byte("secret"), nil, nil).cookie+"=forged")
	}

	link := stranger.link("admin", "")
	admin := m.visitor(t)
	admin.get(link)
	stranger.expect(http.StatusUnauthorized, http.MethodGet, link, "")
	admin.expect(http.StatusUnauthorized, http.MethodGet, LinkRoute, "") // or a session could renew itself

	m.mu.Lock()
	m.revoked = true
	m.mu.Unlock()
	admin.expect(http.StatusUnauthorized, http.MethodGet, Root, "")
}

func TestLinksAndSessionsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var door http.Handler
		restart := func() {
			door = newAuthenticator([]byte("secret"), new(madeUp).verify, new(madeUp)).guard(http.NotFoundHandler())
		}
		ask := func(want int, path, header, value string) *httptest.ResponseRecorder {
			t.Helper()
			r, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
			r.Header.Set(header, value)
			door.ServeHTTP(w, r)
			if w.Code != want {
				t.Fatalf("%s: got %d, want %d", path, w.Code, want)
			}
			return w
		}
		link := func() string { return ask(http.StatusOK, LinkRoute, "Authorization", "Bearer read").Body.String() }

		restart()
		stale := link()
		cookie, _, _ := strings.Cut(ask(http.StatusSeeOther, link(), "Cookie", "").Header().Get("Set-Cookie"), ";")
		time.Sleep(LinkLifetime + time.Second)
		ask(http.StatusUnauthorized, stale, "Cookie", "")
		restart()
		ask(http.StatusNotFound, Root, "Cookie", cookie)
		time.Sleep(sessionLifetime)
		ask(http.StatusUnauthorized, Root, "Cookie", cookie)
	})
}

func TestOnlyAnAdminActsAndOnlyFromOurPages(t *testing.T) {
	m := newMadeUp(t, 4)
	const drain, form = Root + "do/drain", "target=pc1-02&back=//elsewhere.example"
	for _, reader := range []visitor{m.signIn(t, "read", ""), m.signIn(t, "admin", "?read-only")} {
		if strings.Contains(reader.get(Root+"workers"), Root+"do/") {
			t.Error("a reader is shown buttons")
		}
		reader.expect(http.StatusUnauthorized, http.MethodPost, drain, form)
	}
	admin := m.signIn(t, "admin", "")
	admin.expect(http.StatusForbidden, http.MethodPost, drain, form, "Sec-Fetch-Site", "cross-site")
	admin.expect(http.StatusForbidden, http.MethodPost, drain, form, "Sec-Fetch-Site", "same-site")
	admin.expect(http.StatusForbidden, http.MethodPost, drain, form, "Origin", "http://127.0.0.1:1")
	admin.expect(http.StatusMethodNotAllowed, http.MethodGet, drain+"?"+form, "")
	admin.expect(http.StatusConflict, http.MethodPost, Root+"do/retry", "target=one")
	m.expectActions(t)

	admin.expect(http.StatusOK, http.MethodPost, drain, form)
	admin.expect(http.StatusOK, http.MethodPost, Root+"do/uncordon", form)
	admin.expect(http.StatusOK, http.MethodPost, Root+"do/retry", "target=1")
	admin.expect(http.StatusOK, http.MethodPost, Root+"do/abort", "target="+runningCall.String())
	m.expectActions(t, "cordon pc1-02 true", "uncordon pc1-02", "retry 1", "abort 1000 "+runningCall.String())
}

func TestPagesStaySmallForALargeFleet(t *testing.T) {
	v := newMadeUp(t, 1000).signIn(t, "admin", "")
	for _, page := range pages {
		if size := len(v.get(Root + page)); size > 256<<10 {
			t.Errorf("%s%s has %d bytes", Root, page, size)
		}
	}
	for path, want := range map[string]string{
		"":                      "92 waiting for AP",
		"workers":               "fallen off the bus",
		"workers?page=99999":    "985–1,000 of 1,000",
		"workers?name=+PC1-998": "1–1 of 1",
		"workers?name=none":     "No worker matches",
	} {
		if !strings.Contains(v.get(Root+path), want) {
			t.Errorf("%s%s lacks %q", Root, path, want)
		}
	}
	for _, path := range []string{"sectors/0", "sectors/x", "sectors?from=-1", "timeline?period=1ns"} {
		v.expect(http.StatusNotFound, http.MethodGet, Root+path, "")
	}
}

func TestListsPageBothWays(t *testing.T) {
	v := newMadeUp(t, 200).signIn(t, "read", "")
	for path, links := range map[string][2]string{
		"workers?page=1":        {"?page=0", "?page=2"},
		"timeline?page=2":       {"?page=1", "?page=3"},
		"storage?page=4":        {"?page=3", ""},
		"worker?name=a&page=1":  {"?name=a&amp;page=0", "?name=a&amp;page=2"},
		"sectors":               {"", "?from=51"},
		"sectors?from=30":       {"?from=1", "?from=80"},
		"sectors?from=70":       {"?from=20", "?from=120"},
		"pieces":                {"", "?from=2"},
		"pieces?from=1&state=x": {"?from=earlier&amp;state=x", "?from=2&amp;state=x"},
	} {
		page := v.get(Root + path)
		for i, rel := range []string{"prev", "next"} {
			var got string
			if found := regexp.MustCompile(`href="([^"]*)" rel="` + rel).FindStringSubmatch(page); found != nil {
				got = found[1]
			}
			if got != links[i] {
				t.Errorf("%s: %s leads to %q, want %q", path, rel, got, links[i])
			}
		}
	}
}

func TestACopyOfACookieEndsWithItsSignOut(t *testing.T) {
	m := newMadeUp(t, 1)
	leaving, staying := m.signIn(t, "admin", ""), m.signIn(t, "admin", "")
	root, _ := url.Parse(m.URL + Root)
	cookie := leaving.client.Jar.Cookies(root)[0].String()
	leaving.expect(http.StatusUnauthorized, http.MethodPost, signOutRoute, "")
	if len(leaving.client.Jar.Cookies(root)) > 0 {
		t.Error("the browser keeps its cookie")
	}

	restarted := httptest.NewServer(Handler(m.cluster(), []byte("secret"), m.verify))
	defer restarted.Close()
	for _, base := range []string{m.URL, restarted.URL} {
		leaving.base, staying.base = base, base
		leaving.expect(http.StatusUnauthorized, http.MethodGet, Root, "", "Cookie", cookie)
		staying.get(Root)
	}
}

func TestASlowWorkerStandsOut(t *testing.T) {
	v := newMadeUp(t, 100).signIn(t, "read", "")
	for _, path := range []string{"", "workers"} {
		if page := v.get(Root + path); !strings.Contains(page, `<p class="warn">PC1 takes 4h50m, 1.45 times its peers&#39; 3h20m`) {
			t.Errorf("%s%s lacks the slow worker", Root, path)
		}
	}
}

func TestProgressShowsWithItsWorkerAndItsSector(t *testing.T) {
	v := newMadeUp(t, 8).signIn(t, "admin", "")
	for _, path := range []string{"workers", "sectors/99"} {
		if !strings.Contains(v.get(Root+path), "layer 4 of 11, 31%, ends in 2h24m") {
			t.Errorf("%s%s lacks the progress", Root, path)
		}
	}
}

func TestAttemptsThatOverlapGetLanesOfTheirOwn(t *testing.T) {
	now := time.Now()
	ago := func(minutes time.Duration) time.Time { return now.Add(-minutes * time.Minute) }
	row := layOut("a", []sector.Attempt{
		{Worker: "a", Started: ago(200), Ended: ago(50)},
		{Worker: "b", Started: ago(90)},
		{Worker: "a", Started: ago(75)},
		{Worker: "a", Started: ago(50), Ended: ago(25)},
	}, now, 100*time.Minute)
	var got [][3]float64
	for _, b := range row.Bars {
		got = append(got, [3]float64{b.Left, b.Width, float64(b.Top / laneHeight)})
	}
	if want := [][3]float64{{0, 50, 0}, {25, 75, 1}, {50, 25, 0}}; !slices.Equal(got, want) {
		t.Errorf("got left, width and lane %v, want %v", got, want)
	}
}

func TestThePageOfPiecesShowsTheirSectorsAndDeals(t *testing.T) {
	reader := newMadeUp(t, 4).signIn(t, "read", "")
	page := reader.get(Root + "pieces")
	for _, text := range []string{"first.car", `href="/dashboard/sectors/2"`, "allocation 77", "at risk", "3 GiB wait", "from=2", "?state=rejected"} {
		if !strings.Contains(page, text) {
			t.Errorf("the page lacks %q:\n%s", text, page)
		}
	}
	if page := reader.get(Root + "pieces?find=%3Cb%3E"); !strings.Contains(page, "there is no piece &lt;b&gt;") {
		t.Errorf("a search in vain gave:\n%s", page)
	}
}

func TestTheTimelinesAxisSaysWhereItsLinesAre(t *testing.T) {
	page := newMadeUp(t, 1).signIn(t, "admin", "").get(Root + "timeline?period=5m")
	for _, tick := range []string{"5 min ago", "4 min 10 s ago", "3 min 20 s ago", "2 min 30 s ago", "1 min 40 s ago", "50 s ago"} {
		if !strings.Contains(page, "<span>"+tick+"</span>") {
			t.Errorf("the axis lacks %q", tick)
		}
	}
}
