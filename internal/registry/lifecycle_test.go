package registry_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func TestEventsAlternateAndCarryReceipts(t *testing.T) {
	clock := testregistry.NewClock(time.Now())
	onBoth(t, options{Now: clock.Now}, func(t *testing.T, n node) {
		signer := testregistry.NewSigner(t)
		id := n.Publish(t, signer, public("x"))
		expect(t, n.act(signer, id, acdp.Republication), 409, acdp.InvalidLifecycleTransition)

		clock.Advance(time.Minute)
		retraction := n.event(signer, id, acdp.Retraction)
		first := n.send(id, acdp.Retraction, retraction)
		clock.Advance(-70 * time.Second) // receipts must not follow it back
		if retry := n.send(id, acdp.Retraction, retraction); first.Status != 200 || !bytes.Equal(retry.Body, first.Body) {
			t.Errorf("first %s, then %s", first.Body, retry.Body)
		}
		expect(t, n.act(signer, id, acdp.Retraction), 409, acdp.InvalidLifecycleTransition)
		expect(t, n.act(n.Operator, id, acdp.Republication), 200, "")

		// An old retraction, sent again by anyone, changes nothing.
		expect(t, n.send(id, acdp.Retraction, retraction), 200, "")
		record, err := n.client().Get(t.Context(), id)
		if err != nil {
			t.Fatal(err)
		}
		events := record.Events()
		if len(events) != 2 || events[1].Actor != n.DID() || !events[1].Signed || events[0].AcceptedAt.IsZero() ||
			events[1].AcceptedAt.Before(events[0].AcceptedAt) {
			t.Errorf("events %+v", events)
		}
	})
}

func TestEventRefusalsHideAPrivateRecord(t *testing.T) {
	n, signer, stranger := start(t, options{}), testregistry.NewSigner(t), testregistry.NewSigner(t)
	open, hidden := n.Publish(t, signer, public("x")), n.Publish(t, signer, acdp.Draft{Title: "x"})
	for _, test := range []struct {
		event  func(acdp.ID) []byte
		status int
		code   acdp.Code
	}{
		{func(id acdp.ID) []byte { return n.event(stranger, id, acdp.Retraction) }, 403, acdp.NotAuthorized},
		{func(id acdp.ID) []byte { return n.event(signer, id, acdp.Republication) }, 400, acdp.SchemaViolation},
		{func(id acdp.ID) []byte { return altered(n.event(signer, id, acdp.Retraction), object{"title": "y"}) }, 400, acdp.ImmutableField},
		{func(id acdp.ID) []byte {
			event := must(canon.Parse(n.event(signer, id, acdp.Retraction))).Get("event").Raw()
			return must(canon.Marshal(object{"event": canon.Raw(altered(event, object{"reason": "forged"}))}))
		}, 400, acdp.InvalidSignature},
	} {
		expect(t, n.send(open, acdp.Retraction, test.event(open)), test.status, test.code)
		got, missing := n.send(hidden, acdp.Retraction, test.event(hidden)), n.send(missingID, acdp.Retraction, test.event(missingID))
		if got.Status != 404 || !bytes.Equal(got.Body, missing.Body) {
			t.Errorf("hidden %s, missing %s", got.Body, missing.Body)
		}
	}
	expect(t, n.act(n.Operator, hidden, acdp.Retraction), 200, "")
	expect(t, n.act(signer, hidden, acdp.Republication), 200, "")
}

func TestOldEventDoesNotOpenAPrivateRecord(t *testing.T) {
	n, signer := start(t, options{}), testregistry.NewSigner(t)
	for _, actor := range []*did.Signer{signer, n.Operator} {
		id := n.Publish(t, signer, acdp.Draft{Title: "retracted by " + actor.DID()})
		event := n.event(actor, id, acdp.Retraction)
		expect(t, n.send(id, acdp.Retraction, event), 200, "")
		expect(t, n.send(id, acdp.Retraction, event), 404, acdp.NotFound)
		expect(t, n.Do(t, "POST", testregistry.Path(id)+"/retract", event, "Authorization", "Bearer "+n.LogIn(t, actor)), 200, "")
	}
}

func TestHistoryIsBoundedAndEveryReadOfItIsWhole(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		signer := testregistry.NewSigner(t)
		id := n.Publish(t, signer, public("x"))
		done := make(chan bool)
		go func() {
			defer close(done)
			for range 50 {
				expect(t, n.act(signer, id, acdp.Retraction), 200, "")
				expect(t, n.act(signer, id, acdp.Republication), 200, "")
			}
			expect(t, n.act(signer, id, acdp.Retraction), 200, "")
			expect(t, n.act(signer, id, acdp.Republication), 409, acdp.InvalidLifecycleTransition)
		}()
		for {
			select {
			case <-done:
				return
			default:
			}
			envelope := n.Read(t, "", testregistry.Path(id)).JSON
			if events := envelope.Get("registry_state").Get("lifecycle_events").Len(); (events%2 == 1) != (statusIn(envelope) == acdp.Retracted) {
				t.Errorf("%s after %d events", statusIn(envelope), events)
			}
		}
	})
}
