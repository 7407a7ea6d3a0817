package registry_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

const otherProducer = "did:web:other.example.com"

var (
	// One key under three DIDs, and the key that webProducer has left.
	stolenKey   = must(did.NewSigner(fixedKey("stolen")))
	stolen      = must(stolenKey.As(webProducer, "stolen"))
	stolenOther = must(stolenKey.As(otherProducer, "stolen"))
	otherAgent  = must(must(did.NewSigner(fixedKey("other"))).As(otherProducer, "one"))

	twoKeysEach = did.Documents{
		webProducer:   must(did.NewDocument(webProducer, webAgent.Method(), stolen.Method())),
		otherProducer: must(did.NewDocument(otherProducer, otherAgent.Method(), stolenOther.Method())),
	}
)

func revocationOf(key *did.Signer, controller string) acdp.Draft {
	return acdp.RevocationDraft(key.PublicKey().Fingerprint(), worldTime, controller, "")
}

func (n node) tryLogIn(signer *did.Signer) response {
	n.t.Helper()
	return n.Do(n.t, "POST", "/auth/token", must(n.Challenge(n.t, signer.DID()).Answer(signer)))
}

func (n node) staticToken(signer *did.Signer, name string) string {
	n.t.Helper()
	issued := n.manageToken("issue", n.LogIn(n.t, signer), object{"name": name})
	expect(n.t, issued, 200, "")
	return issued.JSON.Get("token").Text()
}

func TestARevokedKeyDoesNothingMoreOnAnyNode(t *testing.T) {
	onBoth(t, options{Resolver: twoKeysEach, TokenHolders: []string{webProducer}}, func(t *testing.T, n node) {
		other := start(t, n.Options)
		private, open := n.Publish(t, stolen, acdp.Draft{Title: "private"}), n.Publish(t, stolen, public("open"))
		expect(t, n.act(webAgent, open, acdp.Retraction), 200, "")
		login, static, ownersStatic := n.LogIn(t, stolen), n.staticToken(stolen, "thief"), n.staticToken(webAgent, "owner")
		for _, token := range []string{login, static} {
			expect(t, other.Read(t, token, testregistry.Path(private)), 200, "")
		}

		n.Publish(t, webAgent, revocationOf(stolen, ""))

		for _, token := range []string{login, static} {
			expect(t, other.Read(t, token, testregistry.Path(private)), 403, acdp.NotAuthorized)
		}
		expect(t, other.tryLogIn(stolen), 403, acdp.NotAuthorized)
		expect(t, other.manageToken("issue", login, object{"name": "again"}), 403, acdp.NotAuthorized)
		expect(t, other.manageToken("revoke", login, object{"name": "owner"}), 403, acdp.NotAuthorized)
		for _, draft := range []acdp.Draft{public("new"), successor("next", private, 7), revocationOf(webAgent, "")} {
			expect(t, other.post(signed(stolen, draft)), 403, acdp.KeyNotAuthorized)
		}
		expect(t, other.act(stolen, open, acdp.Republication), 403, acdp.KeyNotAuthorized)
		expect(t, other.act(stolen, private, acdp.Retraction), 404, acdp.NotFound)

		for _, token := range []string{n.LogIn(t, webAgent), ownersStatic} {
			expect(t, other.Read(t, token, testregistry.Path(private)), 200, "")
		}
		other.Publish(t, webAgent, public("new"))
	})
}

func TestOnlyTheOperatorRevokesAnothersKey(t *testing.T) {
	onBoth(t, options{Resolver: twoKeysEach}, func(t *testing.T, n node) {
		n.Publish(t, otherAgent, revocationOf(alice, ""))
		n.Publish(t, otherAgent, revocationOf(stolen, ""))
		expect(t, n.post(signed(otherAgent, revocationOf(stolen, webProducer))), 400, acdp.SchemaViolation)
		for _, signer := range []*did.Signer{alice, stolen, stolenKey} {
			n.Publish(t, signer, public("unharmed"))
			n.LogIn(t, signer)
		}

		n.Publish(t, n.Operator, revocationOf(stolen, otherProducer))
		for _, signer := range []*did.Signer{stolen, stolenKey, stolenOther} {
			expect(t, n.post(signed(signer, public("shut out"))), 403, acdp.KeyNotAuthorized)
			expect(t, n.tryLogIn(signer), 403, acdp.NotAuthorized)
		}
	})
}

