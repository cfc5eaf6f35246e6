package e2e

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// browser is a tab of headless Chromium. Its test fails if a page asks another server for anything, or logs an error.
type browser struct {
	t    *testing.T
	ctx  context.Context
	site string

	mu         sync.Mutex
	complaints []string
}

func newBrowser(t *testing.T, site string) *browser {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves the browser out")
	}
	origin, err := url.Parse(site)
	check(t, err)
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(filepath.Join(tool(t, "chromium"), "chromium")), chromedp.StartTimeout(patience), chromedp.WindowSize(1280, 800), chromedp.Env("TZ=Asia/Tokyo"),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE "+origin.Hostname()), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, giveUp := context.WithTimeout(context.Background(), 2*patience)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t: t, ctx: ctx, site: site}
	t.Cleanup(func() {
		closeTab()
		quit()
		giveUp()
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, complaint := range b.complaints {
			t.Error("the browser:", complaint)
		}
	})
	check(t, chromedp.Listen(ctx, func(event any) { b.hear(origin.Scheme+"://"+origin.Host+"/", event) }))
	return b
}

func (b *browser) hear(origin string, event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, origin) && e.RedirectResponse == nil {
			b.complaints = append(b.complaints, "a request for "+e.Request.URL)
		}
	case *network.EventResponseReceived:
		if e.Response.Status >= 400 && strings.Contains(e.Response.URL, "/assets/") {
			b.complaints = append(b.complaints, fmt.Sprint(e.Response.Status, " for ", e.Response.URL))
		}
	case *log.EventEntryAdded:
		if e.Entry.Source != "network" { // the tests look at the statuses of pages themselves
			b.complaints = append(b.complaints, e.Entry.Text)
		}
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, fmt.Sprintf("%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
	}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

// load does something that leads to another page.
func (b *browser) load(status int, step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.ctx, step)
	check(b.t, err)
	if int(response.Status) != status {
		b.t.Fatalf("%s has status %d, want %d: %s", response.URL, response.Status, status, b.text("body"))
	}
}

func (b *browser) open(status int, path string) {
	b.t.Helper()
	b.load(status, chromedp.Navigate(b.site+path))
}

// follow puts the focus on the first link with some text, and presses Enter.
func (b *browser) follow(text string) {
	b.t.Helper()
	b.value(fmt.Sprintf(`[...document.links].find(a => a.innerText.trim() === %q).focus()`, text))
	b.load(200, chromedp.KeyEvent("\r"))
}

// search presses / and types on. KeyEvent would type the / even though the page has claimed it.
func search(keys string) chromedp.Action[chromedp.Void] {
	return chromedp.Steps(func(ctx context.Context, _ *chromedp.Target) (chromedp.Void, error) {
		_, err := chromedp.Call(ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
		return chromedp.Void{}, err
	}, chromedp.KeyEvent(keys))
}

// value gives what a JavaScript expression does, as a string.
func (b *browser) value(expression string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return result
}

func (b *browser) is(expression, want string) {
	b.t.Helper()
	if got := b.value(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// text gives what a person sees of some elements, with one space between any two words.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(b.value(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText).join(" ")`, selector))), " ")
}

func (b *browser) sees(selector string, patterns ...string) {
	b.t.Helper()
	text := b.text(selector)
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			b.t.Errorf("%s of %s does not match %s: %.3000s", selector, b.value("location"), pattern, text)
		}
	}
}

// awaits waits for a page to update itself.
func (b *browser) awaits(selector, pattern string) {
	b.t.Helper()
	re := regexp.MustCompile(pattern)
	for began := time.Now(); !re.MatchString(b.text(selector)); time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > patience/2 {
			b.t.Fatalf("%s never matched %s: %.3000s", selector, pattern, b.text("body"))
		}
	}
}

// audit checks the page for contrast, labels and width, both light and wide, and dark and as narrow as a phone.
func (b *browser) audit() {
	b.t.Helper()
	script, err := os.ReadFile("testdata/audit.js")
	check(b.t, err)
	for _, look := range []struct {
		scheme string
		width  int64
	}{{"dark", 360}, {"light", 1280}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}})
		check(b.t, err)
		b.do(chromedp.EmulateViewport(look.width, 800))
		if faults := b.value(string(script)); faults != "" {
			b.t.Errorf("%s, %v: %s", b.value("location"), look, faults)
		}
	}
}
