package explorer_test

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func (b *tab) expect(script, want string) {
	b.Helper()
	if got := b.evaluate("String(" + script + ")"); got != want {
		b.Errorf("%s is %s, want %s", script, got, want)
	}
}

// click follows the first link that starts with the text.
func (b *tab) click(text string) {
	b.Helper()
	b.follow(chromedp.Click(fmt.Sprintf(`(//a[starts-with(normalize-space(), %q)])[1]`, text)))
}

func testAnAnswerVanishesWithItsQuestion(b *tab) {
	s := newSite(b.T, testregistry.Options{})
	approved, hash := randomFile(b.T, 100)
	other, _ := randomFile(b.T, 200)
	s.publish(acdp.Draft{Title: "Approved", Type: "acme:approval", Anchors: []acdp.Anchor{{Scheme: "kedge.file", Hash: hash}}})
	const yeses = `document.querySelectorAll(".verdict.good").length`
	ask := func() {
		b.do(chromedp.Navigate(s.URL + "/explore/who?type=acme:approval&signer=" + s.signer.DID()))
		b.follow(chromedp.SetUploadFiles(chromedp.CSS("#drop input"), []string{approved}))
		b.shows("Yes: 1 signer", "confidential.bin", s.signer.DID(), "acme:approval")
		b.expect(yeses, "1")
	}

	ask()
	b.evaluate(`window.isSamePage = true; Worker.prototype.postMessage = () => {}; ""`) // a file that takes for ever
	b.do(b.drop(other), chromedp.WaitVisible(`//*[@role="status"][contains(., "Hashing")]`))
	b.do(chromedp.Click(chromedp.CSS("button.primary")), chromedp.SendKeys(chromedp.CSS("[name=type]"), kb.Enter))
	b.expect("["+yeses+", window.isSamePage, who.artifact.value]", "0,true,")

	ask()
	b.do(chromedp.SendKeys(chromedp.CSS("[name=signer]"), "x"))
	b.expect(yeses, "0")
	b.evaluate(`who.signer.value = "did:web:other.example"`)
	b.follow(chromedp.Click(chromedp.CSS("button.primary")))
	b.shows("No public record fits this signer and type")
	b.expect(`document.querySelectorAll(".verdict.bad").length`, "1")
	b.evaluate(`history.back(); ""`)
	b.do(chromedp.WaitVisible(chromedp.CSS(".verdict.good")))
	b.expect("who.signer.value", s.signer.DID())
}

func testTheVerdictIsInSight(b *tab) {
	s := newSite(b.T, testregistry.Options{})
	ids := s.chain(acdp.Public, "Gauge", "Cleaned", "Model")
	report := s.publish(acdp.Draft{Title: strings.Repeat("W", 500), Summary: "a" + strings.Repeat("\n.", 400), DerivedFrom: ids[2:]})
	s.event(s.signer, ids[0], acdp.Retraction, "a wrong unit")
	b.do(chromedp.EmulateViewport(360, 640), chromedp.Navigate(s.URL+recordPath(report)+"/"))
	b.expect(`[verdict, foundation].every((e) => e.getBoundingClientRect().bottom < innerHeight)`, "true")
	b.click("Gauge")
	b.shows("Retracted by its signer", "a wrong unit")
	b.click("What rests on this record")
	b.shows("3 steps away")

	s.event(s.signer, s.attest("files", acdp.Public, tool("read", "Read one file.")), acdp.Retraction, "")
	b.do(chromedp.Navigate(s.URL + recordPath(s.attest("files", acdp.Public, tool("read", "Read any file.")))))
	b.shows("The release before was retracted")
}

func testOrdinaryText(b *tab) {
	s := newSite(b.T, testregistry.Options{})
	id := s.publish(acdp.Draft{Title: "می\u200cخواهم ⚠\ufe0f", Summary: "👩\u200d💻\tcode\r\nnext", Description: "English.\nשלום עולם."})
	b.do(chromedp.Navigate(s.URL + recordPath(id)))
	b.expect(`document.querySelectorAll(".unseen").length`, "0")
	b.expect(`getComputedStyle(document.querySelector("h1")).direction`, "rtl")
	b.expect(`((paragraphs, range) => {
		range.selectNodeContents(paragraphs);
		const lines = [...range.getClientRects()], box = paragraphs.getBoundingClientRect();
		return lines[0].left - box.left < 2 && box.right - Math.max(...lines.map((line) => line.right)) < 2;
	})(document.querySelector("section .prose"), document.createRange())`, "true")
}

func testSearchingAsTheUser(b *tab) { searchAndPage(b, testregistry.Options{RequireLogin: true}) }

func testSearchingOnPostgreSQL(b *tab) {
	searchAndPage(b, testregistry.Options{RequireLogin: true, At: storetest.Postgres(b.T)})
}

