package explorer_test

import (
	"cmp"
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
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
	"github.com/chromedp/chromedp/kb"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var (
	screenshots = flag.String("screenshots", "", "save a picture of every kind of page in this `folder`")
	largeFile   = flag.Int64("large-file", 9<<20, "the `size` of the largest file that the browser hashes")
)

// TestBrowser starts one Chromium for all that needs a browser.
func TestBrowser(t *testing.T) {
	program, err := exec.LookPath(cmp.Or(os.Getenv("KEDGE_TEST_CHROMIUM"), "chromium"))
	if err != nil && os.Getenv("KEDGE_TEST_REQUIRE_ALL") != "1" {
		t.Skip("needs chromium on PATH, or its path in KEDGE_TEST_CHROMIUM")
	} else if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(time.Minute))
	ctx, stop := context.WithTimeout(context.Background(), 8*time.Minute)
	defer stop()
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	defer stop()
	ctx, stop = chromedp.NewContext(ctx)
	defer stop()
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]func(*tab){
		"every page fits": testEveryPageFits, "hashing": testHashing, "keyboard": testKeyboard, "no script": testWithoutScript,
		"a stale answer": testAnAnswerVanishesWithItsQuestion, "the verdict": testTheVerdictIsInSight, "ordinary text": testOrdinaryText,
		"kedge explore": testSearchingAsTheUser, "PostgreSQL": testSearchingOnPostgreSQL,
		"pasted identifiers": testPastedIdentifiers, "filters": testFilters, "withdrawals": testWithdrawals, "cuts": testNothingIsCutInSilence,
	} {
		t.Run(name, func(t *testing.T) { test(newTab(ctx, t)) })
	}
}

// A tab fails its test on a script error, a breach of the policy, or a request that
// is anything but a GET to loopback.
type tab struct {
	*testing.T
	ctx context.Context

	mutex          sync.Mutex
	requests, logs []string
}

func newTab(browser context.Context, t *testing.T) *tab {
	ctx, closeTab := chromedp.NewContext(browser)
	b := &tab{T: t, ctx: ctx}
	b.check(chromedp.Listen(ctx, b.hear))
	t.Cleanup(func() {
		closeTab()
		for _, request := range b.take(&b.requests) {
			if !strings.HasPrefix(request, "GET http://127.0.0.1:") && !strings.HasPrefix(request, "GET data:") {
				t.Errorf("the browser sent %s", request)
			}
		}
		for _, entry := range b.take(&b.logs) {
			t.Errorf("the browser reports: %s", entry)
		}
	})
	return b
}

func (b *tab) hear(event any) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, event.Request.Method+" "+event.Request.URL)
	case *runtime.EventExceptionThrown:
		b.logs = append(b.logs, event.ExceptionDetails.Exception.Description)
	case *log.EventEntryAdded:
		// A page may be a refusal, but what it loads must be there.
		if event.Entry.Source != "network" || strings.Contains(event.Entry.URL, "/assets/") {
			b.logs = append(b.logs, event.Entry.Text)
		}
	}
}

func (b *tab) take(list *[]string) []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return append([]string(nil), *list...)
}

func (b *tab) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.check(chromedp.Do(b.ctx, steps...))
}

// follow takes steps that lead to another page, and waits for it.
func (b *tab) follow(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	b.check(err)
}

func (b *tab) evaluate(script string) string {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	b.check(err)
	return result
}

func (b *tab) shows(phrases ...string) {
	b.Helper()
	text := b.evaluate("document.body.innerText")
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			b.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

// flaws unfolds a page, and lists what is wrong with its layout and its labels.
const flaws = `(() => {
	const flaws = [], all = (selector) => [...document.querySelectorAll(selector)];
	all("details").forEach((details) => details.open = true);
	if (document.documentElement.scrollWidth > document.documentElement.clientWidth) flaws.push("it scrolls sideways");
	if (all("h1").length != 1) flaws.push("it has not one h1");
	if (all("input, select").some((field) => !field.labels.length && !field.ariaLabel)) flaws.push("a field has no label");
	for (const own of all(".graph .own rect")) {
		const box = own.getBoundingClientRect();
		if (box.left < 0 || box.right > innerWidth) flaws.push("the graph does not start at the record");
	}
	const isDark = parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128;
	if (isDark != matchMedia("(prefers-color-scheme: dark)").matches) flaws.push("it has the wrong colours");
	return flaws.join(", ");
})()`

func testEveryPageFits(b *tab) {
	pages := gallery(b.T)
	type look struct {
		width  int64
		scheme string
	}
	looks := []look{{1200, "light"}, {360, "dark"}}
	if *screenshots != "" {
		b.check(os.MkdirAll(*screenshots, 0o755))
		looks = append(looks, look{1200, "dark"})
	}
	for _, look := range looks {
		b.do(chromedp.EmulateViewport(look.width, 800))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}},
		})
		b.check(err)
		for name, url := range pages {
			name = fmt.Sprintf("%s-%d-%s", name, look.width, look.scheme)
			b.do(chromedp.Navigate(url))
			if *screenshots != "" {
				picture := must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))
				b.check(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
			}
			if found := b.evaluate(flaws); found != "" {
				b.Errorf("%s: %s", name, found)
			}
		}
	}
}

