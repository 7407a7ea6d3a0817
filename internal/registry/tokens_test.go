package registry_test

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func (n node) manageToken(action, login string, request object) response {
	n.t.Helper()
	return n.Do(n.t, http.MethodPost, "/auth/static/"+action, must(canon.Marshal(request)), "Authorization", "Bearer "+login)
}

func TestStaticTokens(t *testing.T) {
	clock := testregistry.NewClock(time.Now())
	onBoth(t, options{TokenHolders: []string{alice.DID()}, Now: clock.Now}, func(t *testing.T, n node) {
		other, login := start(t, n.Options), n.LogIn(t, alice)
		private, open := testregistry.Path(n.Publish(t, alice, acdp.Draft{Title: "mine"})), testregistry.Path(n.Publish(t, bob, public("open")))
		lasting := n.manageToken("issue", login, object{"name": "lasting"}).JSON.Get("token").Text()
		brief := n.manageToken("issue", login, object{"name": "brief", "expires_at": acdp.FormatTime(clock.Now().Add(time.Minute))}).JSON.Get("token").Text()
		for _, token := range []string{lasting, brief} {
			expect(t, other.Read(t, token, private), 200, "")
		}
		expect(t, n.Read(t, lasting, testregistry.Path(n.Publish(t, bob, acdp.Draft{Title: "not hers"}))), 404, acdp.NotFound)
		expect(t, n.Read(t, "", private+"?access_token="+lasting), 404, acdp.NotFound)

		var kept []byte
		must(0, storetest.SQL(t, n.Options.At).QueryRow("SELECT hash FROM static_tokens WHERE name = 'lasting'").Scan(&kept))
		if list := n.Read(t, login, "/auth/static/tokens"); list.JSON.Get("tokens").Len() != 2 || bytes.Contains(append(list.Body, kept...), []byte(lasting)) {
			t.Errorf("listed %s, kept %q", list.Body, kept)
		}

		unlisted := n.Options
		unlisted.TokenHolders = []string{bob.DID()}
		expect(t, start(t, unlisted).Read(t, lasting, open), 403, acdp.NotAuthorized)

		clock.Advance(2 * time.Minute)
		expect(t, n.manageToken("revoke", login, object{"name": "lasting"}), 200, "")
		for _, token := range []string{lasting, brief, "kedge_unknown"} {
			for _, path := range []string{open, private, testregistry.Path(missingID)} {
				expect(t, other.Read(t, token, path), 403, acdp.NotAuthorized)
			}
		}
	})
}

func TestOnlyAListedDIDThatLoggedInManagesItsTokens(t *testing.T) {
	n := start(t, options{TokenHolders: []string{alice.DID(), bob.DID()}})
	login := n.LogIn(t, alice)
	static := n.manageToken("issue", login, object{"name": "t0"}).JSON.Get("token").Text()
	for _, proof := range []string{"", static, n.LogIn(t, testregistry.NewSigner(t))} {
		expect(t, n.manageToken("issue", proof, object{"name": "more"}), 403, acdp.NotAuthorized)
	}
	expect(t, n.manageToken("revoke", n.LogIn(t, bob), object{"name": "t0"}), 404, acdp.NotFound)
	for _, request := range []object{{}, {"name": "t0"}, {"name": "a b"}, {"name": "old", "expires_at": "2001-01-01T00:00:00Z"}} {
		expect(t, n.manageToken("issue", login, request), 400, acdp.SchemaViolation)
	}
	for i := 1; i < 16; i++ {
		expect(t, n.manageToken("issue", login, object{"name": fmt.Sprint("t", i)}), 200, "")
	}
	expect(t, n.manageToken("issue", login, object{"name": "t16"}), 400, acdp.SchemaViolation)
	if !bytes.Contains(n.Capabilities(), []byte("bearer_static")) || bytes.Contains(start(t, options{}).Capabilities(), []byte("bearer_static")) {
		t.Error("bearer_static must be advertised where it is offered, and only there")
	}
}

func TestClientSendsAStaticTokenOnlyToItsRegistry(t *testing.T) {
	home := start(t, options{TokenHolders: []string{alice.DID()}})
	foreign := start(t, options{Authority: "other.example.com", WrapHandler: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if credentials := r.Header.Get("Authorization"); credentials != "" {
				t.Errorf("another registry got %s", credentials)
			}
			next.ServeHTTP(w, r)
		})
	}})
	owner := must(client.New(client.Config{Registry: home.URL, Login: client.As(alice)}))
	token := must(owner.IssueToken(t.Context(), "reader", time.Time{}))
	reader := must(client.New(client.Config{Registry: home.URL, Token: token, Network: client.Network{Routes: foreign.Routes()}}))

	private := home.Publish(t, alice, acdp.Draft{Title: "mine"})
	must(reader.Get(t.Context(), private))
	must(reader.Get(t.Context(), foreign.Publish(t, alice, public("elsewhere"))))
	if _, err := reader.Get(t.Context(), foreign.Publish(t, alice, acdp.Draft{Title: "hidden elsewhere"})); acdp.CodeOf(err) != acdp.NotFound {
		t.Errorf("got %v", err)
	}
	must(0, owner.RevokeToken(t.Context(), "reader"))
	if _, err := reader.Get(t.Context(), private); acdp.CodeOf(err) != acdp.NotAuthorized {
		t.Errorf("after the revocation: %v", err)
	}
}
