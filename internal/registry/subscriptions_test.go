package registry_test

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/registry/feed"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var lifecycleOnly = object{"kind": []string{"lifecycle"}}

func (n node) subscribe(token string, filter object, url string) response {
	n.t.Helper()
	return n.Do(n.t, http.MethodPost, "/subscriptions", must(canon.Marshal(object{"filter": filter, "callback_url": url})), "Authorization", "Bearer "+token)
}

func pathOf(subscription response) string {
	return "/subscriptions/" + subscription.JSON.Get("subscription_id").Text()
}

// hintUntil makes rounds, beside the node's own, until every subscription is as wanted.
func (n node) hintUntil(wanted func(store.Subscription) bool) {
	n.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		must(n.SendHints(n.t.Context()))
		subscriptions := must(n.Store.Subscriptions(n.t.Context()))
		if !slices.ContainsFunc(subscriptions, func(s store.Subscription) bool { return !wanted(s) }) {
			return
		}
		if time.Now().After(deadline) {
			n.t.Fatalf("the subscriptions stay at %+v", subscriptions)
		}
	}
}

func (n node) sendAllHints() {
	n.t.Helper()
	head := must(n.Store.FeedHead(n.t.Context()))
	n.hintUntil(func(s store.Subscription) bool { return s.Place == head.Place })
}

func expectField(t *testing.T, got response, field string) {
	t.Helper()
	if expect(t, got, 400, acdp.SchemaViolation); got.JSON.Get("error").Get("details").Get("field").Text() != field {
		t.Errorf("got %s, want the field %s", got.Body, field)
	}
}

func TestRec007Subscriptions(t *testing.T) {
	receiver := testregistry.NewReceiver(t)
	onBoth(t, options{Callbacks: receiver.Network(), TokenHolders: []string{alice.DID()}}, func(t *testing.T, n node) {
		asAlice, asBob := n.LogIn(t, alice), n.LogIn(t, bob)
		created := n.subscribe(asAlice, lifecycleOnly, receiver.URL)
		expect(t, created, 201, "")
		read := n.Read(t, asAlice, pathOf(created))
		if secret := created.JSON.Get("secret").Text(); len(secret) < 43 || read.JSON.Get("status").Text() != "active" || read.JSON.Get("secret").Exists() ||
			string(altered(read.Body, object{"secret": secret})) != string(altered(created.Body, nil)) {
			t.Errorf("A: %s, then %s", created.Body, read.Body)
		}
		remove := func(token string) response {
			return n.Do(t, http.MethodDelete, pathOf(created), nil, "Authorization", "Bearer "+token)
		}
		expect(t, n.Read(t, asBob, pathOf(created)), 404, acdp.NotFound) // B
		expect(t, remove(asBob), 404, acdp.NotFound)
		expect(t, n.Read(t, asBob, "/subscriptions/%00"), 404, acdp.NotFound)
		expect(t, n.Do(t, http.MethodPost, "/subscriptions", []byte("{}")), 403, acdp.NotAuthorized)
		static := n.manageToken("issue", asAlice, object{"name": "ci"}).JSON.Get("token").Text()
		expect(t, n.subscribe(static, lifecycleOnly, receiver.URL), 403, acdp.NotAuthorized)
		expect(t, remove(asAlice), 204, "")
		expect(t, n.Read(t, asAlice, pathOf(created)), 404, acdp.NotFound)

		for _, filter := range []object{{}, {"kind": []string{}}, {"kind": []string{"bogus"}}, {"agent_bucket": []string{"a"}}} {
			expectField(t, n.subscribe(asAlice, filter, receiver.URL), "filter")
		}
		for _, instead := range []string{"http://example.com", "https://127.0.0.1", "https://intranet.example", "https://user:password@example.com"} {
			expectField(t, n.subscribe(asAlice, lifecycleOnly, strings.Replace(receiver.URL, "https://example.com", instead, 1)), "callback_url") // F
		}
		if _, statuses := race(feed.MaxSubscriptions+3, func(int) response { return n.subscribe(asBob, lifecycleOnly, receiver.URL) }); statuses[201] != feed.MaxSubscriptions || statuses[400] != 3 {
			t.Errorf("past the limit: %v", statuses)
		}
	})
}

func TestTheClientManagesSubscriptions(t *testing.T) {
	receiver, filter := testregistry.NewReceiver(t), acdp.ChangeFilter{Agents: []string{alice.DID()}}
	n := start(t, options{Callbacks: receiver.Network()})
	c := must(client.New(client.Config{Registry: n.URL, Login: client.As(bob)}))
	created := must(c.Subscribe(t.Context(), filter, receiver.URL+"/hints"))
	n.retracted(alice, public("X"))
	n.sendAllHints()
	hint := receiver.Deliveries("/hints")[0]
	must(acdp.VerifyHint(created.Secret, hint.Signature, hint.Body, time.Now()))
	if read := must(c.Subscription(t.Context(), created.ID)); read.Status != "active" || !slices.Equal(read.Filter.Agents, filter.Agents) {
		t.Errorf("it reads as %+v", read)
	}
	must(0, c.Unsubscribe(t.Context(), created.ID))
	if _, err := c.Subscription(t.Context(), created.ID); acdp.CodeOf(err) != acdp.NotFound {
		t.Errorf("after its end: %v", err)
	}
}