func testHashing(b *tab) {
	s := newSite(b.T, testregistry.Options{})
	const chunk = 4 << 20
	for i, size := range []int64{0, 55, 56, 64, chunk - 1, chunk, *largeFile} {
		path, hash := randomFile(b.T, size)
		s.publish(acdp.Draft{Title: fmt.Sprint("About file ", i), Anchors: []acdp.Anchor{{Scheme: "kedge.file", Hash: hash}}})
		b.do(chromedp.Navigate(s.URL + "/explore/who"))
		if i%2 == 0 {
			b.follow(chromedp.SetUploadFiles(chromedp.CSS("#drop input"), []string{path}))
		} else {
			b.follow(b.drop(path))
		}
		b.shows("1 signer has", fmt.Sprint("About file ", i), filepath.Base(path))
		if query, want := b.evaluate("decodeURIComponent(location.search)"), "?artifact="+hash+"&type=&signer="; query != want {
			b.Errorf("for %d bytes the browser sent %s, want %s", size, query, want)
		}
	}
	for _, request := range b.take(&b.requests) {
		if strings.Contains(request, "confidential") {
			b.Errorf("the file's name is in %s", request)
		}
	}

	b.do(chromedp.Navigate(s.URL+"/explore/who"), b.drop(b.TempDir()))
	b.do(chromedp.WaitVisible(`//*[@role="status"][contains(., "cannot be read")]`))
}

func randomFile(t *testing.T, size int64) (path, hash string) {
	file, sum := must(os.Create(filepath.Join(t.TempDir(), "confidential.bin"))), sha256.New()
	defer file.Close()
	must(io.CopyN(io.MultiWriter(file, sum), rand.NewChaCha8([32]byte{}), size))
	return file.Name(), fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

// drop lets a file go over a corner of the page.
func (b *tab) drop(path string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		data := &input.DragData{Items: []*input.DragDataItem{}, Files: []string{path}, DragOperationsMask: 1}
		for _, step := range []input.DispatchDragEventType{"dragEnter", "dragOver", "drop"} {
			if _, err := chromedp.Call(ctx, input.DispatchDragEvent, input.DispatchDragEventParams{Type: step, X: 20, Y: 200, Data: data}); err != nil {
				return err
			}
		}
		return nil
	})
}

// tabTo presses Tab until the element with this text or label has the focus.
func (b *tab) tabTo(text string) {
	b.Helper()
	for range 40 {
		b.do(chromedp.KeyEvent(kb.Tab))
		focused := b.evaluate(`((e) => e.ariaLabel ?? (e.labels?.[0] ?? e).textContent.trim())(document.activeElement)`)
		if strings.HasPrefix(focused, text) {
			return
		}
	}
	b.Fatalf("the keyboard does not reach %q", text)
}

func testKeyboard(b *tab) {
	s := newSite(b.T, testregistry.Options{})
	id := s.publish(acdp.Draft{Title: "Tide table", DerivedFrom: []acdp.ID{s.publish(acdp.Draft{Title: "Gauge readings"})}})
	b.do(chromedp.Navigate(s.URL))
	b.tabTo("Search")
	b.follow(chromedp.KeyEvent("tide" + kb.Enter))
	b.tabTo("Tide table")
	b.follow(chromedp.KeyEvent(kb.Enter))

	b.tabTo("Copy")
	b.evaluate(`navigator.clipboard.writeText = async (text) => { window.copied = text }; ""`)
	b.do(chromedp.KeyEvent(kb.Enter))
	if copied := b.evaluate("window.copied"); copied != "kedge verify "+string(id)+" --registry "+s.URL {
		b.Errorf("copied %q", copied)
	}
	b.tabTo("As a list")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.tabTo("Gauge readings")
	b.follow(chromedp.KeyEvent(kb.Enter))
	b.tabTo("Who vouched?")
	b.follow(chromedp.KeyEvent(kb.Enter))
	b.tabTo("Drop a file")
}

func testWithoutScript(b *tab) {
	s := newSite(b.T, testregistry.Options{})
	file := fileAnchor("table")
	s.publish(acdp.Draft{Title: "Tide table", Anchors: []acdp.Anchor{file}})
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	b.check(err)
	b.do(chromedp.Navigate(s.URL + "/explore/who"))
	b.shows("needs JavaScript")
	b.tabTo("Digest")
	b.follow(chromedp.KeyEvent(file.Hash + kb.Enter))
	b.tabTo("Tide table")
	b.follow(chromedp.KeyEvent(kb.Enter))
	b.shows("Authentic and active", "kedge verify")
}
