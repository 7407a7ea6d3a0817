package explorer_test

import (
	"bytes"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func TestHiddenRecordsLookMissing(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	secret := func(draft acdp.Draft) acdp.ID {
		draft.Title, draft.Anchors = "Secret", fileAnchors(1)
		draft.Visibility, draft.Audience = acdp.Restricted, []string{"did:web:partner.example"}
		return s.publish(draft)
	}
	hidden, missing := secret(acdp.Draft{}), absentID("localhost", 1)
	token := s.LogIn(t, s.signer)
	a, b := s.Read(t, token, recordPath(hidden)), s.Read(t, token, recordPath(missing))
	if a.Status != http.StatusNotFound || !bytes.Equal(bytes.ReplaceAll(a.Body, []byte(hidden), []byte(missing)), b.Body) {
		t.Errorf("a hidden record: %d %s", a.Status, a.Body)
	}

	parsePage(t, a.Body).says("kedge explore " + string(hidden) + " --registry " + s.URL)

	// As a parent, it differs from a missing one only by the name that the child gives it.
	relatives := func(parent acdp.ID) string {
		child := s.publish(acdp.Draft{Title: "Child", DerivedFrom: []acdp.ID{parent}})
		uuid := path.Base(string(parent))
		return strings.NewReplacer(uuid, "", uuid[:8]+"…"+uuid[30:], "").Replace(s.open(recordPath(child)).first("#graph").has(0, "a").text())
	}
	if a, b := relatives(hidden), relatives(missing); a != b {
		t.Errorf("a hidden parent: %s\na missing one: %s", a, b)
	}

	public := s.publish(acdp.Draft{Title: "Public", Supersedes: s.authentic(hidden), Visibility: acdp.Public, Audience: []string{}, Anchors: fileAnchors(1)})
	newest := public
	for range 8 {
		newest = secret(acdp.Draft{Supersedes: s.authentic(newest), DerivedFrom: []acdp.ID{public}})
	}
	page := s.open(recordPath(public)).omits("Secret", "Also in", "and more", "All public versions", "newest public").has(0, "#graph")
	page.first("#timeline").has(2, "li").has(0, "a").says("1 version not shown")
	s.open(whoPath(fileAnchors(1)[0])).omits("Secret").first("#lapsed").has(1, "li")
	s.open("/?lineage="+string(hidden.Lineage())+"&status=any").omits("Secret", "Older").first(".cards").has(1, "li")
	s.open("/?q=secret&status=any").says("No public record matches")
}

func TestARegistryThatRequiresLoginShowsNothing(t *testing.T) {
	s := newSite(t, testregistry.Options{RequireLogin: true})
	id := s.publish(acdp.Draft{Title: "Report", Anchors: fileAnchors(1)})
	for _, path := range []string{"/", "/?q=report", "/explore/changes", "/explore/calls", "/explore/impact/" + path.Base(string(id)), recordPath(id), recordPath(absentID("localhost", 1)), whoPath(fileAnchors(1)[0])} {
		s.openWithStatus(path, http.StatusForbidden).says("needs a login").omits("Report")
	}
}

// poison is markup, a right-to-left override, an escape and a tag character.
const poison = `"'></title></svg></pre><img src=x id=pwned>{{.}}` + "\u202e\x1b\U000E0041"

// poisonedPages puts poison in every free text, and returns the pages that show it.
func poisonedPages(s *site) []string {
	a := fileAnchor("poisoned")
	a.URI, a.Extra = "https://never.example/anchor", map[string]any{poison: poison, "nested": []any{poison}}
	draft := acdp.Draft{
		Title: poison, Summary: poison, Description: poison, Domain: poison, SchemaURI: "javascript:never",
		Anchors: []acdp.Anchor{a}, Metadata: map[string]any{poison: poison},
		DataRefs: []acdp.DataRef{
			{Description: poison, Format: poison, Location: "https://never.example/" + poison},
			{Extra: map[string]any{"location": map[string]any{"scheme": "a.b", "key": poison}}},
			{Encoding: "utf8", Embedded: []byte(poison)},
		},
	}
	first := s.publish(draft)
	draft.Supersedes, draft.DerivedFrom = s.authentic(first), []acdp.ID{first}
	second := s.publish(draft)
	s.event(s.signer, second, acdp.Retraction, poison)

	poisonedTool := func(suffix string) string {
		return string(must(canon.Marshal(map[string]any{"name": poison, "description": poison + suffix, poison: suffix})))
	}
	s.attest(poison, acdp.Public, poisonedTool("a"))
	query := url.QueryEscape(poison)
	return []string{
		recordPath(first), recordPath(second), recordPath(s.attest(poison, acdp.Public, poisonedTool(poison))), whoPath(a), "/?status=any",
		"/explore/changes", "/explore/impact/" + path.Base(string(first)),
		"/?q=" + query + "&type=" + query + "&signer=" + query + "&tag=" + query + "&domain=" + query + "&lineage=" + query + "&from=" + query,
		"/explore/who?artifact=" + query + "&type=" + query + "&signer=" + query,
	}
}

func TestRecordTextStaysText(t *testing.T) {
	s := newSite(t, testregistry.Options{})
	for _, path := range poisonedPages(s) {
		answer := s.Read(t, "", path)
		if !bytes.Contains(answer.Body, []byte(`\u{202E}`)) {
			t.Errorf("%s does not spell the override out: %d", path, answer.Status)
		}
		if i := bytes.IndexFunc(answer.Body, func(r rune) bool { return r != '\n' && terminal.Hidden(r) }); i >= 0 {
			t.Errorf("%s has a hidden character after %q", path, answer.Body[max(i-200, 0):i])
		}
		if policy := answer.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
		page := parsePage(t, answer.Body).has(0, "#pwned").has(1, "script").has(0, "style")
		for node := range page.Descendants() {
			for _, a := range node.Attr {
				isAddress := a.Key == "href" || a.Key == "src" || a.Key == "action"
				isOwn := a.Val == "#content" || strings.HasPrefix(a.Val, "/") && !strings.HasPrefix(a.Val, "//")
				if isAddress && !isOwn || a.Key == "style" || strings.HasPrefix(a.Key, "on") {
					t.Errorf("%s has <%s %s=%q>", path, node.Data, a.Key, a.Val)
				}
			}
		}
	}
}