func TestRec007AHintIsSignedSentOnceAndSaysNothing(t *testing.T) {
	receiver, clock := testregistry.NewReceiver(t), testregistry.NewClock(epoch)
	onBoth(t, options{Callbacks: receiver.Network(), Now: clock.Now}, func(t *testing.T, n node) {
		path, other := "/"+t.Name(), start(t, n.Options)
		n.retracted(alice, public("Before the subscription"))
		created := n.subscribe(n.LogIn(t, bob), lifecycleOnly, receiver.URL+path).JSON
		n.retracted(alice, acdp.Draft{Title: "Hidden"})
		n.superseded(alice, "Of another kind")
		if n.sendAllHints(); len(receiver.Deliveries(path)) > 0 {
			t.Fatal("H: a hint for what the owner may not see, or did not ask for")
		}

		n.retracted(alice, public("X"))
		race(6, func(i int) response {
			[]node{n, other}[i%2].sendAllHints()
			return response{}
		})
		hints := receiver.Deliveries(path)
		if len(hints) != 1 {
			t.Fatalf("C: two nodes sent %d hints", len(hints))
		}
		hint, err := acdp.VerifyHint(created.Get("secret").Text(), hints[0].Signature, hints[0].Body, clock.Now())
		if err != nil || hint != (acdp.Hint{Subscription: created.Get("subscription_id").Text(), Authority: "localhost"}) {
			t.Errorf("C: %s: %v", hints[0].Body, err)
		}

		// Whoever stole the key may have subscribed with it.
		n.Publish(t, n.Operator, acdp.RevocationDraft(bob.PublicKey().Fingerprint(), epoch, bob.DID(), ""))
		if left := must(n.Store.Subscriptions(t.Context())); len(left) > 0 {
			t.Errorf("a revoked key keeps %+v", left)
		}
	})
}

func TestRec007AFailedHintIsRetriedEverMoreSlowly(t *testing.T) {
	receiver, clock := testregistry.NewReceiver(t), testregistry.NewClock(epoch)
	n := start(t, options{Callbacks: receiver.Network(), Now: clock.Now})
	created := n.subscribe(n.LogIn(t, bob), lifecycleOnly, receiver.URL+"/hints")
	failsAndWaits := func(wait time.Duration) {
		t.Helper()
		n.hintUntil(func(s store.Subscription) bool {
			return s.FailingSince != 0 && s.DueAt == clock.Now().Add(wait).UnixMicro()
		})
		clock.Advance(wait)
	}
	receiver.Status.Store(http.StatusTemporaryRedirect)
	n.retracted(alice, public("X"))
	for _, seconds := range []time.Duration{1, 1, 2, 4} {
		failsAndWaits(seconds * time.Second)
	}
	n.Close()
	receiver.Status.Store(0)
	n = start(t, n.Options)
	clock.Advance(time.Minute) // the old node may have held a claim
	if n.sendAllHints(); len(receiver.Deliveries("/hints")) < 5 || len(receiver.Deliveries("/elsewhere")) > 0 {
		t.Errorf("G: %d tries, and %d redirects followed", len(receiver.Deliveries("/hints")), len(receiver.Deliveries("/elsewhere")))
	}

	receiver.Status.Store(http.StatusInternalServerError)
	n.retracted(alice, public("Y"))
	n.hintUntil(func(s store.Subscription) bool { return s.FailingSince != 0 })
	clock.Advance(72 * time.Hour)
	n.hintUntil(func(s store.Subscription) bool { return s.Disabled })
	if got := n.Read(t, n.LogIn(t, bob), pathOf(created)); got.JSON.Get("status").Text() != "disabled" {
		t.Errorf("after three days: %s", got.Body)
	}
}

func TestRec007EachDeliveryPassesTheGuard(t *testing.T) {
	receiver := testregistry.NewReceiver(t)
	network := receiver.Network()
	var isRebound atomic.Bool
	toReceiver := network.LookupIP
	network.AllowedHosts, network.LookupIP = nil, func(ctx context.Context, host string) ([]netip.Addr, error) {
		if isRebound.Load() {
			return toReceiver(ctx, host)
		}
		return []netip.Addr{netip.MustParseAddr("93.184.216.34")}, nil // which the receiver's dialer never connects to
	}
	n := start(t, options{Callbacks: network})
	expect(t, n.subscribe(n.LogIn(t, bob), lifecycleOnly, receiver.URL+"/hints"), 201, "")
	isRebound.Store(true)
	n.retracted(alice, public("X"))
	if n.hintUntil(func(s store.Subscription) bool { return s.FailingSince != 0 }); len(receiver.Deliveries("/hints")) > 0 {
		t.Error("G: a hint went to a private address")
	}
}
