package explorer_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/mcp/attest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/toollock"
)

// A site is a registry on loopback, with a clock that moves at each write.
type site struct {
	*testregistry.Registry
	t      testing.TB
	clock  *testregistry.Clock
	signer *did.Signer
	hosts  *didHosts
}

func newSite(t testing.TB, options testregistry.Options) *site {
	s := &site{t: t, clock: testregistry.NewClock(time.Now().Add(-30 * 24 * time.Hour)), signer: testregistry.NewSigner(t), hosts: new(didHosts)}
	options.Now, options.Resolver = s.clock.Now, s.hosts
	s.Registry = testregistry.Start(t, options)
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// didHosts stands in for the hosts of did:web identities.
type didHosts struct{ answers sync.Map } // a *did.Document or an error, by DID

func (h *didHosts) Resolve(_ context.Context, id string) (*did.Document, error) {
	answer, _ := h.answers.Load(id)
	if document, ok := answer.(*did.Document); ok {
		return document, nil
	}
	return nil, fmt.Errorf("%w: %v", did.ErrUnreachable, answer)
}

func (h *didHosts) Refresh(ctx context.Context, id string) (*did.Document, error) {
	return h.Resolve(ctx, id)
}

// webSigners returns two keys of one did:web.
func (s *site) webSigners(host string) (first, second *did.Signer) {
	id := did.Web(host)
	first, second = must(testregistry.NewSigner(s.t).As(id, "")), must(testregistry.NewSigner(s.t).As(id, ""))
	s.hosts.answers.Store(id, must(did.NewDocument(id, first.Method(), second.Method())))
	return first, second
}

// publish makes a record public unless the draft says otherwise.
func (s *site) publish(draft acdp.Draft) acdp.ID { return s.publishAs(s.signer, draft) }

func (s *site) publishAs(signer *did.Signer, draft acdp.Draft) acdp.ID {
	if draft.Visibility == "" {
		draft.Visibility = acdp.Public
	}
	s.clock.Advance(17 * time.Minute)
	return s.Publish(s.t, signer, draft)
}

// authentic returns a record, hidden or not, to be superseded.
func (s *site) authentic(id acdp.ID) *acdp.Record {
	envelope := must(s.Get(s.t.Context(), s.signer.DID(), id))
	verifier := s.Verifier()
	return must(verifier.Authenticate(s.t.Context(), must(acdp.Parse(envelope.JSON()))).Record())
}

func (s *site) event(signer *did.Signer, id acdp.ID, kind acdp.EventType, reason string) {
	s.t.Helper()
	s.clock.Advance(time.Hour)
	action := map[acdp.EventType]string{acdp.Retraction: "/retract", acdp.Republication: "/republish"}[kind]
	request := must(acdp.SignEvent(signer, id, kind, reason, s.clock.Now()))
	if answer := s.Do(s.t, http.MethodPost, testregistry.Path(id)+action, request); answer.Status != http.StatusOK {
		s.t.Fatalf("%s: %s", action, answer.Body)
	}
}

// revoke declares a key stolen since a time, on the word of revoker.
func (s *site) revoke(revoker, stolen *did.Signer, since time.Time) acdp.ID {
	return s.publishAs(revoker, acdp.RevocationDraft(stolen.PublicKey().Fingerprint(), since, stolen.DID(), "the key was in a build log"))
}

func (s *site) attest(name string, visibility acdp.Visibility, tools ...string) acdp.ID {
	var view toollock.View
	for _, tool := range tools {
		view.Tools = append(view.Tools, must(canon.Parse([]byte(tool))))
	}
	entry := must(toollock.NewEntry(map[toollock.Client]toollock.View{toollock.Minimal: view, toollock.Full: view}, canon.RFC8785))
	s.clock.Advance(time.Hour)
	c := must(client.New(client.Config{Registry: s.URL, Network: client.Network{Routes: s.Routes()}, Login: client.As(s.signer), Now: s.clock.Now}))
	defer c.Close()
	if err := c.LogIn(s.t.Context(), s.Authority()); err != nil {
		s.t.Fatal(err)
	}
	release := attest.Release{Name: name, Entry: entry, Visibility: visibility}
	return must(attest.Publisher{Client: c, Signer: s.signer}.Publish(s.t.Context(), release)).ID
}

func fileAnchor(content string) acdp.Anchor {
	return acdp.Anchor{Scheme: "kedge.file", Hash: acdp.FormatHash(sha256.Sum256([]byte(content)))}
}

func fileAnchors(n int) (anchors []acdp.Anchor) {
	for i := range n {
		anchors = append(anchors, fileAnchor(fmt.Sprint("file ", i)))
	}
	return anchors
}

func absentID(authority string, n int) acdp.ID {
	return acdp.ID(fmt.Sprintf("acdp://%s/00000000-0000-4000-8000-%012d", authority, n))
}

func recordPath(id acdp.ID) string { return "/explore/records/" + path.Base(string(id)) }

func whoPath(a acdp.Anchor) string { return "/explore/who?artifact=" + a.Scheme + "%3D" + a.Hash }

// An element is a part of a page, as a browser parses it.
type element struct {
	t testing.TB
	*html.Node
}

// open gets a page that must be there.
func (s *site) open(path string) element {
	s.t.Helper()
	return s.openWithStatus(path, http.StatusOK)
}

func (s *site) openWithStatus(path string, status int) element {
	s.t.Helper()
	answer := s.Read(s.t, "", path)
	if answer.Status != status || answer.Header.Get("Content-Type") != "text/html; charset=utf-8" {
		s.t.Fatalf("GET %s: %d %s, want a page with %d", path, answer.Status, answer.Body, status)
	}
	return parsePage(s.t, answer.Body)
}

func parsePage(t testing.TB, body []byte) element {
	return element{t, must(html.Parse(bytes.NewReader(body)))}
}

func (e element) attribute(name string) string {
	for _, a := range e.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

// all returns the elements that fit "tag", "#id" or ".class".
func (e element) all(selector string) (found []element) {
	for node := range e.Descendants() {
		d := element{e.t, node}
		if node.Type == html.ElementNode && (node.Data == selector || "#"+d.attribute("id") == selector ||
			selector[0] == '.' && strings.Contains(" "+d.attribute("class")+" ", " "+selector[1:]+" ")) {
			found = append(found, d)
		}
	}
	return found
}

func (e element) first(selector string) element {
	e.t.Helper()
	found := e.all(selector)
	if len(found) == 0 {
		e.t.Fatalf("no %s in: %.2000s", selector, e.text())
	}
	return found[0]
}

func (e element) text() string {
	var text strings.Builder
	for node := range e.Descendants() {
		if node.Type == html.TextNode {
			text.WriteString(node.Data)
		}
	}
	return strings.Join(strings.Fields(text.String()), " ")
}

func (e element) says(phrases ...string) element {
	e.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(e.text(), phrase) {
			e.t.Errorf("%q is not in: %.2000s", phrase, e.text())
		}
	}
	return e
}

func (e element) omits(phrases ...string) element {
	e.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(e.text(), phrase) {
			e.t.Errorf("%q is in: %.2000s", phrase, e.text())
		}
	}
	return e
}

func (e element) has(n int, selector string) element {
	e.t.Helper()
	if found := len(e.all(selector)); found != n {
		e.t.Errorf("%d of %s, want %d, in: %.2000s", found, selector, n, e.text())
	}
	return e
}

// link returns the target of the link with this text.
func (e element) link(text string) string {
	e.t.Helper()
	for _, a := range e.all("a") {
		if strings.HasPrefix(a.text(), text) {
			return a.attribute("href")
		}
	}
	e.t.Fatalf("no link %q in: %.2000s", text, e.text())
	return ""
}