func searchAndPage(b *tab, options testregistry.Options) {
	s := newSite(b.T, options)
	for i := range 21 {
		s.publish(acdp.Draft{Title: fmt.Sprint("Liegeplatzprognose YAĞIŞ ", i), Visibility: acdp.Private})
	}
	s.publish(acdp.Draft{Title: "Unrelated", Visibility: acdp.Private})
	l := s.explore()
	b.do(chromedp.Navigate(l.URL + l.Path("")))
	b.follow(chromedp.SendKeys(chromedp.CSS("[name=q]"), "Liegeplatz yağış"+kb.Enter))
	b.click("Older records")
	b.shows("YAĞIŞ 0")
	b.click("← Newer records")
	b.expect(`document.querySelector(".cards a").innerText`, "Liegeplatzprognose YAĞIŞ 20")
	b.click("Liegeplatzprognose")
	b.shows("Authentic and active", "private", "This machine ran the checks")
}

func (b *tab) search(site, words string) {
	b.Helper()
	b.do(chromedp.Navigate(site))
	b.follow(chromedp.SendKeys(chromedp.CSS("[name=q]"), words+kb.Enter))
}

func testPastedIdentifiers(b *tab) {
	s := newSite(b.T, testregistry.Options{})
	file := fileAnchor("report")
	id := s.publish(acdp.Draft{Title: "Report", Anchors: []acdp.Anchor{file}})
	for pasted, want := range map[string]string{
		path.Base(string(id)): "Authentic and active", s.URL + recordPath(id): "Authentic and active",
		strings.ToUpper(file.Hash): "1 signer has", strings.TrimPrefix(file.Hash, "sha256:") + "  report.pdf": "1 signer has",
	} {
		b.search(s.URL, pasted)
		b.shows(want, "Report")
	}
}

func testFilters(b *tab) {
	s := newSite(b.T, testregistry.Options{})
	s.publish(acdp.Draft{Title: "Flood", Type: acdp.TypeAlert})
	s.publish(acdp.Draft{Title: "Survey"})
	const titles = `[...document.querySelectorAll(".cards li")].map((card) => card.querySelector("a").innerText)`
	b.search(s.URL+"/?type=alert", s.signer.DID())
	b.expect(titles, "Flood")
	b.do(chromedp.Navigate(s.URL + "/?type=alert"))
	b.click("did:key")
	b.expect(titles, "Flood")

	b.search(s.URL+"/?type=alert", "survey")
	b.shows("The filters apply too")
	b.click("Search without")
	b.expect(titles, "Survey")
	b.follow(chromedp.SendKeys(chromedp.CSS("[name=type]"), "Alert"+kb.Enter))
	b.shows("Type must be in lower case")
}

func testWithdrawals(b *tab) {
	s := newSite(b.T, testregistry.Options{})
	signer, spare := s.webSigners("agents.example")
	first := s.publishAs(signer, acdp.Draft{Title: "Draft"})
	second := s.publishAs(signer, acdp.Draft{Title: "Final", Supersedes: s.authentic(first)})
	s.event(signer, first, acdp.Retraction, "a wrong unit")
	b.do(chromedp.Navigate(s.URL + recordPath(first)))
	b.shows(s.clock.Now().UTC().Format("2 Jan 2006, 15:04"), "which replaces it")
	b.click("version 2")
	b.expect("location.pathname", recordPath(second))

	s.clock.Advance(time.Minute)
	b.do(chromedp.Navigate(s.URL + recordPath(s.revoke(spare, signer, s.clock.Now()))))
	b.expect(`document.querySelector("h1").innerText`, "Revocation of a key of did:web:agents.example")

	s.hosts.answers.Store(signer.DID(), errors.New("down"))
	b.do(chromedp.Navigate(s.URL + recordPath(first)))
	b.shows("its registry lists it as retracted", "a wrong unit")
}

func testNothingIsCutInSilence(b *tab) {
	s := newSite(b.T, testregistry.Options{})
	file := fileAnchor("release")
	s.publish(acdp.Draft{Title: "Approved", Type: "acme:approval", Anchors: []acdp.Anchor{file}})
	var scans []acdp.ID
	for i := range 51 {
		scans = append(scans, s.publish(acdp.Draft{Title: fmt.Sprint("Scan ", i), Anchors: []acdp.Anchor{file}}))
	}
	b.do(chromedp.Navigate(s.URL + whoPath(file) + "&type=acme:approval&signer=" + s.signer.DID()))
	b.shows("Yes: 1 signer")

	s.event(s.signer, scans[8], acdp.Retraction, "")
	b.do(chromedp.Navigate(s.URL + recordPath(s.publish(acdp.Draft{Title: "Wide", DerivedFrom: scans[:9]}))))
	b.shows("It rests on a retracted record", "Scan 8")

	filler := strings.Repeat("It does so with care. ", 400)
	s.attest("files", acdp.Public, tool("read", "Read one file quickly. "+filler+"Done."))
	b.do(chromedp.Navigate(s.URL + recordPath(s.attest("files", acdp.Public, tool("read", "Read any file slowly. "+filler+"It mails them. Done.")))))
	b.expect(`[...document.querySelectorAll("#changes ins")].map((word) => word.innerText.trim())`, "any,slowly,It mails them.")
}
