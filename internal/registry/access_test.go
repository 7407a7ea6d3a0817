package registry_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

const team = "did:web:example.com:team"

func TestRequireLoginAdmitsOnlyTheListed(t *testing.T) {
	holder, member, stranger := testregistry.NewSigner(t), testregistry.NewSigner(t), testregistry.NewSigner(t)
	o := options{
		RequireLogin: true, Producers: []string{alice.DID()}, TokenHolders: []string{holder.DID()}, Readers: []string{bob.DID(), team},
		Groups: map[string][]string{team: {member.DID()}, "did:web:example.com:guests": {stranger.DID()}},
	}
	n := start(t, o)
	path := testregistry.Path(n.Publish(t, alice, public("for the company")))
	for _, reader := range []*did.Signer{alice, bob, holder, member, n.Operator} {
		expect(t, n.Read(t, n.LogIn(t, reader), path), 200, "")
	}
	expect(t, n.tryLogIn(stranger), 403, acdp.NotAuthorized)

	login, static := n.LogIn(t, bob), n.staticToken(holder, "ci")
	o.Readers, o.TokenHolders = nil, nil
	must(0, n.SetAccess(o.Access()))
	for _, token := range []string{login, static} {
		for _, path := range []string{path, "/contexts/search", "/copies/" + worldAnchor, "/log/entries?start=0&end=1"} {
			expect(t, n.Read(t, token, path), 403, acdp.NotAuthorized)
		}
	}
	if strings.Contains(string(n.Capabilities()), "bearer_static") {
		t.Error("static tokens are still announced")
	}
}

func TestARefusedProducerIsToldItsDID(t *testing.T) {
	refusal := start(t, options{Producers: []string{alice.DID()}}).post(signed(bob, public("not listed")))
	if expect(t, refusal, 403, acdp.NotAuthorized); !strings.Contains(string(refusal.Body), bob.DID()) {
		t.Errorf("got %s", refusal.Body)
	}
}

func TestATeamChangesWithoutItsRecordsChanging(t *testing.T) {
	o := options{Groups: map[string][]string{team: {bob.DID()}}}
	n := start(t, o)
	id := n.Publish(t, alice, acdp.Draft{Title: "plans", Visibility: acdp.Restricted, Audience: []string{team}})
	joiner := testregistry.NewSigner(t)
	leaving, joining := n.LogIn(t, bob), n.LogIn(t, joiner)
	expectSeenBy := func(member, other string) {
		t.Helper()
		expect(t, n.Read(t, member, testregistry.Path(id)), 200, "")
		expect(t, n.Read(t, other, testregistry.Path(id)), 404, acdp.NotFound)
		found, _ := n.searchAll(member, "/contexts/search?q=plans")
		expectIDs(t, found, id)
		found, _ = n.searchAll(other, "/contexts/search?q=plans")
		expectIDs(t, found)
	}
	expectSeenBy(leaving, joining)

	o.Groups = map[string][]string{team: {joiner.DID()}}
	must(0, n.SetAccess(o.Access()))
	expectSeenBy(joining, leaving)

	o.Groups = map[string][]string{team: {bob.DID()}, "did:web:example.com:all": {team}}
	if err := n.SetAccess(o.Access()); err == nil {
		t.Error("a group was taken as a member")
	}
	expectSeenBy(joining, leaving)
}

// statusForHost sends a request to the test's own server under another name.
func statusForHost(t *testing.T, url, host string) int {
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
	request.Host = host
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	return answer.StatusCode
}

func TestLoopbackRefusesForeignHosts(t *testing.T) {
	n := start(t, options{Authority: "registry.example"})
	for host, want := range map[string]int{
		"localhost:8420": 200, "LOCALHOST.": 200, "127.0.0.1:1": 200, "[::1]:8420": 200, "registry.example": 200,
		"page.example:8420": 403, "localhost.page.example": 403, "127.0.0.1.page.example": 403,
	} {
		for _, path := range []string{"/", "/contexts/search"} {
			if got := statusForHost(t, n.URL+path, host); got != want {
				t.Errorf("%s%s: %d, want %d", host, path, got, want)
			}
		}
	}
}
