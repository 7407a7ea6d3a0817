package explorer_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/toolresult"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// chain publishes records of which each is derived from the one before.
func (s *site) chain(visibility acdp.Visibility, titles ...string) (ids []acdp.ID) {
	for i, title := range titles {
		ids = append(ids, s.publish(acdp.Draft{Title: title, Visibility: visibility, DerivedFrom: ids[max(i-1, 0):]}))
	}
	return ids
}

func TestARetractedSourceIsNamedAtAnyDepth(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	ids := s.chain(acdp.Public, "Gauge", "Cleaned", "Model", "Report")
	s.open(recordPath(ids[3])).has(0, "#foundation")
	s.event(s.signer, ids[0], acdp.Retraction, "")

	page := s.open(recordPath(ids[3]))
	page.first("#foundation").says("It rests on a retracted record", "Gauge retracted is 3 steps back")
	s.open(page.first("#onward").link("← Not all sources")).first("#reached").has(3, "li").says("Gauge retracted 3 steps away")
	page = s.open(recordPath(ids[0]))
	s.open(page.first("#onward").link("Not all uses")).first("#reached").has(3, "li").says("Report 3 steps away")
	s.open(recordPath(ids[1])).first("#onward").has(0, "a")
}

func TestEveryParentHasItsStatus(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	var parents []acdp.ID
	for i := range 9 {
		parents = append(parents, s.publish(acdp.Draft{Title: fmt.Sprint("Feed ", i)}))
	}
	s.event(s.signer, parents[8], acdp.Retraction, "")
	page := s.open(recordPath(s.publish(acdp.Draft{Title: "Wide", DerivedFrom: parents}))).says("It rests on a retracted record")
	page.first(".relatives").says("Feed 8 retracted")
}

func TestAnUnreadSourceIsNotPassedAsClean(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	for _, source := range []acdp.ID{s.publish(acdp.Draft{Title: "Secret", Visibility: acdp.Private}), absentID("other.example", 1)} {
		s.open(recordPath(s.publish(acdp.Draft{Title: "Report", DerivedFrom: []acdp.ID{source}}))).says("Some of its sources were not checked")
	}
	titles := make([]string, 203)
	for i := range titles {
		titles[i] = fmt.Sprint("Step ", i)
	}
	ids := s.chain(acdp.Public, titles...)
	s.event(s.signer, ids[0], acdp.Retraction, "")
	page := s.open(recordPath(ids[202])).says("Some of its sources were not checked")
	s.open(s.open(page.link("All that it rests on")).first("#onward").link("Step 2")).says("Step 0 retracted")
	s.open(s.open("/explore/impact/" + path.Base(string(ids[0]))).says("At least 200").first("#onward").link("Step 200")).says("Step 202")
}

func TestARetractionSaysWhoWhenAndWhy(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	signer, _ := s.webSigners("agents.example")
	first := s.publishAs(signer, acdp.Draft{Title: "Draft"})
	second := s.publishAs(signer, acdp.Draft{Title: "Final", Supersedes: s.authentic(first)})
	s.event(signer, first, acdp.Retraction, "a wrong unit")
	when := s.clock.Now().UTC().Format("2 Jan 2006, 15:04")
	verdict := s.open(recordPath(first)).first("#verdict").says("Retracted by its signer, "+signer.DID(), when, "a wrong unit", "which replaces it")
	if target := verdict.link("version 2"); target != recordPath(second) {
		t.Errorf("the replacement is at %s", target)
	}
	s.event(s.Operator, second, acdp.Retraction, "")
	s.open(recordPath(first)).first("#verdict").says("version 2, and that one is marked retracted").omits("replaces")
	s.open(recordPath(second)).first("#verdict").says("by the registry", "No reason", "No public version replaces it")

	s.hosts.answers.Store(signer.DID(), errors.New("down"))
	page := s.open(recordPath(first))
	page.first(".bad").says("Undecided, and its registry lists it as retracted", "a wrong unit", "not verified")
	page.first("#timeline").says("retracted by its signer not verified")
}

