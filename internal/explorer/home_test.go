package explorer_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/server"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func TestAnEmptyRegistryShowsHowToPublish(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	s.open("/").says("No records yet", "0 records", "kedge keygen", "kedge publish --title 'My first record' --visibility public --registry "+s.URL)
	s.publish(acdp.Draft{Title: "Secret", Visibility: acdp.Private})
	s.open("/").says("No public record is active", "1 record", "--visibility public").omits("Secret")
}

func TestSearchFilters(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	other := testregistry.NewSigner(t)
	rain := s.publish(acdp.Draft{Title: "Rain forecast", Type: acdp.TypePrediction, Tags: []string{"weather", "daily"}, Anchors: fileAnchors(1)})
	firstDay := s.clock.Now().UTC().Format(time.DateOnly)
	s.clock.Advance(48 * time.Hour)
	s.publishAs(other, acdp.Draft{Title: "Flood alert", Domain: "rivers", DerivedFrom: []acdp.ID{rain}})
	lastDay := s.clock.Now().UTC().Format(time.DateOnly)
	s.event(s.signer, s.publish(acdp.Draft{Title: "Wrong gauge"}), acdp.Retraction, "")

	for query, want := range map[string]string{
		"q=rain": "Rain forecast", "type=prediction": "Rain forecast", "tag=daily,+weather": "Rain forecast",
		"to=" + firstDay: "Rain forecast", "anchor=" + fileAnchors(1)[0].Hash: "Rain forecast", "lineage=" + string(rain.Lineage()): "Rain forecast",
		"signer=" + other.DID(): "Flood alert", "domain=rivers": "Flood alert", "from=" + lastDay: "Flood alert", "derived_from=" + string(rain): "Flood alert",
		"status=retracted": "Wrong gauge retracted",
	} {
		s.open("/?"+query).first(".cards").has(1, "li").says(want)
	}
	s.open("/").first(".cards").has(2, "li")
	s.open("/?q=snow").says("No public record matches")
	for _, query := range []string{"type=Nonsense", "from=yesterday", "cursor=abc", "status=odd", "signer=x", "lineage=x", "q=%ff"} {
		s.openWithStatus("/?"+query, http.StatusBadRequest).says("That cannot be looked up").has(1, "form")
	}
}

func TestPagingKeepsTheSearch(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	s.publish(acdp.Draft{Title: "Unrelated"})
	for i := range 43 {
		s.publish(acdp.Draft{Title: fmt.Sprint("Reading ", i)})
	}
	first := s.open("/?q=reading")
	first.first(".cards").has(20, "li").first("li").says("Reading 42")
	third := s.open(s.open(first.link("Older records")).link("Older records")).omits("Older records →")
	third.first(".cards").has(3, "li")
	second := s.open(third.link("← Newer")).says("Reading 22").omits("Reading 23")
	if a, b := second.link("← Newer"), third.link("Newest"); a != "/?q=reading" || b != a {
		t.Errorf("the first page is at %s and at %s", a, b)
	}
}

func TestAPastedIdentifierLeadsToItsPage(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	file := fileAnchor("report")
	id := s.publish(acdp.Draft{Title: "Report", Anchors: []acdp.Anchor{file}})
	hex := strings.TrimPrefix(file.Hash, "sha256:")
	for pasted, want := range map[string]string{
		string(id): "Authentic and active", s.signer.DID(): "Search results", string(id.Lineage()): "Search results",
		path.Base(string(id)): "Authentic and active", s.URL + recordPath(id): "Authentic and active",
		strings.ToUpper(file.Hash): "1 signer has", hex + " *a=b c.pdf": "1 signer has", "SHA256 (a.pdf) = " + hex: "1 signer has",
		file.Hash: "1 signer has", strings.ToUpper(hex): "1 signer has",
	} {
		s.open("/?q="+url.QueryEscape(" "+pasted)).says(want, "Report")
	}
}

func TestOtherPathsKeepTheErrorEnvelope(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	for _, path := range []string{"/nothing", "/explorer", testregistry.Path(absentID("localhost", 1))} {
		if answer := s.Do(t, http.MethodGet, path, nil, "Accept", "text/html"); answer.Code() != acdp.NotFound {
			t.Errorf("GET %s: %d %.80s", path, answer.Status, answer.Body)
		}
	}
	if answer := s.Do(t, http.MethodPost, "/explore/who", []byte("{}")); answer.Status != http.StatusMethodNotAllowed || answer.Code() == "" {
		t.Errorf("POST: %d %.80s", answer.Status, answer.Body)
	}
}

func TestPagesSpendTheReadersBudget(t *testing.T) {
	s := newSite(t, testregistry.Options{ReadRate: 3})
	id := s.publish(acdp.Draft{Title: "Report"})
	styles := s.open("/").all("link")[1].attribute("href")
	s.open(recordPath(id))
	s.open("/explore/who")
	s.openWithStatus("/", http.StatusTooManyRequests).says("3 a minute").omits("Report")
	if wait := s.Read(t, "", "/").Header.Get("Retry-After"); wait != "20" {
		t.Errorf("Retry-After is %q", wait)
	}
	if code := s.Read(t, "", testregistry.Path(id)).Code(); code != acdp.RateLimited {
		t.Errorf("the protocol answers %q, so it has a budget of its own", code)
	}
	if answer := s.Read(t, "", styles); answer.Status != http.StatusOK || !strings.Contains(answer.Header.Get("Cache-Control"), "immutable") {
		t.Errorf("the style sheet: %d %v", answer.Status, answer.Header)
	}
}

func TestCommandsNameTheRegistrySafely(t *testing.T) {
	for _, c := range []struct{ authority, host, flag string }{
		{"localhost", "localhost:8420", ""},
		{"localhost", "[::1]:9000", " --registry 'http://[::1]:9000'"},
		{"localhost", "$(id);x", ""},
		{"registry.example", "registry.example:8443", " --registry https://registry.example:8443"},
		{"registry.example", "127.0.0.1:8420", " --registry https://registry.example"},
	} {
		s := newSite(t, testregistry.Options{Authority: c.authority})
		id := s.publish(acdp.Draft{Title: "Report"})
		request, answer := httptest.NewRequest(http.MethodGet, recordPath(id), nil), httptest.NewRecorder()
		request.Host = c.host
		server.NewHandler(s.Registry.Registry, server.Options{}).ServeHTTP(answer, request)
		if got, want := parsePage(t, answer.Body.Bytes()).first(".command").first("code").text(), "kedge verify "+string(id)+c.flag; got != want {
			t.Errorf("at %s: %s, want %s", c.host, got, want)
		}
	}
}
