package dashboard

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/testkit/browsertest"
)

// The tests that need the real programs are in test/dashboard_test.go.

var screenshots = flag.String("screenshots", "", "write a picture of each page, on a desktop and on a phone, to this `DIR`")

func (m *madeUp) openBrowser(t *testing.T) *browsertest.Browser {
	b := browsertest.Open(t)
	b.Go(m.URL + m.visitor(t).link("admin", ""))
	return b
}

func TestInABrowser(t *testing.T) {
	m := newMadeUp(t, 12, hostile)
	b := m.openBrowser(t)

	b.Await("#sectors", "12,000 sealed")
	m.change(func() {
		m.census = maps.Clone(m.census)
		m.census[api.StateSealed]++
	})
	b.Await("#sectors", "12,001 sealed")

	for _, page := range []string{"workers", "timeline", "storage", "pieces", "sectors", "sectors/1", "sectors/3"} {
		b.Go(m.URL + Root + page)
		text := browsertest.Eval[string](b, "document.body.textContent")
		injected := browsertest.Eval[int](b, "document.querySelectorAll('main img, main script').length")
		if injected > 0 || !strings.Contains(text, hostile) {
			t.Errorf("%s: %d elements came from a name, and the text is:\n%s", page, injected, text)
		}
	}

	b.Go(m.URL + Root + "workers?name=onerror")
	b.Tap("button.drain")
	m.expectActions(t, "cordon "+hostile+" true")

	m.change(func() { m.deposed = true })
	b.Await("#link", "the miner is not ready; shown as of")
	b.Await("main", hostile)
	m.change(func() { m.deposed = false })
	b.Await("#link", "live")
	m.Close()
	b.Await("#link", "the miner does not answer")
}

func TestEveryPageIsUsableOnAPhone(t *testing.T) {
	m := newMadeUp(t, 5, longName, hostile)
	b := m.openBrowser(t)
	for _, page := range append(pages, "sectors/x") {
		b.Go(m.URL + Root + page)
		b.Expect("nav", "Overview", "Storage")
	}
	b.Go(m.URL + Root + "sectors/2")
	b.Tap("button.abort")
	m.expectActions(t, "abort 2 "+runningCall.String())
}

func TestALongNameHasRoomOnAPhoneThatIsHeldSideways(t *testing.T) {
	m := newMadeUp(t, 1, longName)
	b := m.openBrowser(t)
	b.Resize(844)
	b.Go(m.URL + Root + "worker?name=" + longName)
	if lines := browsertest.Eval[int](b, `document.querySelector("#history td a[href*=worker]").getClientRects().length`); lines > 2 {
		t.Errorf("the name takes %d lines", lines)
	}
}

func TestEveryFailureOnTheTimelineCanBeTapped(t *testing.T) {
	m := newMadeUp(t, 1, longName)
	b := m.openBrowser(t)
	b.Go(m.URL + Root + "timeline?period=168h")
	b.Expect(".timeline", fmt.Sprint(shortFailures-maxMarkLanes, " more failures"))
	if thinnest := browsertest.Eval[float64](b, `Math.min(...[...document.querySelectorAll(".timeline rect")].map(
		bar => bar.getBBox().width + parseFloat(getComputedStyle(bar).strokeWidth)))`); thinnest < 2.5 {
		t.Errorf("a bar is %.1f px wide", thinnest)
	}
	for number := range shortFailures {
		b.Await("#failures", fmt.Sprint("AP of sector ", firstFailed+number))
	}
	b.Tap("a.mark")
	b.Await("h1", fmt.Sprint("Sector ", firstFailed))
}

func TestAnUpdateKeepsWhatTheVisitorIsDoing(t *testing.T) {
	m := newMadeUp(t, 20)
	b := m.openBrowser(t)
	// A worker that dies moves to the top of the page.
	expectKept := func(dying, prepare, state string) {
		t.Helper()
		card := fmt.Sprintf(`document.querySelector('.card[data-name="%s"]')`, dying)
		browsertest.Eval[bool](b, fmt.Sprintf("(card => { %s; return true })(%s)", prepare, card))
		before := browsertest.Eval[string](b, "JSON.stringify(["+state+"])")
		m.kill(dying)
		b.AwaitScript(card + `.innerText.includes("dead")`)
		if after := browsertest.Eval[string](b, "JSON.stringify(["+state+"])"); after != before || b.Text("#link") != "live" {
			t.Errorf("%s was %s, and is %s on a page that is %q", state, before, after, b.Text("#link"))
		}
	}
	for width, names := range map[int64][4]string{
		browsertest.Phone: {"pc1-20", "pc1-19", "pc1-18", "pc1-02"}, browsertest.Desktop: {"pc1-16", "pc1-15", "pc1-14", "pc1-04"},
	} {
		b.Resize(width)
		b.Go(m.URL + Root + "workers")
		b.Type("input[type=search]", "rack")
		expectKept(names[0], "window.field = document.activeElement; field.setSelectionRange(1, 3)",
			"document.activeElement === field, field.value, field.selectionStart, field.selectionEnd")
		expectKept(names[1], "field.blur(); getSelection().selectAllChildren(card.querySelector('h3 a'))", "getSelection().toString()")
		expectKept(names[2], "window.pressed = card.querySelector('button.cordon'); pressed.focus()",
			"document.activeElement === pressed, pressed.form.elements.target.value")
		expectKept(names[3], "pressed.blur(); window.read = document.querySelector('.card[data-name=pc1-11]'); read.scrollIntoView()",
			"Math.round(read.getBoundingClientRect().top / 4), scrollY > 0")
	}

	b.Go(m.URL + Root)
	browsertest.Eval[bool](b, `document.querySelector("#month details").open = true`)
	m.kill("pc1-06")
	b.Await("#workers", "9 dead")
	b.Await("#month dl", "2026-01-30")
}

func TestAUsedLinkOffersAWayOn(t *testing.T) {
	m, b := newMadeUp(t, 1), browsertest.Open(t)
	link := m.URL + m.visitor(t).link("admin", "")
	b.Go(link)
	b.Go(link)
	b.Await("nav", "Overview")

	b.Tap("button.sign-out")
	b.Go(link)
	b.Expect("main", "link has been used", "miner dashboard")
	if styled := browsertest.Eval[bool](b, "getComputedStyle(document.querySelector('main')).display === 'grid'"); !styled {
		t.Error("the page's policy refuses its style")
	}
}

func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("-screenshots names no directory")
	}
	m := newMadeUp(t, 12, longName)
	m.kill("pc1-08")
	b := m.openBrowser(t)
	for scheme, width := range map[string]int64{"light": browsertest.Desktop, "dark": browsertest.Phone} {
		b.Resize(width)
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		if _, err := chromedp.Call(b.Context(), emulation.SetEmulatedMedia, media); err != nil {
			t.Fatal(err)
		}
		for _, page := range pages {
			b.Go(m.URL + Root + page)
			name, _, _ := strings.Cut(strings.ReplaceAll(page, "/", "-"), "?")
			picture := browsertest.Run(b, chromedp.FullScreenshot(100))
			if err := os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%d-%s.png", width, name)), picture, 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}