func TestARevocationIsNamedByItsSigner(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	stolen, spare := s.webSigners("agents.example")
	page := s.open(recordPath(s.revoke(spare, stolen, s.clock.Now())))
	page.first("h1").says("Revocation of a key of did:web:agents.example").omits("sha256")
	page.first(".facts").says(stolen.PublicKey().Fingerprint(), "Stolen since", "build log")
}

func TestARetractedReleaseBeforeIsNamed(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	first := s.attest("files", acdp.Public, tool("read", "Read."))
	second := s.attest("files", acdp.Public, tool("read", "Read it."))
	s.open(recordPath(second)).first("#changes").omits("retracted")
	s.event(s.signer, first, acdp.Retraction, "")
	s.open(recordPath(second)).first("#changes").says("The release before was retracted")
}

func TestWhoNamesItsQuestion(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	file, other := fileAnchor("release"), testregistry.NewSigner(t).DID()
	s.publish(acdp.Draft{Title: "Approved", Type: "acme:approval", Anchors: []acdp.Anchor{file}})
	for i := range 60 {
		s.publishAs(testregistry.NewSigner(t), acdp.Draft{Title: fmt.Sprint("Scan ", i), Anchors: []acdp.Anchor{file}})
	}
	question := whoPath(file) + "&type=acme:approval&signer="
	s.open(question+s.signer.DID()).says("--threshold 1").first(".good").says("Yes: 1 signer", s.signer.DID(), "acme:approval")
	no := s.open(question+other).has(0, ".good").first(".bad").says("No public record fits this signer and type", other).omits("is about it")
	s.open(no.link("See what anyone")).has(0, ".good").says("61 signers")
	s.open(s.open(question).first("#standing").link("did:key")).says("Yes: 1 signer")
}

func TestSearchMatchesTheStartOfAWord(t *testing.T) {
	s := newSite(t, testregistry.Options{ScanBudget: 2})
	s.publish(acdp.Draft{Title: "Old mooring"})
	for i := range 9 {
		s.publish(acdp.Draft{Title: fmt.Sprint("Filler ", i)})
	}
	s.publish(acdp.Draft{Title: "Liegeplatzprognose"})
	s.publish(acdp.Draft{Title: "YAĞIŞ raporu"})
	s.open("/?q=Liegeplatz").says("Liegeplatzprognose")
	s.open("/?q=" + url.QueryEscape("yağış")).says("YAĞIŞ raporu")
	s.open("/?q=prognose").says("Nothing matches so far")
	// Past the reach of one scan, a whole word is still found at once.
	page := s.open("/?q=mooring").says("Old mooring", "These match whole words")
	s.open(s.open(page.link("Match the starts")).link("Older records")).says("Old mooring")
}

func TestAnEmptyResultSaysWhy(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	s.event(s.signer, s.publish(acdp.Draft{Title: "Wrong gauge"}), acdp.Retraction, "")
	empty := s.open("/?q=gauge").first(".empty").says("must start a word", "Only active records")
	s.open(empty.link("Search the expired")).says("Wrong gauge")
	s.open(s.open("/?q=gauge&type=alert&status=any").says("The filters apply too").link("Search without")).says("Wrong gauge")
}

func TestASignerKeepsTheFilters(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	s.publish(acdp.Draft{Title: "Flood", Type: acdp.TypeAlert})
	s.publish(acdp.Draft{Title: "Survey"})
	s.publishAs(testregistry.NewSigner(t), acdp.Draft{Title: "Storm", Type: acdp.TypeAlert})
	for _, target := range []string{"/?type=alert&q=" + s.signer.DID(), s.open("/?type=alert").first(".cards").all("li")[1].link("did:key")} {
		s.open(target).first(".cards").has(1, "li").says("Flood")
	}
}

