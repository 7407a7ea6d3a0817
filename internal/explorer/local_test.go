package explorer_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/explorer"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// A local is what kedge explore serves to the site's signer.
type local struct {
	*explorer.Local
	t   testing.TB
	URL string
}

func (s *site) explore() local {
	c := must(client.New(client.Config{Registry: s.URL, Network: client.Network{Routes: s.Routes()}, Login: client.As(s.signer), Now: s.clock.Now}))
	pages := explorer.NewLocal(c, s.URL)
	server := httptest.NewServer(pages)
	s.t.Cleanup(server.Close)
	s.t.Cleanup(c.Close)
	return local{pages, s.t, server.URL}
}

// at puts the secret before a path.
func (l local) at(path string) string { return l.Path("") + path[1:] }

func (l local) open(path string) element { l.t.Helper(); return l.openWithStatus(path, http.StatusOK) }

func (l local) openWithStatus(path string, status int) element {
	l.t.Helper()
	answer, err := http.Get(l.URL + path)
	if err != nil {
		l.t.Fatal(err)
	}
	defer answer.Body.Close()
	body := must(io.ReadAll(answer.Body))
	if answer.StatusCode != status {
		l.t.Fatalf("GET %s: %d %s, want %d", path, answer.StatusCode, body, status)
	}
	return parsePage(l.t, body)
}

func TestPrivateRecordsAreShownOnlyBehindTheSecret(t *testing.T) {
	for name, options := range map[string]func(*testing.T) testregistry.Options{
		"SQLite":     func(*testing.T) testregistry.Options { return testregistry.Options{RequireLogin: true} },
		"PostgreSQL": func(t *testing.T) testregistry.Options { return testregistry.Options{At: storetest.Postgres(t)} },
	} {
		t.Run(name, func(t *testing.T) { testPrivateRecords(t, newSite(t, options(t))) })
	}
}

func testPrivateRecords(t *testing.T, s *site) {
	ids := s.chain(acdp.Private, "Secret gauge", "Secret cleaning", "Secret model", "Secret report")
	s.publish(acdp.Draft{Title: "Secret approval", Visibility: acdp.Private, Anchors: fileAnchors(1), Supersedes: s.authentic(ids[2]), DerivedFrom: ids[1:2]})
	s.event(s.signer, ids[0], acdp.Retraction, "")
	s.call(acdp.Private, "Secret", false)
	s.publishAs(testregistry.NewSigner(t), acdp.Draft{Title: "Secret of another", Visibility: acdp.Private})

	l := s.explore()
	record := l.open(l.Path(ids[3])).says("Authentic and active", "This machine ran the checks", "Secret gauge retracted is 3 steps back").omits("own word")
	for _, path := range []string{
		l.Path(""), l.Path(ids[3]), l.Path(ids[2]), record.link("All that it rests on"), l.open(l.Path(ids[0])).link("What rests on"),
		l.at("/?q=secr"), l.at("/?status=any&lineage=" + string(ids[2].Lineage())), l.at(whoPath(fileAnchors(1)[0])), l.at("/explore/changes"), l.at("/explore/calls"),
		l.at("/?q=" + url.QueryEscape(l.URL+l.Path(ids[1]))),
	} {
		page := l.open(path).says("Secret").omits("of another", "not looked up", "not verified")
		for node := range page.Descendants() {
			for _, a := range node.Attr {
				if strings.HasPrefix(a.Val, "/") && !strings.HasPrefix(a.Val, l.Path("")) {
					t.Errorf("%s has <%s %s=%q>", path, node.Data, a.Key, a.Val)
				}
			}
		}
		bare := "/" + strings.TrimPrefix(path, l.Path(""))
		for _, guess := range []string{bare, s.explore().at(bare), l.Path("")[:10] + bare} {
			l.openWithStatus(guess, http.StatusForbidden).omits("Secret", l.Path("")[1:20])
		}
		if answer := s.Read(t, s.LogIn(t, s.signer), bare); bytes.Contains(answer.Body, []byte("Secret")) {
			t.Errorf("the registry's own %s shows a private record", bare)
		}
	}
	l.open(l.Path(ids[2])).first("#verdict").says("superseded", "version 2")
}

func TestALocalVerdictIsThisMachinesOwn(t *testing.T) {
	var lies atomic.Bool
	s := newSite(t, testregistry.Options{WrapHandler: func(next http.Handler) http.Handler {
		return testregistry.Plain(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, r)
			body := answer.Body.Bytes()
			if lies.Load() {
				body = bytes.ReplaceAll(body, []byte("Pay 100"), []byte("Pay 900"))
			}
			w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
			w.WriteHeader(answer.Code)
			_, _ = w.Write(body)
		}))
	}})
	ids := s.chain(acdp.Public, "Pay 100", "Ledger")
	l := s.explore()
	l.open(l.Path(ids[0])).says("Authentic and active", "Ledger")
	lies.Store(true)
	l.open(l.Path(ids[0])).says("This record does not verify").omits("Authentic")
	l.open(l.Path(ids[1])).says("It rests on a record that does not stand")
	l.open(l.at("/?status=any")).says("Pay 900 invalid")
}

func TestALocalPageSeesARevocationAtOnce(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	stolen, since := testregistry.NewSigner(t), s.clock.Now()
	id := s.publishAs(stolen, acdp.Draft{Title: "Report"})
	l := s.explore()
	l.open(l.Path(id)).says("Authentic and active")
	s.Publish(t, s.Operator, acdp.RevocationDraft(stolen.PublicKey().Fingerprint(), since, stolen.DID(), ""))
	l.open(l.Path(id)).says("Signed with a revoked key")
	l.openWithStatus(l.Path(absentID("localhost", 1)), http.StatusNotFound).says("your key may not read it")
}

func TestALocalOutageIsNoEmptyAnswer(t *testing.T) {
	var isDown atomic.Bool
	s := newSite(t, testregistry.Options{WrapHandler: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if isDown.Load() {
				http.Error(w, "down", http.StatusInternalServerError)
				return
			}
			next.ServeHTTP(w, r)
		})
	}})
	id, l := s.publish(acdp.Draft{Title: "Report", Anchors: fileAnchors(1)}), s.explore()
	l.open(l.Path(id))
	isDown.Store(true)
	l.openWithStatus(l.Path(id), http.StatusBadGateway).says("could not be read")
	l.openWithStatus(l.Path(""), http.StatusBadGateway).omits("record matches")
	l.open(l.at(whoPath(fileAnchors(1)[0]))).first("#answer").says("Undecided")
}
