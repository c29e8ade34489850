package dashboard

import (
	"context"
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/sealyard/sealyard/api"
)

var screenshots = flag.String("screenshots", "", "write a picture of each page, in light and dark, to this `DIR`")

type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("SEALYARD_TEST_BROWSER") == "" {
		t.Skip("chromium is not installed")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(2*time.Minute), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, giveUp := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); quit(); giveUp() })
	return browser{t, ctx}
}

func run[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

func (b browser) awaitText(text string) {
	b.t.Helper()
	run(b, chromedp.PollFunction[bool]("text => document.body.innerText.includes(text)",
		chromedp.WithPollingArgs(text), chromedp.WithPollingTimeout(0), chromedp.WithPollingInterval(50*time.Millisecond)))
}

func TestInABrowser(t *testing.T) {
	m, b := newMadeUp(t, 12, hostile), openBrowser(t)
	run(b, chromedp.Navigate(m.URL+m.visitor(t).link("admin", "")))

	b.awaitText("996 sealed")
	m.mu.Lock()
	m.census = maps.Clone(m.census)
	m.census[api.StateSealed]++
	m.mu.Unlock()
	b.awaitText("997 sealed")

	for _, page := range []string{"workers", "timeline", "sectors", "sectors/1", "sectors/3"} {
		run(b, chromedp.Navigate(m.URL+Root+page))
		text := run(b, chromedp.Evaluate[string]("document.body.textContent"))
		injected := run(b, chromedp.Evaluate[int]("document.querySelectorAll('main img, main script').length"))
		if injected > 0 || !strings.Contains(text, hostile) {
			t.Errorf("%s: %d elements came from a name, and the text is:\n%s", page, injected, text)
		}
	}

	run(b, chromedp.Navigate(m.URL+Root+"workers?name=onerror"))
	if _, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS("button.drain"))); err != nil {
		t.Fatal(err)
	}
	m.expectActions(t, "cordon "+hostile+" true")

	m.Close()
	b.awaitText("the miner does not answer")
}

func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("-screenshots names no directory")
	}
	m, b := newMadeUp(t, 12), openBrowser(t)
	run(b, chromedp.EmulateViewport(1280, 680))
	run(b, chromedp.Navigate(m.URL+m.visitor(t).link("admin", "")))
	for _, scheme := range []string{"light", "dark"} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
			t.Fatal(err)
		}
		for _, page := range pages {
			run(b, chromedp.Navigate(m.URL+Root+page))
			picture := run(b, chromedp.CaptureScreenshot())
			if err := os.WriteFile(filepath.Join(*screenshots, scheme+"-"+strings.ReplaceAll(page, "/", "-")+".png"), picture, 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}