func TestAFilterErrorNamesItsField(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	for query, want := range map[string]string{
		"signer=alice": "Signer must be", "type=Alert": "Type must be", "tag=gr%C3%BCn": "grün cannot be a tag", "to=2026-02-30": "To must be",
		"from=2026-03-02&to=2026-03-01": "From is later than To", "q=tide&cursor=abc": "start again",
	} {
		s.openWithStatus("/?"+query, http.StatusBadRequest).first(".notice").says(want)
	}
	s.openWithStatus("/explore/who?artifact=Bad%3D"+fileAnchor("").Hash, http.StatusBadRequest).says("is not a scheme")
	s.open("/?from=2026-03-01&to=2026-03-01")
}

func TestATrailingSlashLeadsToThePage(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	id := s.publish(acdp.Draft{Title: "Report", Anchors: fileAnchors(1)})
	for _, path := range []string{recordPath(id) + "/", "/explore", "/explore/", strings.Replace(whoPath(fileAnchors(1)[0]), "?", "/?", 1)} {
		s.open(path).says("Report")
	}
	for _, path := range []string{"/explore/records/", "/explore/records/a/b", "/explore/assets/x.js"} {
		s.openWithStatus(path, http.StatusNotFound)
	}
}

func TestRecentChanges(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	s.open("/explore/changes").says("No public record has changed")
	first := s.publish(acdp.Draft{Title: "Draft"})
	second := s.publish(acdp.Draft{Title: "Final", Supersedes: s.authentic(first)})
	s.event(s.signer, second, acdp.Retraction, "a wrong unit")
	s.event(s.signer, s.publish(acdp.Draft{Title: "Secret", Visibility: acdp.Private}), acdp.Retraction, "Secret")
	stolen, spare := s.webSigners("agents.example")
	s.revoke(spare, stolen, s.clock.Now())

	rows := s.open("/explore/changes").omits("Secret", "not verified").first("#feed").has(3, "li").all("li")
	rows[0].says("key revoked", "Revocation of a key of did:web:agents.example")
	rows[1].says("retracted", "Final", "a wrong unit")
	if target := rows[2].says("superseded", "Draft").link("The next version"); target != recordPath(second) {
		t.Errorf("the next version is at %s", target)
	}
	s.hosts.answers.Store(stolen.DID(), errors.New("down"))
	s.open("/explore/changes").first("#feed").first("li").says("not verified").omits("key revoked")
}

func (s *site) call(visibility acdp.Visibility, tool string, isError bool) acdp.ID {
	hash, started := fileAnchor(tool).Hash, s.clock.Now()
	return s.publish(acdp.Draft{Title: "MCP tool result: files/" + tool, Type: toolresult.Type, Visibility: visibility, Metadata: map[string]any{
		"record_version": toolresult.Version, "mcp_protocol_version": "2025-06-18", "tool": tool,
		"server":         map[string]any{"name": "files", "transport": "stdio", "endpoint_hash": hash},
		"arguments_hash": hash, "result_hash": hash, "is_error": isError, "salted": true, "embedded": false,
		"started_at": acdp.FormatTime(started), "completed_at": acdp.FormatTime(started.Add(120 * time.Millisecond)),
	}})
}

func TestToolCalls(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	s.publish(acdp.Draft{Title: "Report"})
	read := s.call(acdp.Public, "read_file", false)
	s.call(acdp.Public, "write_file", true)
	s.call(acdp.Private, "secret_tool", false)
	rows := s.open("/explore/calls").first("#calls").has(2, "li").all("li")
	rows[0].says("write_file at files error", "120ms")
	rows[1].says("read_file").omits("error")
	s.open("/explore/calls?q=wri").first("#calls").has(1, "li")
	s.open(recordPath(read)).first(".facts").says("read_file at files", "took 120ms")
}

func TestWhatRestsOnACopyRestsOnTheRecord(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	original, copied := s.publish(acdp.Draft{Title: "Gauge"}), s.publish(acdp.Draft{Title: "Gauge"})
	s.publish(acdp.Draft{Title: "Model", DerivedFrom: []acdp.ID{copied}})
	target, local := "/explore/impact/"+path.Base(string(original)), s.explore()
	for _, page := range []element{s.open(target), local.open(local.at(target))} {
		page.has(0, "#onward").first("#reached").has(2, "li").says("a copy of this record", "Model 1 step away")
	}
}
