// Package browsertest drives the dashboard in Chromium, which reaches only loopback.
package browsertest

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	_ "embed" // For the script.
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// The widths of the screens, in pixels.
const (
	Phone   = 390
	Desktop = 1280
)

// patience bounds each wait. It only matters when a test is about to fail.
const patience = 90 * time.Second

//go:embed usable.js
var findUnusable string

// A Browser has one tab. Each of its methods ends the test if it fails.
type Browser struct {
	t     testing.TB
	ctx   context.Context
	width int64
}

// Open starts a browser as wide as a phone, which trusts the certificates in some files. Without
// Chromium it skips the test, unless SEALYARD_TEST_BROWSER is set.
func Open(t testing.TB, certFiles ...string) *Browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("SEALYARD_TEST_BROWSER") == "" {
		t.Skip("chromium is not installed")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(2*time.Minute), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*"))
	for _, file := range certFiles {
		options = append(options, chromedp.Flag("ignore-certificate-errors-spki-list", keyDigest(t, file)))
	}
	ctx, giveUp := context.WithTimeout(context.Background(), 10*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); quit(); giveUp() })
	b := &Browser{t: t, ctx: ctx}
	b.Resize(Phone)
	return b
}

func keyDigest(t testing.TB, certFile string) string {
	text, err := os.ReadFile(certFile)
	if err != nil {
		t.Fatal(err)
	}
	block, _ := pem.Decode(text)
	cert, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		t.Fatal(err)
	}
	sum := sha256.Sum256(cert.RawSubjectPublicKeyInfo)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Run carries out any action.
func Run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

// Eval gives the value of a script.
func Eval[T any](b *Browser, script string) T {
	b.t.Helper()
	return Run(b, chromedp.Evaluate[T](script))
}

// Context is the tab's, for chromedp's calls that are not actions.
func (b *Browser) Context() context.Context { return b.ctx }

// Resize changes the screen's width.
func (b *Browser) Resize(width int64) {
	b.t.Helper()
	b.width = width
	Run(b, chromedp.EmulateViewport(width, 800))
}

// Go loads a page.
func (b *Browser) Go(url string) {
	b.t.Helper()
	Run(b, chromedp.Navigate(url))
}

// Tap presses the middle of the first element that matches a selector, answers yes to any question, and waits for the next page.
func (b *Browser) Tap(selector string) {
	b.t.Helper()
	Eval[bool](b, "(window.confirm = () => true)()")
	if _, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS(selector))); err != nil {
		b.t.Fatal(selector, ": ", err)
	}
	b.AwaitScript("document.readyState === 'complete'")
}

// Type puts the cursor into a field, and presses keys.
func (b *Browser) Type(selector, keys string) {
	b.t.Helper()
	Run(b, chromedp.SendKeys(chromedp.CSS(selector), keys))
}

func textOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%s)].map(e => e.innerText).join(" ").replace(/\s+/g, " ")`, strconv.Quote(selector))
}

// Text is what is seen of the elements that match a selector, with single spaces.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	return Eval[string](b, textOf(selector))
}

// AwaitScript returns once a script is true. The page must not be left meanwhile.
func (b *Browser) AwaitScript(script string) {
	b.t.Helper()
	poll := chromedp.PollFunction[bool]("() => Boolean("+script+")", chromedp.WithPollingTimeout(patience), chromedp.WithPollingInterval(100*time.Millisecond))
	if _, err := chromedp.Run(b.ctx, poll); err != nil {
		b.t.Fatalf("%s never held (%v). The page says: %s", script, err, b.Text("body"))
	}
}

// Await returns once the elements that match a selector show each of the texts, without the page being loaded again.
func (b *Browser) Await(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.AwaitScript(fmt.Sprintf("%s.includes(%s)", textOf(selector), strconv.Quote(text)))
	}
}

// Expect is Await on a desktop and on a phone, on both of which the whole page must be usable.
func (b *Browser) Expect(selector string, texts ...string) {
	b.t.Helper()
	defer b.Resize(b.width)
	for _, width := range []int64{Desktop, Phone} {
		b.Resize(width)
		b.Await(selector, texts...)
		for _, fault := range Eval[[]string](b, findUnusable) {
			b.t.Errorf("%s at %d px: %s", Run(b, chromedp.Location()), width, fault)
		}
	}
}