func TestRevocationsHoldAfterARestore(t *testing.T) {
	n := start(t, options{Resolver: twoKeysEach})
	expect(t, n.act(webAgent, n.Publish(t, webAgent, revocationOf(stolen, "")), acdp.Retraction), 200, "")
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		must(0, restore(t, at, n.backup(false), false))
		o := n.Options
		o.At = at
		expect(t, start(t, o).tryLogIn(stolen), 403, acdp.NotAuthorized)
	})
}

func TestTokensOfAnUnknownKeyEndWithAnyRevocationOfTheirDID(t *testing.T) {
	holders := []string{webProducer, otherProducer, stolenKey.DID()}
	onBoth(t, options{Resolver: twoKeysEach, TokenHolders: holders}, func(t *testing.T, n node) {
		ofWeb, ofKey, ofOther := n.staticToken(stolen, "old"), n.staticToken(stolenKey, "old"), n.staticToken(otherAgent, "old")
		must(storetest.SQL(t, n.Options.At).Exec("UPDATE static_tokens SET key_fingerprint = ''")) // as the migration leaves them
		n.Publish(t, n.Operator, revocationOf(stolen, webProducer))
		expect(t, n.Read(t, ofWeb, "/contexts/search"), 403, acdp.NotAuthorized)
		expect(t, n.Read(t, ofKey, "/contexts/search"), 403, acdp.NotAuthorized)
		expect(t, n.Read(t, ofOther, "/contexts/search"), 200, "")
	})
}

// A flakyHosts serves DID documents until it is switched off.
type flakyHosts struct {
	did.Documents
	down atomic.Bool
}

func (h *flakyHosts) Resolve(ctx context.Context, id string) (*did.Document, error) {
	if h.down.Load() {
		return nil, did.ErrUnreachable
	}
	return h.Documents.Resolve(ctx, id)
}

func TestKeyUsers(t *testing.T) {
	clock, hosts := testregistry.NewClock(worldTime), &flakyHosts{Documents: twoKeysEach}
	onBoth(t, options{Resolver: hosts, Now: clock.Now}, func(t *testing.T, n node) {
		hosts.down.Store(false)
		n.Publish(t, stolenKey, public("before the theft"))
		clock.Advance(time.Hour)
		since := clock.Now()
		n.Publish(t, stolen, acdp.Draft{Title: "private"})
		n.Publish(t, stolen, public("public"))
		n.Publish(t, alice, acdp.Draft{Title: "quotes it", Metadata: object{"key_fingerprint": stolen.PublicKey().Fingerprint()}})
		expect(t, n.act(stolenOther, n.Publish(t, otherAgent, public("only an event")), acdp.Retraction), 200, "")

		operator := must(client.New(client.Config{Registry: n.URL, Login: client.As(n.Operator), Now: clock.Now}))
		expectUsers := func(want *client.KeyUsers) {
			t.Helper()
			if diff := cmp.Diff(want, must(operator.KeyUsers(t.Context(), stolen.PublicKey().Fingerprint(), since))); diff != "" {
				t.Error(diff)
			}
		}
		want := &client.KeyUsers{ByDID: map[string]client.KeyUse{stolenKey.DID(): {}, webProducer: {Records: 2}, otherProducer: {Events: 1}}}
		hosts.down.Store(true)
		expectUsers(want)

		must(storetest.SQL(t, n.Options.At).Exec("UPDATE events SET key_fingerprint = ''")) // as a restore leaves them
		hosts.down.Store(false)
		expectUsers(want)
		hosts.down.Store(true)
		delete(want.ByDID, otherProducer)
		want.Unresolved = []string{otherProducer}
		expectUsers(want)

		for _, token := range []string{"", n.LogIn(t, stolenKey)} {
			expect(t, n.Read(t, token, "/keys/"+stolen.PublicKey().Fingerprint()+"/users"), 403, acdp.NotAuthorized)
		}
	})
}

func TestKeyUsersAddsUpItsPages(t *testing.T) {
	n := start(t, options{})
	const copies = 70 // of a megabyte each, which is more than one page reads
	request := largeRequest()
	for range copies {
		n.copyOf(request)
	}
	first := n.Read(t, n.LogIn(t, n.Operator), "/keys/"+alice.PublicKey().Fingerprint()+"/users").JSON
	operator := must(client.New(client.Config{Registry: n.URL, Login: client.As(n.Operator)}))
	users := must(operator.KeyUsers(t.Context(), alice.PublicKey().Fingerprint(), time.Unix(0, 0)))
	if !first.Get("next_cursor").Exists() || users.ByDID[alice.DID()].Records != copies {
		t.Errorf("the first page is %s, and all give %v", first.Raw(), users)
	}
}
